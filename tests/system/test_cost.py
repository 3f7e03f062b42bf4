"""The settings that hold profd's cost down."""

import json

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
    while daemon.json("status")["slowdown"] == 1:
        child.ask("alpha 200")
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
    calls, warning = wait_until(lambda: (found := in_history(daemon, child.pid))[1] and found, "the notice")
    assert calls == 300 and "only while a session was live" in warning


def test_an_estimate_scales_its_windows_and_leaves_sessions_exact(start_daemon, start_workload):
    daemon, child = start_daemon("--count-syscalls", "estimate"), start_workload()

    def seen():
        child.ask("getppid 200000")
        return in_history(daemon, child.pid)[0]

    assert wait_until(seen, "a window") % 20 == 0
    session = daemon.attach(child.pid)
    child.ask("getppid 1001")
    assert getppid_calls(view(daemon.detach(session), "syscalls")) == 1001
    wait_until(lambda: "estimates" in in_history(daemon, child.pid)[1], "the notice")


def test_status_shows_what_counting_costs(daemon, start_workload):
    child = start_workload()

    def busy_status():
        child.ask("getppid 500000")
        syscalls = daemon.json("status")["syscalls"]
        return syscalls["per_second"] > 100000 and syscalls

    syscalls = wait_until(busy_status, "the rate to show")
    assert syscalls["counting"] == "always"
    expected = syscalls["cost_ns"] and pytest.approx(
        syscalls["per_second"] * syscalls["cost_ns"] / 1e7, rel=0.01
    )
    assert syscalls["cost_pct"] == expected


def test_bad_values_are_refused():
    one_line_error(run(PROFD, "--count-syscalls", "often", status=2), "always, sessions or estimate")
    one_line_error(run(PROFD, "--cpu-budget", "lots", status=2), "percentage")
