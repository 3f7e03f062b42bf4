"""Counts are exact, and samples agree with them."""

import os
import re
import select
import signal
from pathlib import Path

import pytest
from fleet import reload
from harness import summary, view, wait_until
from profiles import TRUNCATED, about, by_key, calls, samples_in, the_stack_of


def kernel_counts(pid):
    """Once the process sleeps, so that they stand still."""
    task = Path(f"/proc/{pid}")
    wait_until(lambda: "pipe" in (task / "wchan").read_text(), "the process to sleep")
    stat = (task / "stat").read_text().rpartition(")")[2].split()
    status = dict(re.findall(r"(\w+):\s+(\d+)\n", (task / "status").read_text()))
    return {
        "minor_faults": int(stat[7]),
        "major_faults": int(stat[9]),
        "voluntary_switches": int(status["voluntary_ctxt_switches"]),
        "involuntary_switches": int(status["nonvoluntary_ctxt_switches"]),
        "cpu_ns": int((task / "schedstat").read_text().split()[0]),
    }


def test_a_60_30_10_split_is_reported_within_3_points(record, workload):
    rows = view(record(workload, "split 3000", flags=["-F", 2999]), "functions", "--no-inline")
    rows = {row["function"]: row for row in rows if row["module"] == "workload"}
    for function, share in (("sixty", 60), ("thirty", 30), ("ten", 10)):
        assert rows[function]["exclusive_pct"] == pytest.approx(share, abs=3)
    assert rows["main"]["inclusive_pct"] > 99


@pytest.mark.parametrize("frequency", [199, 999, 4000])
def test_samples_add_up_to_the_cpu_time_that_the_kernel_reports(daemon, start_workload, frequency):
    child = start_workload()
    before = kernel_counts(child.pid)["cpu_ns"]
    session = daemon.attach(child.pid, "-F", frequency)
    # On a shared CPU, which ticks find it running is chance, so the bound needs about a thousand samples.
    child.ask(f"alpha {max(1500, 1_000_000 // frequency)}")
    used = kernel_counts(child.pid)["cpu_ns"] - before
    totals = summary(daemon.detach(session))
    assert totals["samples"] * 1e9 / frequency == pytest.approx(used, rel=0.07)
    assert totals["total"] == pytest.approx(totals["samples"] * 1e9 / frequency, rel=1e-5)


def test_200000_system_calls_are_counted_as_200000(record, workload):
    profile = record(workload, "getppid 200000")
    assert calls(profile)["getppid"] == 200000
    assert calls(profile)["exit_group"] == 1
    assert view(profile, "processes")[0]["syscalls"] == sum(calls(profile).values())


def test_faults_switches_and_cpu_time_equal_the_kernels_own(daemon, start_workload):
    child = start_workload()
    child.ask("touch 500")
    before = kernel_counts(child.pid)
    session = daemon.attach(child.pid)
    for command in ("touch 20000", "nap 300", "alpha 50"):
        child.ask(command)
    after = kernel_counts(child.pid)
    totals = summary(daemon.detach(session))
    assert {key: totals[key] for key in after} == {key: after[key] - before[key] for key in after}
    assert totals["minor_faults"] >= 20000 and totals["voluntary_switches"] >= 100


def test_major_faults_equal_the_kernels_own(daemon, spawn):
    # Beside the build, because the temporary folder may be in memory.
    script = """
import mmap, os, sys, tempfile
with tempfile.TemporaryFile(dir=sys.argv[1]) as file:
    file.write(os.urandom(1 << 20)); file.flush(); os.fsync(file.fileno())
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    memory = mmap.mmap(file.fileno(), 0)
    memory.madvise(mmap.MADV_RANDOM)
    print(flush=True); input(); print(sum(memory[::4096]), flush=True); input()
"""
    child = spawn("/usr/bin/python3", "-c", script, Path(__file__).parent)
    child.read_line()
    before = kernel_counts(child.pid)["major_faults"]
    session = daemon.attach(child.pid)
    child.ask("")
    faults = kernel_counts(child.pid)["major_faults"] - before
    assert summary(daemon.detach(session))["major_faults"] == faults > 0


@pytest.mark.parametrize("without", ["", "storage-lookup"])
def test_processes_that_live_a_millisecond_are_counted_as_wait4_counts_them(
    start_daemon, workload, monkeypatch, without
):
    monkeypatch.setenv("PROFD_WITHOUT", without)
    daemon = start_daemon()
    session = daemon.attach(os.getpid())
    expected = {}
    quiet = [(os.POSIX_SPAWN_OPEN, 1, "/dev/null", os.O_WRONLY, 0)]
    for _ in range(200):
        pid = os.posix_spawn(workload, ["workload", "getppid 7", "touch 11"], {}, file_actions=quiet)
        expected[pid] = os.wait4(pid, 0)[2]
    profile = daemon.detach(session)
    rows = by_key(profile, "processes", "pid", "--comm", "workload")
    assert set(rows) == set(expected)
    assert calls(profile, "--comm", "workload")["getppid"] == 200 * 7
    rows = by_key(profile, "processes", "pid")
    for pid, usage in expected.items():
        assert rows[pid]["minor_faults"] == usage.ru_minflt
    # wait4 can look before the child's last moment on the CPU has been added. And some kernels now and then
    # skip the tracepoint at which a task is freed, without counting a miss.
    short = [
        pid for pid, u in expected.items() if rows[pid]["cpu_ns"] < (u.ru_utime + u.ru_stime) * 1e9 - 2000
    ]
    assert len(short) <= 10
    used = sum(usage.ru_utime + usage.ru_stime for usage in expected.values()) * 1e9
    assert sum(rows[pid]["cpu_ns"] for pid in expected) < 1.5 * used


def test_a_commands_faults_count_from_its_birth(record, workload):
    profile = record(workload, "touch 3000", "faults")
    reported = int(record.output.split()[-1])
    assert reported <= view(profile, "processes")[0]["minor_faults"] < reported + 20


def test_each_thread_has_its_own_counts(daemon, start_workload):
    child = start_workload()
    early = int(child.ask("new-thread"))
    session = daemon.attach(child.pid)
    late = int(child.ask("new-thread"))
    for command in ("tell 0 getppid 111", "tell 1 getppid 222", "tell 1 rename helper", "getppid 333"):
        child.ask(command)
    profile = daemon.detach(session)
    assert [calls(profile, "--tid", tid)["getppid"] for tid in (early, late, child.pid)] == [111, 222, 333]
    assert by_key(profile, "threads", "tid")[late]["comm"] == "helper"
    assert [row["comm"] for row in view(profile, "processes")] == ["workload"]


def test_a_thread_that_makes_many_kinds_of_call_keeps_them_all(daemon, start_workload):
    child = start_workload()
    child.ask("getppid 5")
    session = daemon.attach(child.pid)
    child.ask("many-calls 3")
    daemon.ctl("mark", "again")
    child.ask("many-calls 4")
    child.finish()
    profile = daemon.detach(session)
    for phase, count in (("start", 3), ("again", 4)):
        counted = calls(profile, "--phase", phase)
        names = [f"syscall_{number}" for number in range(340, 420)] + ["getppid", "[invalid]"]
        assert {counted[name] for name in names} == {count}


def test_a_32_bit_process_has_its_own_call_names_and_marked_stacks(record, build):
    profile = record(build("i386.c", "-m32", "-nostdlib", "-static", "-fno-pie"))
    assert calls(profile) == {"getppid": 1000, "exit": 1}
    assert the_stack_of(profile, "spin32") == [TRUNCATED, "spin32"]
    assert summary(profile)["truncated_foreign_abi"] == samples_in(profile, TRUNCATED)


@pytest.mark.parametrize("frequency", [0, 499])
def test_always_on_counts_every_process_without_a_session(start_daemon, start_workload, frequency):
    old = start_workload()
    old.ask("getppid 77777")
    daemon = start_daemon("--frequency", frequency)
    gone = start_workload()
    old.ask("getppid 5000")
    old.ask("alpha 1000")
    gone.ask("getppid 9000")
    gone.finish()
    rows = {row["pid"]: row for row in daemon.json("top")["rows"]}
    assert 9000 < rows[gone.pid]["syscalls"] < 9500
    assert 5000 < rows[old.pid]["syscalls"] < 77777
    assert rows[old.pid]["cpu_ns"] == pytest.approx(1e9, rel=0.05)
    assert rows[old.pid]["samples"] in (about(frequency) if frequency else [0])


def test_kept_and_lost_samples_add_up_when_the_daemon_stalls(start_daemon, start_workload):
    daemon = start_daemon("--ring-size", "1M")
    child = start_workload()
    session = daemon.attach(child.pid)
    os.kill(daemon.pid, signal.SIGSTOP)
    child.ask("alpha 1500")
    child.ask("processes 2000 getppid 1")
    child.ask("new-process")
    os.kill(daemon.pid, signal.SIGCONT)
    daemon.ctl("mark", "after")
    child.ask("tell 0 beta 200")
    profile = daemon.detach(session)
    totals = summary(profile, "--phase", "start")
    assert totals["lost_samples"] > 500 and totals["lost_task_records"] > 0
    assert totals["samples"] + totals["lost_samples"] >= 1400
    assert "lost" in daemon.ctl("report", profile).stdout
    # The helper's birth went unreported, and it is found all the same.
    assert samples_in(profile, "beta") in about(200)
    assert summary(profile, "--phase", "after")["lost_samples"] == 0


def test_the_loss_is_exactly_what_is_missing(start_daemon, start_workload):
    daemon = start_daemon("--ring-size", "1M")
    child = start_workload()
    session = daemon.attach(child.pid)
    os.kill(daemon.pid, signal.SIGSTOP)
    child.ask("alpha 1500")
    os.kill(daemon.pid, signal.SIGCONT)
    totals = summary(daemon.detach(session))
    assert totals["lost_samples"] > 500
    assert (totals["samples"] + totals["lost_samples"]) * 1e9 / 999 == pytest.approx(
        totals["cpu_ns"], rel=0.07
    )
    assert totals["lost_pct"] > 30


@pytest.mark.thorough
def test_a_reload_to_another_frequency_loses_no_process(start_daemon, start_workload, scratch):
    (scratch / "conf").write_text("frequency = 49\n")
    daemon = start_daemon("--config", scratch / "conf", "--count-syscalls", "always")
    child = start_workload()
    child.send("processes 2000 getppid 1")
    reloads = 0
    while not select.select([child.process.stdout], [], [], 0)[0]:
        reloads += 1
        (scratch / "conf").write_text(f"frequency = {49 + reloads % 2 * 50}\n")
        reload(daemon)
    daemon.ctl("mark", "end")
    rows = daemon.json("report", "--since", "5m", "--comm", "workload", "-v", "syscalls")["rows"]
    counted = [row["count"] for row in rows if row["syscall"] == "getppid"]
    assert reloads > 3 and counted == [2000], daemon.json("status")["losses"]


def test_samples_need_no_lookup_in_task_storage(record, workload, monkeypatch):
    """In an interrupt, one fails now and then."""
    monkeypatch.setenv("PROFD_WITHOUT", "storage-lookup")
    profile = record(workload, "alpha 200")
    assert samples_in(profile, "alpha") in about(200) and the_stack_of(profile, "alpha")[0] == "_start"
