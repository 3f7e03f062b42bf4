"""What -e alloc and -e waits cost the programs that suffer most from them."""

import contextlib
import json
import subprocess
import time

from binaries import LIBC
from harness import BUILD, PROFCTL, PROGRAMS, Child, run, summary, wait_until
from measure import (
    chosen_parts,
    interleave,
    print_head,
    print_row,
    ratios,
    running_daemon,
    scratch_folder,
    spread,
    verdict_at_most,
)

ROUNDS = 21
PAIRS = 30_000_000
PROBED_PAIRS = 50_000
TRIPS = 50_000


@contextlib.contextmanager
def started(*command):
    child = Child(*command, stderr=subprocess.DEVNULL)
    child.send("churn 1")
    wait_until(lambda: child.read_line() == "done", "the loop to start")
    yield child
    child.finish()


def churn(child, pairs):
    """The loop alone, without the start of the program or of its profiler."""
    began = time.monotonic()
    child.ask(f"churn {pairs}")
    return (time.monotonic() - began) / pairs


def judge(name, beside, profiled, target):
    paired = ratios(profiled, beside)
    judged = f"at most {target}: {verdict_at_most(paired, target)}" if target else ""
    print_row(name, spread(beside, 1e9, " ns"), spread(profiled, 1e9, " ns"), spread(paired), judged)


def under_profctl(folder, event):
    return [PROFCTL, "--socket", folder / "no-daemon", "run", "-e", event, "--"]


def preloaded(folder):
    def loop(*wrapper, pairs=PAIRS):
        with started(*wrapper, folder / "heap") as child:
            return churn(child, pairs)

    bare, ours, theirs = interleave(
        loop,
        lambda: loop(*under_profctl(folder, "alloc")),
        lambda: loop("heaptrack", "-o", folder / "heaptrack", pairs=PAIRS // 50),
        rounds=ROUNDS,
    )
    judge("malloc and free under run -e alloc; bare", bare, ours, 1.5)
    judge("The same under heaptrack; bare", bare, theirs, None)


def attached(folder):
    """profd injects nothing into a running process, so its floor is that of empty probes."""

    def with_empty_probes():
        with started(folder / "heap") as child:
            probes = Child(BUILD / "empty-probes", LIBC, child.pid, "malloc", "free")
            assert int(probes.read_line()) > 2
            seconds = churn(child, PROBED_PAIRS)
            probes.finish()
        return seconds

    def with_profd():
        with started(folder / "heap") as child:
            session = daemon.attach(child.pid, "-e", "alloc")
            seconds = churn(child, PROBED_PAIRS)
            losses.append(summary(daemon.detach(session))["lost_samples"])
        return seconds

    def with_heaptrack():
        with started(folder / "heap") as child:
            peer = Child("heaptrack", "-o", folder / "heaptrack", "-p", child.pid, stderr=subprocess.DEVNULL)
            wait_until(lambda: peer.read_line() == "injection finished", "heaptrack to attach")
            seconds = churn(child, 10 * PROBED_PAIRS)
        peer.process.communicate()
        return seconds

    losses = []
    with running_daemon("--frequency", 0) as daemon:
        floor, ours, theirs = interleave(with_empty_probes, with_profd, with_heaptrack, rounds=ROUNDS // 2)
    judge(f"malloc and free under attach -e alloc, {sum(losses)} lost; empty probes", floor, ours, 1.2)
    judge("The same; heaptrack's attach", theirs, ours, None)


def pipes(folder):
    def trip(*wrapper):
        return (
            json.loads(run(*wrapper, folder / "waiting", "ping", TRIPS, *where).stdout)["wall"] / TRIPS / 1e9
        )

    for name, where in (("on two CPUs", ()), ("on one CPU", ("one-cpu",))):
        bare, ours = interleave(trip, lambda: trip(*under_profctl(folder, "waits")), rounds=ROUNDS)
        judge(f"A pipe's round trip {name} under -e waits; bare", bare, ours, 1.15)


with scratch_folder() as scratch:
    run("g++", "-O2", "-std=c++17", "-pthread", "-o", scratch / "heap", PROGRAMS / "heap.cpp")
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", scratch / "waiting", PROGRAMS / "waiting.c")
    print_head("Methods, in elapsed time", "Measure; beside", "Beside", "Profiled", "Ratio", "Target")
    for part in chosen_parts(preloaded, attached, pipes):
        part(scratch)
