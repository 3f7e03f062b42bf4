"""Sampling page faults, system calls and perf's events, and counting the last."""

import json
import os

import pytest
from harness import ROOT, folded, one_line_error, profctl, run, summary, view
from synthetic import Profile

TOUCH_FILE = """
import mmap, os, sys
with open(sys.argv[1], "rb") as file:
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    pages.madvise(mmap.MADV_RANDOM)
    for page in range(64):
        pages[page * 4096]
"""


def inclusive(source, function, *flags):
    return sum(row["inclusive"] for row in view(source, "functions", *flags) if row["function"] == function)


def event_totals(source, *flags):
    return {row["event"]: row["total"] for row in view(source, "events", *flags)}


def test_sampled_faults_and_calls_add_up_to_the_exact_counts(record, workload):
    source = record(
        workload, "touch 30000", "getppid 200000", "alpha 200", flags=["-e", "cpu,faults,syscalls"]
    )
    totals, counts = event_totals(source), summary(source)
    assert totals["faults"] == pytest.approx(counts["minor_faults"], rel=0.02)
    assert inclusive(source, "main", "-e", "faults:minor") == pytest.approx(30000, rel=0.02)
    assert inclusive(source, "syscall", "-e", "syscalls:getppid") == pytest.approx(200000, rel=0.002)
    assert inclusive(source, "alpha") == pytest.approx(200e6, rel=0.15)
    for event in ("faults", "syscalls"):
        assert summary(source, "-e", event)["whole_pct"] > 99
        assert sum(value for _, value in folded(source, "-e", event)) == totals[event]


def test_only_cpu_has_cores_and_a_share_in_the_kernel():
    source = ROOT / "tests/formats/v1-methods.profd"
    for event, has_them in (("cpu", True), ("wall", False), ("alloc", False)):
        busiest = max(view(source, "timeline", "-e", event), key=lambda row: row["samples"])
        shares = [busiest["cores"], busiest["kernel_pct"], summary(source, "-e", event)["kernel_pct"]]
        assert [share is not None for share in shares] == [has_them] * 3


def test_sampling_does_not_fall_in_step_with_the_program(record):
    """Every hundredth call is the same one, so taking every hundredth would find one side alone."""
    script = "import os\nfor _ in range(4000):\n os.lstat('/')\n os.stat('/')"
    source = record("/usr/bin/python3", "-S", "-c", script, flags=["-e", "syscalls:10"])
    by_leaf = {}
    for frames, value in folded(source, "-e", "syscalls:newfstatat"):
        by_leaf[tuple(frames)] = value
    first, second = sorted(by_leaf.values())[-2:]
    assert first == pytest.approx(4000, rel=0.2) and second == pytest.approx(4000, rel=0.2)


def test_a_sampled_call_has_its_name_and_its_time(record):
    source = record("sh", "-c", "sleep 0.2; sleep 0.1", flags=["-e", "syscalls:1"])
    rows = {row["syscall"]: row for row in view(source, "syscalls")}
    sleeps = rows["clock_nanosleep"]
    assert sleeps["count"] == 2 and 0.3e9 <= sleeps["elapsed_ns"] < 0.6e9 and sleeps["max_ns"] >= 0.2e9
    assert rows["exit_group"]["mean_ns"] is None
    assert event_totals(source)["syscalls"] == sum(row["count"] for row in rows.values())


def test_every_major_fault_is_taken(record, tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "pages"
    with open(path, "wb") as file:
        file.write(b"x" * 64 * 4096)
        os.fsync(file.fileno())
    source = record("/usr/bin/python3", "-S", "-c", TOUCH_FILE, path, flags=["-e", "faults"])
    totals = summary(source, "-e", "faults:major")
    assert 64 <= totals["total"] == totals["samples"] <= totals["major_faults"]


def test_events_follow_marks_and_pauses_and_leave_other_sessions_alone(daemon, start_workload):
    child, other = start_workload(), start_workload()
    session = daemon.attach(child.pid, "-e", "syscalls:1,faults:1", "--count", "page-faults")
    sparse = daemon.attach(child.pid, other.pid, "-e", "syscalls:50")
    child.ask("getppid 300")
    other.ask("getppid 1000")
    daemon.ctl("mark", "later")
    child.ask("getppid 200")
    child.ask("touch 500")
    daemon.ctl("pause", "--session", session)
    child.ask("getppid 5000")
    child.ask("touch 5000")
    daemon.ctl("resume", "--session", session)
    source = daemon.detach(session)
    assert summary(source, "-e", "syscalls:getppid", "--phase", "start")["total"] == 300
    assert summary(source, "-e", "syscalls:getppid", "--phase", "later")["total"] == 200
    totals = event_totals(source, "--phase", "later")
    assert 500 <= totals["faults"] < 520 and 500 <= totals["page-faults"] < 520 and "cpu" not in totals
    assert summary(daemon.detach(sparse), "-e", "syscalls:getppid")["total"] == pytest.approx(
        6500, abs=50 * os.cpu_count()
    )
    change = json.loads(
        profctl(
            "diff",
            source,
            "--before-phase",
            "start",
            "--after-phase",
            "later",
            "-e",
            "syscalls:getppid",
            "--json",
        ).stdout
    )
    assert [(row["before"], row["after"]) for row in change["rows"]] == [(300, 200)]


def test_software_events_are_sampled_and_counted_by_perfs_names(record, workload):
    flags = ["-e", "cs:1,cpu-clock", "--count", "Task-Clock, minor-faults"]
    source = record(workload, "nap 300", "alpha 400", "touch 2000", flags=flags)
    totals, counts = event_totals(source), summary(source)
    assert inclusive(source, "usleep", "-e", "context-switches") == pytest.approx(300, abs=15)
    assert summary(source, "-e", "CS")["total"] == summary(source, "-e", "context-switches")["total"]
    # perf's clocks run on while the CPU is stolen or serves an interrupt, and CPU time does not.
    assert 0.9 < inclusive(source, "alpha", "-e", "cpu-clock") / 400e6 < 1.5
    assert 0.9 < totals["task-clock"] / counts["cpu_ns"] < 1.5
    assert 2000 < totals["minor-faults"] <= counts["minor_faults"]


def test_a_hardware_event_is_counted_or_said_to_be_missing(daemon, workload):
    has_pmu = "not supported" not in run("perf", "stat", "-e", "instructions", "true").stderr
    done = daemon.ctl("run", "--count", "cycles,instructions", "--", workload, "alpha 50", status=None)
    if has_pmu:
        assert "instructions per cycle" in done.stderr
    else:
        one_line_error(done, "no hardware counter (PMU) for 'cycles'", "-e cpu")
        one_line_error(daemon.ctl("attach", os.getpid(), "-e", "cache-misses", status=1), "PMU")
        assert daemon.json("status")["live_sessions"] == 0


def test_instructions_per_cycle_come_from_both_events(scratch):
    profile = Profile()
    profile.add("event", "cycles", 1000)
    profile.sample("main;stall", 30, weight=1000).sample("main;fly", 10, weight=1000)
    profile.add("event", "instructions", 1000)
    profile.sample("main;stall", 15, weight=1000).sample("main;fly", 35, weight=1000)
    source = profile.save(scratch / "ipc.profd")
    report = summary(source, "-v", "events")
    assert report["instructions_per_cycle"] == summary(source)["instructions_per_cycle"] == 1.25
    assert {row["function"]: row["instructions_per_cycle"] for row in report["functions"]} == {
        "stall": 0.5,
        "fly": 3.5,
    }


@pytest.mark.parametrize(
    "flags, words",
    [
        (["-e", "fautls"], ["'fautls'", "faults, syscalls, waits, requests, alloc, cycles"]),
        (["-e", "faults:0"], ["bad period", "faults:10"]),
        (["-e", "alloc:lots"], ["bad period", "alloc:64K"]),
        (["-e", "waits:1h"], ["bad period", "waits:100us"]),
        (["-e", "cpu:5"], ["-F HZ"]),
        (["-e", "faults,FAULTS:3"], ["twice"]),
        (["-e", "cpu-clock:49999"], ["at least 50000"]),
        (["-e", "cycles:5"], ["at least 10000"]),
        (["--count", "waits"], ["cannot count", "cycles"]),
        (["--count", "cs:5"], ["-e cs:5"]),
    ],
)
def test_a_bad_event_is_refused_with_the_cure(daemon, flags, words):
    one_line_error(daemon.ctl("attach", os.getpid(), *flags, status=2), *words)


def test_a_report_on_what_was_not_recorded_says_how_to_record_it(scratch):
    source = Profile().sample("main", 10).save(scratch / "cpu.profd")
    one_line_error(profctl("report", source, "-v", "leaks", status=2), "record again with -e alloc")
    one_line_error(profctl("report", source, "-e", "wall", status=2), "-e cpu,waits")
    one_line_error(profctl("report", source, "-e", "cpu:hot", status=2), "leave the kind off")
