"""-e alloc's totals against heaptrack, tracemalloc and Go's own profile, and what it costs Python."""

import math
import re
import subprocess
import time

from harness import PROFCTL, PROGRAMS, Child, run, summary
from measure import interleave, mib, print_head, print_row, running_daemon, spread, verdict, verdict_at_most

PERIOD = 512 * 1024
GO_PERIOD = 32 * 1024
PYTHON = ["/usr/bin/python3", PROGRAMS / "allocating.py"]
ORDERS = 200_000
ROUNDS = 9


def print_agreement(name, theirs, ours, period=PERIOD):
    """The sampling error is three standard deviations of a count of that many periods."""
    error = 3 * math.sqrt(theirs * period)
    difference = f"{100 * (ours / theirs - 1):+.1f}%"
    judged = f"{100 * error / theirs:.1f}%: {verdict(abs(ours - theirs) <= error)}"
    print_row(name, mib(theirs), mib(ours), difference, judged)


def profiled(daemon, *command):
    flags = ["--socket", daemon.socket, "run", "-e", "alloc", "-o", daemon.folder / "heap.profd"]
    return [PROFCTL, *flags, "--", *command]


def totals(daemon, *flags):
    return summary(daemon.folder / "heap.profd", "-v", "allocations", *flags)


def against_heaptrack(daemon):
    folder = daemon.folder
    run("g++", "-O2", "-std=c++17", "-pthread", "-o", folder / "heap", PROGRAMS / "heap.cpp")
    command = [folder / "heap", "churn 1000000", "large 100000", "leak 100000", "spike 12"]
    run("heaptrack", "-o", folder / "track", *command)
    [track] = folder.glob("track.*")
    text = run("heaptrack_print", "-f", track, "-H", folder / "sizes").stdout
    sizes = (map(int, line.split()) for line in (folder / "sizes").read_text().splitlines())
    run(*profiled(daemon, *command))
    ours = totals(daemon)
    print_agreement("C++, allocated; heaptrack", sum(size * count for size, count in sizes), ours["total"])
    for title, label, key in (
        ("at the peak", "peak heap memory consumption", "peak_bytes"),
        ("leaked", "total memory leaked", "live_bytes"),
    ):
        megabytes = re.search(rf"^{label}: ([\d.]+)M", text, re.M)[1]
        print_agreement(f"C++, {title}; heaptrack", float(megabytes) * 1e6, ours[key])


def against_tracemalloc(daemon):
    theirs = int(run(*PYTHON, ORDERS, "tracemalloc").stdout.split()[1])
    run(*profiled(daemon, *PYTHON, ORDERS))
    print_agreement("Python, live; tracemalloc", theirs, totals(daemon, "--focus", "^serve$")["live_bytes"])


def against_go(daemon):
    run("go", "build", "-o", daemon.folder / "grower", PROGRAMS / "grower.go")
    child = Child(*profiled(daemon, daemon.folder / "grower", "leak"), stderr=subprocess.DEVNULL)
    child.read_line()
    time.sleep(8)
    child.send("stop")
    allocated, in_use = map(int, child.ask("profile").split())
    time.sleep(1)
    child.finish()
    ours = totals(daemon)
    print_agreement("Go, allocated; runtime.MemProfile", allocated, ours["total"], GO_PERIOD)
    print_agreement("Go, in use; runtime.MemProfile", in_use, ours["live_bytes"], GO_PERIOD)


def python_slowdown(daemon):
    def seconds(*command):
        return float(run(*command).stdout.split()[0])

    bare, sampled = interleave(
        lambda: seconds(*PYTHON, ORDERS), lambda: seconds(*profiled(daemon, *PYTHON, ORDERS)), rounds=ROUNDS
    )
    ratios = [after / before for before, after in zip(bare, sampled)]
    traced = [seconds(*PYTHON, ORDERS // 4, "tracemalloc") / seconds(*PYTHON, ORDERS // 4) for _ in range(3)]
    print_head("An allocation-heavy Python program, in its own CPU time", "Under", "Ratio", "Target")
    print_row("run -e alloc", spread(ratios), f"under 1.15: {verdict_at_most(ratios, 1.15)}")
    print_row("tracemalloc", spread(traced), "")


with running_daemon("--frequency", 0) as started:
    print_head("Totals of -e alloc", "Total; peer", "Peer", "profd", "Difference", "Sampling error")
    for compare in (against_heaptrack, against_tracemalloc, against_go):
        compare(started)
    python_slowdown(started)
