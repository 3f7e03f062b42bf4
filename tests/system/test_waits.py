"""-e waits, both as Linux 6.16 and later allow, and as older kernels need."""

import json
import signal
import time
from pathlib import Path

import pytest
from harness import folded, summary, view, wait_until


@pytest.fixture(params=["new", "old"], autouse=True)
def kernel(request, monkeypatch, plain_environment):
    if request.param == "old":
        monkeypatch.setenv("PROFD_WITHOUT", "scheduler-exit")
    return request.param


@pytest.fixture
def waiting(build):
    return build("waiting.c", "-g")


@pytest.fixture
def record_waits(start_daemon, waiting, scratch):
    def record(*arguments):
        source = scratch / "waits.profd"
        done = start_daemon().ctl("run", "-e", "cpu,waits", "-o", source, "--", waiting, *arguments)
        return source, json.loads(done.stdout)

    return record


def total(source, event, *flags):
    return summary(source, "-e", event, *flags)["total"]


def test_each_kind_of_wait_has_its_time_its_stack_and_its_waker(record_waits):
    source, truth = record_waits("mix", 25)
    main = ["--tid", truth["pid"]]
    functions = {row["function"]: row["inclusive"] for row in view(source, "functions", "-e", "wall", *main)}
    for function in ("nap", "await_pipe", "await_gate"):
        assert functions[function] == pytest.approx(truth[function], rel=0.1)
    # Between its sleeps, doze runs for microseconds, which a timer can miss on a CPU that is otherwise idle.
    assert 0.95 * truth["doze"] - truth["doze_cpu"] < functions["doze"] < 1.1 * truth["doze"]
    assert 0.95 * truth["wall"] - truth["doze_cpu"] < total(source, "wall", *main) < 1.03 * truth["wall"]
    assert summary(source, "-e", "waits")["whole_pct"] > 99

    rows = {(row["function"], row["kind"]): row for row in view(source, "waits", *main)}
    # On a busy machine, one may be spent in the run queue, or lose its stack to a hook that was skipped.
    assert 23 <= rows["nap", "sleep"]["waits"] <= 25 and rows["nap", "sleep"]["call"] == "usleep"
    assert rows["doze", "sleep"]["waits"] == pytest.approx(2500, rel=0.15)
    assert rows["pass_byte", "io"]["wait_ns"] >= 23 * 9e6 and rows["await_gate", "lock"]["wait_ns"] > 25 * 5e6

    lock, waiter = view(source, "contention")[:2]
    assert (lock["depth"], lock["lock"], lock["wait_ns"]) == (
        0,
        truth["lock"],
        rows["await_gate", "lock"]["wait_ns"],
    )
    assert (waiter["function"], waiter["tid"]) == ("await_gate", truth["pid"]) and "holder" in waiter["waker"]
    microseconds = sum(value for _, value in folded(source, "-e", "waits"))
    assert microseconds == pytest.approx(total(source, "waits") / 1000, rel=1e-4)


def test_time_in_the_run_queue_is_told_apart(record_waits):
    source, truth = record_waits("crowd", 500, "one-cpu")
    queued = total(source, "waits:runqueue", "--tid", truth["pid"], "--focus", "^main$")
    assert queued > 0.4e9 and queued == pytest.approx(truth["wall"] - 500e6, rel=0.1)
    assert summary(source, "-e", "waits")["whole_pct"] > 98


def test_very_short_waits_are_sampled_and_still_add_up(record_waits):
    source, truth = record_waits("ping", 100000)
    waits = summary(source, "-e", "waits")
    assert waits["samples"] < 5 * truth["wall"] / 1e6 and waits["lost_samples"] == 0
    assert sum(row["waits"] or 0 for row in view(source, "waits", "-e", "waits:io")) == pytest.approx(
        waits["voluntary_switches"], rel=0.2
    )


def test_a_wait_is_clipped_at_the_start_at_marks_at_pauses_and_at_the_end(start_daemon, spawn, waiting):
    daemon, child = start_daemon(), spawn(waiting, "idle", 20)
    child.read_line()
    session = daemon.attach(child.pid, "-e", "waits")
    for command in (["mark", "second"], ["pause"], ["resume"], ["mark", "third"], ["report", session]):
        time.sleep(0.25)  # the stretches that are measured
        daemon.ctl(*command)
    # Once woken, it may wait for a CPU outside await_stdin, so that gets a phase of its own.
    daemon.ctl("mark", "last")
    child.ask("")
    source = daemon.detach(session)
    phases = {row["phase"]: row["recorded_ns"] for row in summary(source)["rows"]}
    assert sum(phases.values()) < summary(source)["duration_ns"] - 0.25e9
    for phase in ("second", "third"):
        waited = total(source, "waits:lock", "--phase", phase, "--focus", "^await_gate$")
        assert waited == pytest.approx(20 * phases[phase], rel=0.001)
        waited = total(source, "waits", "--phase", phase, "--focus", "^await_stdin$")
        assert waited == pytest.approx(phases[phase], rel=0.02)
    assert total(source, "waits:lock", "--phase", "last") == pytest.approx(20 * phases["last"], rel=0.2)
    assert total(source, "waits:lock", "--phase", "start") >= 20 * 0.25e9
    assert total(source, "waits:lock", "--phase", "start") == pytest.approx(20 * phases["start"], rel=0.02)
    assert summary(source)["whole_pct"] == 100
    assert [row["waker"] for row in view(source, "contention", "--limit", 0)] == [None] * 21


@pytest.mark.parametrize(
    "call, kind", [("nanosleep", "sleep"), ("poll", "io"), ("read", "io"), ("futex", "lock")]
)
def test_a_wait_keeps_its_kind_after_a_stop(daemon, spawn, build, call, kind):
    child = spawn(build("interrupted.c"), call)
    child.read_line()

    def reach(state):
        wait_until(lambda: f"State:\t{state}" in Path(f"/proc/{child.pid}/status").read_text(), state)

    def kinds_in(phase):
        return {row["kind"] for row in view(source, "waits", "--phase", phase)}

    reach("S")
    session = daemon.attach(child.pid, "-e", "waits")
    child.process.send_signal(signal.SIGSTOP)
    reach("T")
    daemon.ctl("mark", "stopped")
    daemon.ctl("mark", "waking")
    child.process.send_signal(signal.SIGCONT)
    reach("S")
    daemon.ctl("mark", "continued")
    source = daemon.detach(session)
    assert (kinds_in("stopped"), kinds_in("continued")) == ({"other"}, {kind})
    # A session that begins in the resumed call never saw the original.
    source = daemon.detach(daemon.attach(child.pid, "-e", "waits"))
    assert kinds_in("start") == {kind}
