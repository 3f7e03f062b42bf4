"""The settings that hold profd's cost down."""

import json
import os
import time

import pytest
from harness import PROFD, one_line_error, profctl, run, summary, view, wait_until


def getppid_calls(rows):
    return sum(row["count"] for row in rows if row["syscall"] == "getppid")


def in_history(daemon, pid):
    done = daemon.ctl("report", "--since", "5m", "--pid", pid, "-v", "syscalls", "--json")
    return getppid_calls(json.loads(done.stdout)["rows"]), done.stderr


def test_over_its_budget_it_samples_less_keeps_the_weights_and_recovers(start_daemon, start_workload):
    daemon, child = start_daemon("--cpu-budget", "1%", "--frequency", 0), start_workload()
    session = daemon.attach(child.pid, "-F", 20000)
    wait_until(lambda: child.ask("alpha 200") and daemon.json("status")["slowdown"] > 1, "a slowdown")
    status = daemon.json("status")
    assert status["timer_frequency_hz"] == 20000 // status["slowdown"] and "cpu-budget" in status["warning"]
    daemon.ctl("mark", "slowed")
    child.ask("beta 1000")
    source = daemon.detach(session)
    slowed = summary(source, "--phase", "slowed")
    assert slowed["total"] == pytest.approx(slowed["cpu_ns"], rel=0.05) and slowed["samples"] < 11000
    assert "less often" in profctl("report", source).stderr
    wait_until(lambda: "full rate again" in daemon.log.read_text(), "the rate to recover")
    assert daemon.json("status")["warning"] == ""


def test_system_calls_can_be_counted_in_sessions_alone(start_daemon, start_workload):
    daemon, child = start_daemon("--count-syscalls", "Sessions"), start_workload()
    child.ask("getppid 5000")
    session = daemon.attach(child.pid)
    child.ask("getppid 300")
    assert getppid_calls(view(daemon.detach(session), "syscalls")) == 300
    assert "counted only during sessions" in daemon.ctl("status").stdout
    child.ask("getppid 5000")
    wait_until(lambda: "only while a session was live" in in_history(daemon, child.pid)[1], "the notice")
    assert in_history(daemon, child.pid)[0] == 300


def test_an_estimate_scales_its_windows_and_leaves_sessions_exact(start_daemon, start_workload):
    daemon, child = start_daemon("--count-syscalls", "estimate"), start_workload()

    def seen():
        child.ask("getppid 200000")
        return in_history(daemon, child.pid)[0]

    assert wait_until(seen, "a window") % 50 == 0
    assert "an estimate" in daemon.ctl("report", "--since", "5m", "-v", "syscalls").stdout
    session = daemon.attach(child.pid)
    child.ask("getppid 1001")
    assert getppid_calls(view(daemon.detach(session), "syscalls")) == 1001
    wait_until(lambda: "estimates" in in_history(daemon, child.pid)[1], "the notice")


def test_by_default_counts_are_estimates_only_while_calls_are_very_frequent(daemon, start_workload):
    child = start_workload()
    # The correction for the cost of counting is right for a caller that has its CPU to itself.
    os.setpriority(os.PRIO_PROCESS, child.pid, -10)
    child.ask("getppid 5000")
    daemon.ctl("mark", "heavy")
    assert daemon.json("status")["syscalls"]["counting"] == "auto"

    def is_exact_after(command):
        child.ask(command)
        return daemon.json("status")["syscalls"]["exact"]

    wait_until(lambda: not is_exact_after("getppid 200000"), "estimates")
    assert "estimated while there are so many" in daemon.ctl("status").stdout
    daemon.ctl("mark", "estimated")
    # Enough for twenty windows, each of which sees its own speed.
    made, began = 0, time.monotonic()
    while time.monotonic() < began + 10:
        child.ask("getppid 2000000")
        made += 2000000
    daemon.ctl("mark", "session")
    session = daemon.attach(child.pid)
    child.ask("getppid 1000001")
    source = daemon.detach(session)
    assert (
        getppid_calls(view(source, "syscalls")) == 1000001 and view(source, "processes")[0]["syscalls_exact"]
    )

    # Asking without a break would be a heavy load itself.
    wait_until(lambda: time.sleep(0.5) or is_exact_after("ready"), "exact counts again")
    daemon.ctl("mark", "calm")
    child.ask("getppid 777")
    daemon.ctl("mark", "end")

    def phase(name, *flags):
        return daemon.ctl("report", "--since", "5m", "--pid", child.pid, "--phase", name, *flags).stdout

    def counted(name):
        report = json.loads(phase(name, "-v", "syscalls", "--json"))
        (process,) = json.loads(phase(name, "-v", "processes", "--json"))["rows"]
        assert process["syscalls_exact"] == report["syscalls_exact"]
        return getppid_calls(report["rows"]), report["syscalls_exact"]

    assert counted("start") == (5000, True) and counted("calm") == (777, True)
    assert counted("estimated") == (pytest.approx(made, rel=0.4), False)
    assert "~" in phase("estimated", "-v", "processes") and "~" not in phase("calm", "-v", "processes")


def test_status_shows_what_counting_costs(start_daemon, start_workload):
    daemon, child = start_daemon("--count-syscalls", "always"), start_workload()

    def busy_status():
        child.ask("getppid 500000")
        syscalls = daemon.json("status")["syscalls"]
        return syscalls["per_second"] > 100000 and syscalls

    syscalls = wait_until(busy_status, "the rate to show")
    assert syscalls["counting"] == "always" and syscalls["exact"] and syscalls["cost_ns"] > 0
    assert syscalls["cost_pct"] == pytest.approx(syscalls["per_second"] * syscalls["cost_ns"] / 1e7, rel=0.01)


def test_bad_values_are_refused():
    one_line_error(run(PROFD, "--count-syscalls", "often", status=2), "auto, always, sessions or estimate")
    one_line_error(run(PROFD, "--cpu-budget", "lots", status=2), "percentage")
