"""What profd adds to a system call, a sample, a command and a whole run, beside floors and perf."""

import contextlib
import statistics
import subprocess
import time
from pathlib import Path

from floors import bare_timer, empty_sys_enter
from harness import PROFCTL, PROGRAMS, Child, children_of, run
from measure import cost, perf, print_head, print_row, running_daemon, scratch_folder, verdict
from real_programs import COMMANDS

ROUNDS = 3
CALLS = 1_000_000
FAST = 20000  # Hz, at which samples stand out from the noise
SLEEPERS = 1000


def cpu_seconds(*pids):
    threads = (thread for pid in pids for thread in Path(f"/proc/{pid}/task").iterdir())
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def daemon_seconds(daemon):
    return cpu_seconds(daemon.pid, *children_of(daemon.pid))


def interleave(*measures, rounds=ROUNDS):
    """A list of figures for each."""
    return list(zip(*([measure() for measure in measures] for _ in range(rounds))))


def spread(figures, scale, unit):
    low, middle, high = (f"{scale * pick(figures):,.3g}" for pick in (min, statistics.median, max))
    return f"{middle} {unit} ({low} to {high})"


def judge(name, ours, theirs, target, scale, unit):
    ratio = statistics.median(ours) / statistics.median(theirs)
    print_row(
        name,
        spread(ours, scale, unit),
        spread(theirs, scale, unit),
        f"{ratio:.2f}",
        f"{target}: {verdict(ratio <= target)}",
    )


def added(figures, bare):
    return [figure - statistics.median(bare) for figure in figures]


def system_call(folder):
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", folder / "workload", PROGRAMS / "workload.c")

    def per_call(context):
        with context():
            child = Child(folder / "workload")
            child.ask("getppid 1000")

            def batch():
                before = cpu_seconds(child.pid)
                child.ask(f"getppid {CALLS // 10}")
                return (cpu_seconds(child.pid) - before) / (CALLS // 10)

            quickest = min(batch() for _ in range(10))
            child.finish()
        return quickest

    contexts = (contextlib.nullcontext, empty_sys_enter, lambda: running_daemon("--frequency", 0))
    bare, empty, ours = interleave(*(lambda context=context: per_call(context) for context in contexts))
    judge("Added to a system call; an empty program", added(ours, bare), added(empty, bare), 1.3, 1e9, "ns")


def sample(name):
    """The timer's program runs in the target, so its time is the target's."""
    command = COMMANDS[name]

    def timed():
        with bare_timer(FAST):
            return cost(*command)[0]

    with running_daemon("--frequency", 0, "--count-syscalls", "sessions", "--cpu-budget", "100%") as daemon:

        def sampled():
            session = daemon.attach("--all", "-F", FAST)
            before = daemon_seconds(daemon)
            seconds = cost(*command)[0]
            spent = daemon_seconds(daemon) - before
            daemon.ctl("detach", session)
            return seconds, spent

        sampled()
        bare, timer, ours = interleave(lambda: cost(*command)[0], timed, sampled)
    interrupt = [(seconds - statistics.median(bare)) / (seconds * FAST) for seconds in timer]
    whole = [(seconds + spent - statistics.median(bare)) / (seconds * FAST) for seconds, spent in ours]
    judge(
        f"A sample of {name}, less its interrupt; the interrupt",
        added(whole, interrupt),
        interrupt,
        1,
        1e6,
        "us",
    )


def whole_run(folder, name):
    command, data = COMMANDS[name], folder / "perf.data"
    record = perf(
        folder,
        "record",
        "-N",
        "-m",
        "32M",
        "-e",
        "cpu-clock",
        "-F",
        999,
        "--call-graph",
        "dwarf,65528",
        "-o",
        data,
    )

    def with_perf():
        return (
            cost(*record, "--", *command)[0]
            + cost(*perf(folder, "report", "-i", data, "--stdio", "--no-inline"))[0]
        )

    bare, theirs, ours = interleave(
        lambda: cost(*command)[0], with_perf, lambda: cost(PROFCTL, "run", "--", *command)[0]
    )
    judge(f"Added from start to report, {name}; perf", added(ours, bare), added(theirs, bare), 0.2, 1, "s")


def elapsed(*command):
    began = time.monotonic()
    run(*command)
    return time.monotonic() - began


def commands(folder):
    perf_true = perf(folder, "record", "-N", "-o", folder / "perf.data", "true")
    ours, theirs = interleave(lambda: elapsed(PROFCTL, "run", "--", "true"), lambda: elapsed(*perf_true))
    judge("Elapsed, run true without a daemon; perf record true", ours, theirs, 1, 1e3, "ms")
    with running_daemon() as daemon:
        curl = [
            "curl",
            "-sf",
            "--unix-socket",
            daemon.socket,
            "-d",
            '{"text": "m"}',
            "http://localhost/v1/marks",
        ]
        mark = [PROFCTL, "--socket", daemon.socket, "mark", "m"]
        ours, theirs = interleave(lambda: elapsed(*mark), lambda: elapsed(*curl), rounds=10 * ROUNDS)
    judge("Elapsed, mark; curl", ours, theirs, 1, 1e3, "ms")


def idle():
    sleepers = [subprocess.Popen(["sleep", "infinity"]) for _ in range(SLEEPERS)]
    with running_daemon() as daemon:

        def share(seconds=6):
            before = daemon_seconds(daemon)
            time.sleep(seconds)
            return (daemon_seconds(daemon) - before) / seconds

        share()
        shares = [share() for _ in range(ROUNDS)]
    for sleeper in sleepers:
        sleeper.kill()
    met = verdict(statistics.median(shares) <= 0.0005)
    print_row(
        f"Always-on beside {SLEEPERS:,} sleepers", spread(shares, 100, "% of a core"), "", "", f"0.05%: {met}"
    )


with scratch_folder() as scratch:
    print_head(
        f"Overhead: the median of {ROUNDS} interleaved runs, and their range",
        "Measure; beside",
        "profd",
        "Beside",
        "Ratio",
        "Target",
    )
    system_call(scratch)
    commands(scratch)
    idle()
    for program in ("python3", "sqlite3"):
        sample(program)
    for program in ("clang++", "python3", "sqlite3"):
        whole_run(scratch, program)
