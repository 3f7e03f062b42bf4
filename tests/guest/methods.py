"""A short proof of each method, for every guest. Each is given record(command, flags)."""

import statistics

import pytest
from harness import profctl, summary, view
from profiles import by_key, calls, the_stack_of
from tracing import counts

PROGRAMS = ["workload.c", "stacks.c", "waiting.c", "leaky.c", "traced.c", "self_marking.c", "labelled.c"]


def inclusive(profile, function, event):
    return by_key(profile, "functions", "function", "-e", event)[function]["inclusive"]


def skipped(profile):
    """A preemptible Linux 7.3 skips a program while another task of the CPU is preempted inside it."""
    return summary(profile)["lost_skipped_events"]


def has_counted(profile, call, made):
    return made - skipped(profile) <= calls(profile)[call] <= made


def faults_system_calls_and_counters(record):
    flags = "-e faults:10,syscalls:10,cs:1 --count page-faults"
    profile = record("/opt/workload 'touch 2000' 'getppid 2000' 'nap 20'", flags)
    assert inclusive(profile, "main", "faults") == pytest.approx(2000, rel=0.05)
    assert 1960 - skipped(profile) <= inclusive(profile, "main", "syscalls:getppid") <= 2040
    assert inclusive(profile, "main", "context-switches") >= 1
    assert by_key(profile, "events", "event")["page-faults"]["total"] >= 2000


def waits(record):
    profile = record("/opt/waiting mix 5", "-e cpu,waits")
    rows = {(row["function"], row["kind"]): row for row in view(profile, "waits")}
    # A thread that is preempted just after it has set its timer sleeps less, or not at all.
    assert 3 <= rows["nap", "sleep"]["waits"] <= 5 and rows["nap", "sleep"]["wait_ns"] >= 45e6
    assert ("pass_byte", "io") in rows and summary(profile, "-e", "waits")["whole_pct"] > 95


# The arm64 guest has no network, not even loopback.
EXCHANGES = """
import os, socket, time
def serve(family, address):
    listener = socket.socket(family)
    listener.bind(address)
    listener.listen()
    if not os.fork():
        client = socket.socket(family)
        client.connect(listener.getsockname())
        for _ in range(5): client.send(bytes(1)), client.recv(1)
        os._exit(0)
    connection = listener.accept()[0]
    time.sleep(0.3)
    while connection.recv(1): time.sleep(0.02), connection.send(bytes(1))
serve(socket.AF_UNIX, bytes(1) + b"exchanges")
if os.uname().machine == "x86_64": serve(socket.AF_INET, ("127.0.0.1", 0))
"""


def requests(record):
    """The first of each connection had been waiting while the server slept."""
    profile = record(f"python3 -S -c '{EXCHANGES}'", "-e requests")
    rows = view(profile, "requests")
    names = {row["name"] for row in rows}
    # A thread that is preempted just after it has set its timer sleeps less.
    assert "unix" in names and all(row["wait_ns"] + row["run_queue_ns"] >= 15e6 for row in rows)
    assert statistics.median(row["wait_ns"] for row in rows) >= 15e6
    if skipped(profile) and "the kernel skipped some" in profctl("report", profile).stderr:
        assert len(rows) <= 5 * len(names)
        return
    assert len(rows) == 5 * len(names)
    for name in names:
        assert max(row["duration_ns"] for row in rows if row["name"] == name) >= 100e6


def allocations(record, flags=""):
    row = by_key(record("/opt/leaky", f"-e alloc:1 {flags}"), "allocations", "function")["allocate"]
    assert (row["allocations"], row["bytes"], row["live_bytes"]) == (100, 100_000, 50_000)


def probed_allocations(record):
    allocations(record, "--no-preload")


def traced_calls(record):
    profile = record("/opt/traced repeat=200", "--trace tiny --trace repeat")
    assert counts(profile) == {"tiny": 200, "repeat": 1}
    assert by_key(profile, "calls", "function")["tiny"]["timed_calls"] == 200


def marks_from_the_program(record):
    profile = record("/opt/self_marking steps=7 mark=one steps=30", "--trace step")
    assert [counts(profile, "--phase", phase)["step"] for phase in ("start", "one")] == [7, 30]


def labels(record):
    """It runs for long enough that profd finds its labels, even on an emulated CPU."""
    profile = record("sh -c 'for _ in $(seq 12); do echo tenants; done | /opt/labelled'", "")
    tenants = by_key(profile, "labels", "label:tenant", "--focus", "for_acme", "--group-by", "label:tenant")
    assert "acme" in tenants and "globex" not in tenants


def python_frames(record):
    script = "def outer(): inner()\ndef inner():\n for _ in range(600000): pass\nouter()"
    profile = record(f"python3 -S -c '{script}'", "")
    assert the_stack_of(profile, "inner", "--runtime-only", at_least=10) == ["<module>", "outer", "inner"]


METHODS = [faults_system_calls_and_counters, waits, allocations, probed_allocations]
METHODS += [traced_calls, marks_from_the_program, labels, python_frames, requests]
each_method = pytest.mark.parametrize("method", METHODS)
