"""-e requests: what PostgreSQL loses to it, and how fast a million are reported."""

import contextlib
import json
import os
from types import SimpleNamespace

from harness import PROFCTL, Child, profctl, run, wait_until
from loaded_servers import postgres, redis
from measure import (
    MIB,
    chosen_parts,
    cost,
    cpu_seconds,
    daemon_seconds,
    interleave,
    mib,
    perf,
    print_head,
    print_row,
    running_daemon,
    scratch_folder,
    spread,
    verdict_at_least,
    verdict_at_most,
)

ROUNDS = int(os.environ.get("ROUNDS", 11))
REQUESTS = 12_000
KEPT_TARGET = 0.9
MILLION = 1_000_000
REPORT_TARGET = 2
REPORT_ROUNDS = 6


@contextlib.contextmanager
def with_profd(pid, events):
    with running_daemon("--frequency", 0) as daemon:
        daemon.attach(pid, "-e", events)
        yield lambda: daemon_seconds(daemon)


@contextlib.contextmanager
def with_perf(pid):
    with scratch_folder() as folder:
        events = ["-e", "cpu-clock/freq=999/", "-e", "sched:sched_switch", "-e", "sched:sched_waking"]
        options = ["-q", "-N", "-m", "32M", "--call-graph", "dwarf,65528", "--control", "fd:0,1"]
        recorder = Child(*perf(folder, "record", *events, *options, "-o", "/dev/null", "-p", pid))
        assert recorder.ask("ping").startswith("ack")
        yield lambda: cpu_seconds(recorder.pid)
        recorder.kill()


PROFILERS = {
    "None": lambda pid: contextlib.nullcontext(lambda: 0),
    "profd -e requests": lambda pid: with_profd(pid, "requests"),
    "profd -e cpu,waits, which that includes": lambda pid: with_profd(pid, "cpu,waits"),
    "perf with scheduler events and whole stacks": with_perf,
}


def has_zombie(parent):
    return "Z" in run("ps", "-o", "state=", "--ppid", parent).stdout


def load_seconds(server):
    """The CPU time of PostgreSQL with its ended backends, and of the clients that have ended."""
    # A backend ends just after its client, and its time then moves to its parent.
    backends = ("pgrep", "-P", server.pid, "-f", r"\[local\]|127\.0\.0\.1")
    wait_until(
        lambda: run(*backends, status=None).returncode and not has_zombie(server.pid), "backends to end"
    )
    return (
        daemon_seconds(SimpleNamespace(pid=server.pid))
        + os.times().children_user
        + os.times().children_system
    )


def throughput(server):
    """CPU time says what a machine with no other load would keep, and varies less on one that has."""

    def measure(profiler):
        with profiler(server.pid) as own_seconds:
            server.load(REQUESTS // 2)  # after which the code has been met and named
            before = own_seconds() + load_seconds(server)
            rate = server.load(REQUESTS)[0]
            return rate, (own_seconds() + load_seconds(server) - before) / REQUESTS

    results = interleave(*(lambda p=p: measure(p) for p in PROFILERS.values()), rounds=ROUNDS)
    title = (
        f"PostgreSQL, SELECT from 4 clients: the median of {ROUNDS} interleaved runs, and its 95% interval"
    )
    print_head(
        title, "Profiler", "Requests a second", "Kept", "CPU of all for a request", "Kept by that", "Target"
    )
    for name, runs in zip(PROFILERS, results):
        rates, costs = zip(*runs)
        kept = [run[0] / bare[0] for run, bare in zip(runs, results[0])]
        by_cpu = [bare[1] / run[1] for run, bare in zip(runs, results[0])]
        judged = f"{KEPT_TARGET:.0%}, {verdict_at_least(kept, KEPT_TARGET)}"
        figures = spread(rates), spread(kept, 100, "%"), spread(costs, 1e6, " us"), spread(by_cpu, 100, "%")
        print_row(name, *figures, judged if name.endswith("requests") else "")


def a_million(_):
    with scratch_folder() as folder, redis(folder) as server, running_daemon("--frequency", 0) as daemon:
        session = daemon.attach(server.pid, "-e", "requests")
        server.load(MILLION)
        source = daemon.detach(session)
        count = json.loads(profctl("report", source, "-v", "requests", "--json", "-n", 1).stdout)["requests"]
        title = f"{count:,} requests of redis-server, in {mib(source.stat().st_size)}"
        print_head(title, "Command", "CPU time", "Memory", "Target")
        for words in (
            "report -v requests",
            "report -v critical-path",
            "report --slowest 1",
            "explain --slowest 1",
        ):
            seconds, peaks = zip(*(cost(PROFCTL, *words.split(), source) for _ in range(REPORT_ROUNDS)))
            judged = f"{REPORT_TARGET} s, {verdict_at_most(seconds, REPORT_TARGET)}"
            print_row(words, spread(seconds, 1, " s"), mib(max(peaks) * MIB), judged)


with scratch_folder() as database, postgres(database) as running:
    for part in chosen_parts(throughput, a_million):
        part(running)
