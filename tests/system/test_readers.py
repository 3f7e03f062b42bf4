"""Several rings, as on a large machine. Here each CPU has its own."""

import json
import os

import pytest
from harness import BUILD, PROGRAMS, run, summary, view
from profiles import OUTSIDE_COPY_ON_WRITE, calls, samples_in, the_stack_of, whole_share
from real_programs import COMMANDS
from runtimes import own_perf_maps, split_error
from tracing import calls as traced_calls

# So that every thread leaves records in several rings, in quick turns.
WANDERER = """
import os, sys, time
cpus = sorted(os.sched_getaffinity(0))
for turn in range(10**9):
    try:
        os.sched_setaffinity(int(sys.argv[1]), [cpus[turn % len(cpus)]])
    except ProcessLookupError:
        break
    time.sleep(0.0005)
"""


@pytest.fixture
def sharded(start_daemon):
    assert len(os.sched_getaffinity(0)) > 1
    return start_daemon("--readers", min(os.cpu_count(), 16))


def record_with(daemon, *command, flags=()):
    path = daemon.folder / "run.profd"
    daemon.ctl("run", "-o", path, *flags, "--", *command)
    return path


def test_a_thread_that_wanders_keeps_its_order(sharded, spawn, start_workload):
    child = start_workload()
    session = sharded.attach(child.pid, "-F", 4000)
    spawn("/usr/bin/python3", "-c", WANDERER, child.pid)
    child.ask("alpha 300")
    sharded.ctl("mark", "second")
    child.ask("getppid 20000")
    child.ask("beta 300")
    profile = sharded.detach(session)
    assert the_stack_of(profile, "alpha")[0] == the_stack_of(profile, "beta")[0] == "_start"
    assert samples_in(profile, "alpha", "--phase", "second") == 0
    assert samples_in(profile, "beta", "--phase", "start") == 0
    assert calls(profile)["getppid"] == 20000 and summary(profile)["lost_samples"] == 0


def test_its_traced_calls_still_pair_up(sharded, spawn, build):
    child = spawn(build("traced.c"))
    child.ask("repeat=1")
    session = sharded.attach(child.pid, "--trace", "tiny")
    spawn("/usr/bin/python3", "-c", WANDERER, child.pid)
    child.ask("repeat=20000")
    row = traced_calls(sharded.detach(session))["tiny"]
    assert row["calls"] == row["timed_calls"] == 20000


def test_processes_that_start_on_another_cpu_are_whole(sharded):
    profile = record_with(
        sharded, "sh", "-c", "for i in $(seq 300); do /bin/true & done; wait", flags=["-F", 4000]
    )
    assert whole_share(profile, *OUTSIDE_COPY_ON_WRITE) >= 0.99 and len(view(profile, "processes")) >= 302


@pytest.mark.parametrize(
    "command", [["node", PROGRAMS / "split.js"], ["/usr/bin/python3", PROGRAMS / "pythonic.py", "split"]]
)
def test_runtimes_frames_are_walked_in_batches(sharded, command, scratch, monkeypatch):
    monkeypatch.chdir(scratch)
    with own_perf_maps():
        profile = record_with(sharded, *command)
    assert split_error(profile) < 3 and whole_share(profile, "--focus", "^split$") == 1


@pytest.mark.plain_build
def test_replayed_samples_all_arrive_and_end_alike():
    rounds = [json.loads(line) for line in run(BUILD / "replay", 2, *COMMANDS["sqlite3"]).stdout.splitlines()]
    assert rounds and all(
        row["sent"] == row["samples"] and row["whole"] > 0.98 * row["sent"] for row in rounds
    )
