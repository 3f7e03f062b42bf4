"""Work lands in the phase where it was done, and paused work lands nowhere."""

import pytest
from harness import summary, view, wait_until
from profiles import about, by_key, calls, samples_in


def work(child, function, size, helper=""):
    for command in (f"{function} {size}", f"getppid {size}", f"touch {size * 10}"):
        child.ask(helper + command)


def test_work_before_and_after_a_mark_and_during_a_pause(daemon, start_workload):
    child = start_workload()
    work(child, "omega", 50)
    session = daemon.attach(child.pid)
    work(child, "alpha", 300)
    daemon.ctl("mark", "second")
    work(child, "beta", 100)
    daemon.ctl("pause")
    work(child, "omega", 400)
    daemon.ctl("resume")
    work(child, "beta", 100)
    profile = daemon.detach(session)

    assert samples_in(profile, "omega") == 0
    for phase, function, other, size in (("start", "alpha", "beta", 300), ("second", "beta", "alpha", 200)):
        assert samples_in(profile, function, "--phase", phase) in about(size)
        assert samples_in(profile, other, "--phase", phase) == 0
        assert calls(profile, "--phase", phase)["getppid"] == size
        totals = summary(profile, "--phase", phase)
        assert size * 10 <= totals["minor_faults"] < size * 10 + 30
        assert totals["cpu_ns"] == pytest.approx(size * 1e6, rel=0.25)
    assert [row["text"] for row in view(profile, "marks")][-1] == "second"
    assert "root" in summary(profile)["paused"]


def test_a_global_pause_stops_the_always_on_counts_too(daemon, start_workload):
    child = start_workload()
    daemon.ctl("pause")
    work(child, "alpha", 300)
    child.ask("getppid 100000")
    daemon.ctl("resume")
    row = next(row for row in daemon.json("top")["rows"] if row["pid"] == child.pid)
    assert row["syscalls"] < 200 and row["samples"] <= 1 and row["cpu_ns"] < 50e6


def test_pausing_one_session_leaves_the_other_recording(daemon, start_workload):
    child = start_workload()
    paused, running = daemon.attach(child.pid), daemon.attach(child.pid)
    daemon.ctl("pause", "--session", paused)
    work(child, "omega", 200)
    daemon.ctl("resume", "--session", paused)
    work(child, "alpha", 100)
    paused, running = daemon.detach(paused), daemon.detach(running)
    assert (calls(paused)["getppid"], calls(running)["getppid"]) == (100, 300)
    assert samples_in(paused, "omega") == 0 and samples_in(running, "omega") in about(200)


@pytest.mark.parametrize("kind, flag", [("process", "--pid"), ("thread", "--tid")])
def test_pausing_one_process_or_thread_leaves_the_rest_recording(daemon, start_workload, kind, flag):
    child = start_workload()
    helper = child.ask(f"new-{kind}")
    session = daemon.attach(child.pid)
    daemon.ctl("pause", flag, helper)
    work(child, "omega", 200, "tell 0 ")
    work(child, "alpha", 100)
    daemon.ctl("resume", flag, helper)
    work(child, "beta", 150, "tell 0 ")
    profile = daemon.detach(session)
    assert samples_in(profile, "omega") == 0
    assert samples_in(profile, "alpha") in about(100) and samples_in(profile, "beta") in about(150)
    assert calls(profile, flag, helper)["getppid"] == 150 and calls(profile)["getppid"] == 250


def test_a_thread_is_recorded_only_when_every_level_is_on(daemon, start_workload):
    child = start_workload()
    session = daemon.attach(child.pid, "--paused")
    levels = [("--session", session), (), ("--pid", child.pid), ("--tid", child.pid)]
    for level in levels[1:]:
        daemon.ctl("pause", *level)
    for level in levels:
        work(child, "omega", 30)
        daemon.ctl("resume", *level)
    work(child, "alpha", 100)
    profile = daemon.detach(session)
    assert samples_in(profile, "omega") == 0 and calls(profile)["getppid"] == 100


def test_a_process_that_lives_and_dies_in_a_pause_leaves_no_trace(daemon, start_workload):
    child = start_workload()
    session = daemon.attach(child.pid)
    daemon.ctl("pause", "--session", session)
    child.ask("processes 20 touch 2000")
    daemon.ctl("resume", "--session", session)
    child.ask("alpha 100")
    assert list(by_key(daemon.detach(session), "processes", "pid")) == [child.pid]


def test_a_pause_with_a_duration_ends_by_itself(daemon, start_workload):
    child = start_workload()
    session = daemon.attach(child.pid)
    assert daemon.json("pause", "--for", "200ms")["paused"]
    wait_until(lambda: not daemon.json("status")["paused"], "the pause to end")
    work(child, "alpha", 100)
    totals = summary(daemon.detach(session))
    assert totals["samples"] in about(100)
    assert totals["duration_ns"] - totals["recorded_ns"] >= 190e6


def test_a_mark_can_go_to_one_session(daemon, start_workload):
    child = start_workload()
    first, second = daemon.attach(child.pid), daemon.attach(child.pid)
    daemon.ctl("mark", "--session", second, "only")
    daemon.ctl("mark", "both")
    texts = [[row["text"] for row in view(daemon.detach(session), "marks")] for session in (first, second)]
    assert [[text for text in marks if text != "start"] for marks in texts] == [["both"], ["only", "both"]]
