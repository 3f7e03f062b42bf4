"""Python's frames beside py-spy's: whether they agree, what each costs, and memory with many workers."""

import math
import re
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import conda
from harness import PROFCTL, PROGRAMS, parse_folded, run, summary, view
from measure import MEMORY_TARGET, MIB, cost, daemon_memory, medians, mib
from measure import print_head, print_row, running_daemon, scratch_folder, spread, verdict

PYTHON = "/usr/bin/python3"
ROUNDS = 8
PEER_RATE = 100
RUNS = 3
WORKERS = 20
SECONDS = 70  # long enough for history to begin a new segment, and for code to be forgotten and sent again


def find_py_spy():
    return shutil.which("py-spy") or shutil.which("micromamba") and conda.install("py-spy") / "bin/py-spy"


def work(folder, rounds=ROUNDS):
    return [PYTHON, PROGRAMS / "reformat.py", rounds, folder / "figures"]


def under_profd(folder, rate):
    return [PROFCTL, "run", "--socket", folder / "none", "-F", rate, "-o", folder / "run.profd", "--"]


def under_py_spy(folder, py_spy, rate, *flags):
    """It often exits 1 after its target has, with its file complete."""
    record = [py_spy, "record", "-r", rate, "-f", "raw", "-o", folder / "py-spy.txt", *flags, "--"]
    return ["sh", "-c", '"$@" || test -s "$0"', folder / "py-spy.txt", *record]


def py_spy_stacks(folder):
    return parse_folded((folder / "py-spy.txt").read_text())


def compare_functions(folder, py_spy):
    """Both watch one run. py-spy's names are not qualified, so ours are cut down to match."""
    run(*under_profd(folder, 999), *under_py_spy(folder, py_spy, PEER_RATE), *work(folder, 8 * ROUNDS))
    ours, theirs = Counter(), Counter()
    for row in view(folder / "run.profd", "functions", "--runtime-only", "--comm", "python3"):
        ours[row["function"].split(".")[-1], row["module"]] += row["exclusive"]
    for frames, samples in py_spy_stacks(folder):
        name, path = re.fullmatch(r"(.*?) \((.*?)(?::\d+)?\)|", frames[-1]).groups("")
        theirs[name, Path(path).name] += samples
    # py-spy also samples a target that is waiting for a CPU, which only repeats its last stack.
    count = summary(folder / "run.profd", "--comm", "python3")["samples"]
    counts = count, min(theirs.total(), count * PEER_RATE // 999)

    title = (
        f"Own share of the top ten functions, in {counts[0]:,} samples of ours and {counts[1]:,} of py-spy's"
    )
    print_head(title, "Function", "profd", "py-spy", "Apart, in standard errors (target under 3)")
    for key in dict(ours.most_common(10) + theirs.most_common(10)):
        shares = ours[key] / ours.total(), theirs[key] / theirs.total()
        apart = abs(shares[0] - shares[1]) / math.sqrt(sum(p * (1 - p) / n for p, n in zip(shares, counts)))
        print_row(
            "{} in {}".format(*key), *(f"{p:.1%}" for p in shares), f"{apart:.1f}, {verdict(apart < 3)}"
        )


def measure(folder, wrapper):
    """The CPU seconds of all, and of the target; and how often the target was made to wait."""
    total, _ = cost(*wrapper, *work(folder))
    return total, *map(float, (folder / "figures").read_text().split())


def compare_costs(folder, py_spy):
    columns = (
        "Profiler",
        "Samples",
        "Its own CPU",
        "Added in all",
        "Stops of the target",
        "Target: less, and none",
    )
    rows = {"alone": []}
    for rate in (100, 999):
        rows[f"py-spy record --native, {rate} Hz"] = under_py_spy(folder, py_spy, rate, "--native")
        rows[f"profctl run, {rate} Hz"] = under_profd(folder, rate)
    runs, samples = {name: [] for name in rows}, {}
    for _ in range(RUNS):
        for name, wrapper in rows.items():
            runs[name].append(measure(folder, wrapper))
            if name.startswith("py-spy"):
                samples[name] = sum(count for _, count in py_spy_stacks(folder))
            elif wrapper:
                samples[name] = summary(folder / "run.profd")["samples"]

    alone, _, waits = medians(runs.pop("alone"))
    print_head(
        f"CPU added to {alone:.2f} s of Python, with each profiler's start; medians of {RUNS}", *columns
    )
    peer = None
    for name, figures in runs.items():
        total, target, stops = medians(figures)
        judged = "" if name.startswith("py-spy") else verdict(total < peer and stops <= waits)
        peer, added = total, [each[0] - alone for each in figures]
        figures = f"{total - target:.2f} s", spread(added, 1, " s"), f"{stops - waits:,.0f}"
        print_row(name, f"{samples[name]:,}", *figures, judged)


def measure_memory(folder):
    with running_daemon() as daemon:
        workers = [subprocess.Popen(list(map(str, work(folder, 10**6)))) for _ in range(WORKERS)]
        peak, end = 0, time.monotonic() + SECONDS
        while time.monotonic() < end:
            peak = max(peak, sum(daemon_memory(daemon)))
            time.sleep(0.2)
        status = daemon.json("status")
        for worker in workers:
            worker.kill()
            worker.wait()
    title = f"Always-on for {SECONDS} s, with {WORKERS} busy Python processes"
    print_head(title, f"Peak memory (target {MEMORY_TARGET // MIB} MiB)", "The daemon's CPU")
    cores = status["cpu_ns"] / status["uptime_ns"]
    print_row(f"{mib(peak)}, {verdict(peak <= MEMORY_TARGET)}", f"{cores:.2%} of a core")


def main():
    py_spy = find_py_spy()
    with scratch_folder() as folder:
        if py_spy:
            compare_functions(folder, py_spy)
            compare_costs(folder, py_spy)
        else:
            print("\nNOT MEASURED beside py-spy: put it or micromamba on PATH")
        measure_memory(folder)


if __name__ == "__main__":
    main()
