"""What profd adds to a system call, a sample, a command and a whole run, beside floors and perf."""

import contextlib
import statistics
import subprocess
import time

from compilers import compiling, last_pid, processes_since, sleeping, starting_processes
from floors import bare_timer, empty_sys_enter
from harness import PROFCTL, PROGRAMS, Child, children_of, run
from measure import (
    chosen_parts,
    cost,
    cpu_seconds,
    daemon_seconds,
    interleave,
    perf,
    perf_recorder,
    print_head,
    print_row,
    ratios,
    running_daemon,
    scratch_folder,
    spread,
    verdict_at_most,
)
from real_programs import COMMANDS, ENDLESS, ENDLESS_AGAIN

ROUNDS = 11
READINGS = 6  # the fewest that give a 95% interval
CALLS = 1_000_000
FAST = 20000  # Hz, at which samples stand out from the noise
SLEEPERS = 1000
STARTS = 375  # new processes a second


def judge(name, ours, theirs, target, scale, unit):
    paired = ratios(ours, theirs)
    judged = f"{target}: {verdict_at_most(paired, target)}"
    print_row(name, spread(ours, scale, unit), spread(theirs, scale, unit), spread(paired), judged)


def added(figures, bare):
    """Each is set against the one of its own round, because the machine's speed drifts."""
    return [figure - beside for figure, beside in zip(figures, bare)]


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

    counting = ("--frequency", 0, "--count-syscalls", "always")
    contexts = (contextlib.nullcontext, empty_sys_enter, lambda: running_daemon(*counting))
    bare, empty, ours = interleave(
        *(lambda context=context: per_call(context) for context in contexts), rounds=ROUNDS
    )
    judge("Added to a system call; an empty program", added(ours, bare), added(empty, bare), 1.3, 1e9, " ns")


def sample(name):
    """In one session on a program that repeats its work, so that its code has been met and named."""
    target = Child(*ENDLESS[name])
    with running_daemon("--frequency", 0, "--count-syscalls", "sessions", "--cpu-budget", "100%") as daemon:
        daemon.attach(target.pid, "-F", FAST)

        def work():
            """The timer's program runs in the target, so its time is the target's."""
            before = cpu_seconds(target.pid)
            target.ask(ENDLESS_AGAIN[name])
            return cpu_seconds(target.pid) - before

        def timed():
            with bare_timer(FAST):
                return work()

        def sampled():
            daemon.ctl("resume")
            before = daemon_seconds(daemon)
            seconds = work()
            daemon.ctl("pause")
            return seconds, daemon_seconds(daemon) - before

        for _ in range(5):
            sampled()
        bare, timer, ours = interleave(work, timed, sampled, rounds=4 * ROUNDS)
    target.kill()
    interrupt = [(seconds - beside) / (seconds * FAST) for seconds, beside in zip(timer, bare)]
    whole = [(seconds + spent - beside) / (seconds * FAST) for (seconds, spent), beside in zip(ours, bare)]
    judge(
        f"A sample of {name}, less its interrupt; the interrupt",
        added(whole, interrupt),
        interrupt,
        1,
        1e6,
        " us",
    )


def whole_run(folder, name):
    """
    A program's own time varies by more than a profiler adds. So a profiler's processes are timed apart from
    it. What sampling takes inside it is found at ten times the rate, and charged to perf as to profd.
    """
    timer = f'TIMEFORMAT="%3U %3S"; {{ time "$@" > /dev/null; }} 2> {folder}/time'
    command = ["bash", "-c", timer, "timer", *COMMANDS[name]]
    # perf finds inlined frames by default, as profd does, but for clang++ that takes it four minutes.
    flags = ["--no-inline"] if name == "clang++" else ["--inline", "--no-inline"]

    def apart(*profiler):
        seconds = cost(*profiler, *command)[0]
        inside = sum(map(float, (folder / "time").read_text().split()))
        return seconds - inside, inside

    def with_perf():
        recording = apart(*perf_recorder(folder), "--")[0]
        report = perf(folder, "report", "-i", folder / "perf.data", "--stdio")
        return [recording + cost(*report, flag)[0] for flag in flags]

    def with_service():
        with running_daemon() as daemon:
            before = daemon_seconds(daemon)
            seconds = apart(PROFCTL, "--socket", daemon.socket, "run", "--")[0]
            return seconds + daemon_seconds(daemon) - before

    def in_the_program():
        return (apart(PROFCTL, "run", "-F", 9990, "--")[1] - apart()[1]) / 10

    insides = [in_the_program() for _ in range(3)]
    *ours, theirs = interleave(with_service, lambda: apart(PROFCTL, "run", "--")[0], with_perf, rounds=ROUNDS)
    served, alone, *peers = (
        [each + max(statistics.median(insides), 0) for each in figures] for figures in (*ours, *zip(*theirs))
    )
    for flag, peer in zip(flags, peers):
        judge(f"Added from start to report, {name}; perf {flag}", served, peer, 0.2, 1, " s")
        judge("The same, with no daemon running", alone, peer, 0.15, 1, " s")
    print_row("Of each, inside the program", spread(insides, 1, " s"), "", "", "")


def elapsed(*command):
    began = time.monotonic()
    run(*command)
    return time.monotonic() - began


def commands(folder):
    perf_true = perf(folder, "record", "-N", "-o", folder / "perf.data", "true")
    ours, theirs = interleave(
        lambda: elapsed(PROFCTL, "run", "--", "true"), lambda: elapsed(*perf_true), rounds=ROUNDS
    )
    judge("Elapsed, run true without a daemon; perf record true", ours, theirs, 1, 1e3, " ms")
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
    judge("Elapsed, mark; curl", ours, theirs, 1, 1e3, " ms")


def always_on(name, target, warm_up, seconds):
    """The mean is given too, since a median leaves out rare work, such as opening debug info."""
    with running_daemon() as daemon:
        time.sleep(warm_up / 2)
        pids = [daemon.pid, *children_of(daemon.pid)]  # once, since ps is far from idle
        time.sleep(warm_up / 2)

        def share():
            before, pid = cpu_seconds(*pids), last_pid()
            time.sleep(seconds)
            return (cpu_seconds(*pids) - before) / seconds, processes_since(pid) / seconds

        shares, starts = zip(*(share() for _ in range(READINGS)))
        assert set(children_of(daemon.pid)) <= set(pids), "a helper started late, and was not counted"
    print_row(
        f"Always-on, {name}, with {statistics.mean(starts):.0f} new processes a second",
        f"{spread(shares, 100, '% of a core')}; mean {statistics.mean(shares):.3%}",
        "",
        "",
        f"{target:.2%}: {verdict_at_most(shares, target)}",
    )


def idle(_):
    with sleeping(SLEEPERS):
        always_on(f"beside {SLEEPERS:,} sleepers", 0.0005, 26, 30)


def busy(_):
    programs = []
    for name, command in ENDLESS.items():
        programs.append(subprocess.Popen(["yes", ENDLESS_AGAIN[name]], stdout=subprocess.PIPE))
        programs.append(subprocess.Popen(command, stdin=programs[-1].stdout, stdout=subprocess.DEVNULL))
    always_on("python3 and sqlite3 on a core each", 0.002, 40, 10)
    for program in programs:
        program.kill()


def compilers(_):
    with compiling(shell_loop=False), starting_processes(STARTS):
        always_on("beside compilers", 0.003, 40, 30)


def samples(_):
    for name in ENDLESS:
        sample(name)


def whole_runs(folder):
    for name in ("clang++", "python3", "sqlite3"):
        whole_run(folder, name)


print_head(
    "Overhead: the median of interleaved runs, and its 95% interval",
    "Measure; beside",
    "profd",
    "Beside",
    "Ratio",
    "Target",
)
for part in chosen_parts(system_call, commands, idle, busy, compilers, samples, whole_runs):
    with scratch_folder() as scratch:
        part(scratch)
