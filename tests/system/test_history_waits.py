"""The waits that history samples by the wall clock."""

import json
import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from fleet import join_cgroup, past, reload
from harness import (
    BUILD,
    PROGRAMS,
    ROOT,
    Child,
    Daemon,
    one_line_error,
    parse_folded,
    profctl,
    run,
    summary,
    wait_until,
)
from runtimes import in_order, own_perf_maps

PARKED = 300
SECONDS = 28
PYTHON = """
import threading, time
def await_event(): threading.Event().wait()
def nap(): time.sleep(0.0005)
def serve():
    while True: nap()
threading.Thread(target=await_event).start()
serve()
"""


def stacks(daemon, *args):
    """Microseconds of waits by their stacks."""
    text = daemon.ctl("export", "-f", "folded", "-e", "waits", "--since", "1h", *args, status=None).stdout
    return {tuple(frames[1:]): weight for frames, weight in parse_folded(text)}


def waited(daemon, *args):
    return daemon.json("report", "-e", "waits", *args)["total"]


def await_stack(daemon, pid, *frames):
    """Returns a stack of the process that has these frames in order."""

    def find():
        return [stack for stack in stacks(daemon, "--pid", pid) if in_order(stack, *frames)]

    return wait_until(find, f"a wait in {frames}")[0]


@pytest.fixture(scope="module")
def waiters(build):
    return build("waiters.c")


@pytest.fixture
def start_parked(spawn, waiters):
    def start(count):
        child = spawn(waiters, count)
        child.read_line()
        return child

    return start


@pytest.fixture(scope="module")
def incident(waiters):
    """Between two marks, programs wait in known ways. A segment lasts eight seconds."""
    folder = Path(tempfile.mkdtemp(prefix="profd-test-"))
    child, python = Child(waiters, PARKED), Child(sys.executable, "-c", PYTHON)
    child.read_line()
    daemon = Daemon(folder, "--history-age", "64s")
    await_stack(daemon, python.pid, "await_event")
    daemon.ctl("mark", "begin")
    truth = json.loads(child.ask(SECONDS))
    daemon.ctl("mark", "end")
    daemon.ctl("save", "--since", "begin", "--until", "end", "-o", folder / "incident.profd")
    segments = len(list((daemon.state / "history/segments").glob("*.profd")))
    child.kill()
    python.kill()
    daemon.stop()
    yield SimpleNamespace(
        source=folder / "incident.profd", truth=truth, pid=child.pid, python=python.pid, segments=segments
    )
    shutil.rmtree(folder)


def rows_of(incident, view, *args):
    return summary(incident.source, "-v", view, "--limit", 0, "--pid", incident.pid, *args)["rows"]


def test_totals_are_right_however_short_the_waits_and_the_threads(incident):
    found = {row["function"]: row["inclusive"] for row in rows_of(incident, "functions", "-e", "wall")}
    # About five standard errors, at one round a second.
    for function, error in {"brief": 0.35, "lengthy": 0.65, "fleeting": 0.4}.items():
        assert found[function] == pytest.approx(incident.truth[function], rel=error)
    assert summary(incident.source, "-e", "waits", "--pid", incident.pid)["whole_pct"] > 95


def test_a_wait_that_takes_a_quarter_of_one_thread_shows_with_its_kind_and_call(incident):
    rows = [row for row in rows_of(incident, "waits", "--thread", "staller-0") if row["kind"] == "io"]
    assert [(row["function"], row["call"]) for row in rows] == [("quarter", "poll")]
    assert rows[0]["wait_ns"] < 3 * incident.truth["quarter"]
    assert (rows[0]["waits"], rows[0]["mean_ns"], rows[0]["max_ns"]) == (None, None, None)


def test_parked_threads_are_one_task_and_add_up_across_segments(incident):
    totals = summary(incident.source, "-e", "waits", "--focus", "^parked$")
    assert incident.segments >= 2
    assert totals["total"] == pytest.approx(PARKED * totals["recorded_ns"], rel=0.001)
    grouped = summary(incident.source, "-e", "waits", "--thread", "pool-[*]")["total"]
    # A thread that had yet to park when profd began is listed by itself.
    assert grouped > 0.9 * totals["total"]


def test_python_frames_are_whole_in_long_waits_and_in_short_ones(incident):
    scope = ["-e", "wall", "--pid", incident.python, "-v", "functions", "--limit", 0]
    totals = summary(incident.source, *scope)
    found = {row["function"]: row["inclusive"] for row in totals["rows"]}
    seconds = summary(incident.source)["recorded_ns"]
    assert found["await_event"] == pytest.approx(seconds, rel=0.001)
    assert found["nap"] == pytest.approx(seconds, rel=0.25)


def test_cpu_stays_the_default_and_its_samples_are_counted_alone(incident):
    totals = summary(incident.source)
    assert totals["event"] == "cpu" and totals["total"] < 2.1 * totals["recorded_ns"]
    hint = profctl("report", incident.source, "--focus", "^parked$").stderr
    assert f"has {totals['samples']:,} samples in all" in hint


@pytest.mark.parametrize("without", ["", "pointer-casts"])
def test_a_thread_that_wakes_among_a_thousand_parked_ones_is_seen(
    start_daemon, start_parked, monkeypatch, without
):
    monkeypatch.setenv("PROFD_WITHOUT", without)
    child, daemon = start_parked(1100), start_daemon()
    await_stack(daemon, child.pid, "main", "fgets")
    time.sleep(0 if without else 11)  # until it has long been parked
    child.send(100)
    await_stack(daemon, child.pid, "main", "sleep")


def test_go_and_generated_code_have_their_frames(daemon, spawn, scratch):
    environment = {**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0"}
    run("go", "build", "-o", scratch / "blocked", PROGRAMS / "blocked.go", env=environment)
    script = """function awaitInput() { fs.readSync(0, Buffer.alloc(1)) }
        function serve() { awaitInput() }
        serve()"""
    with own_perf_maps():
        go = spawn(scratch / "blocked")
        node = spawn("node", "-e", script, cwd=scratch)
        assert await_stack(daemon, go.pid, "main.main", "main.serve", "main.awaitInput")[0] != "[truncated]"
        assert await_stack(daemon, node.pid, "serve", "awaitInput", "read")[0] == "_start"


def test_the_run_queue_counts_but_not_the_wait_for_the_sampler_itself(daemon, spawn):
    def start_spinner():
        return spawn("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", "while :; do :; done")

    spinners = ",".join(str(start_spinner().pid) for _ in range(3))
    scope = ["--pid", spinners, "--since", "begin", "--until", "end"]
    daemon.ctl("mark", "begin")
    time.sleep(6)  # the time that is measured
    daemon.ctl("mark", "end")
    wall = daemon.json("report", "-e", "wall", *scope)
    assert wall["total"] == pytest.approx(3 * wall["recorded_ns"], rel=0.2)
    assert daemon.json("report", "-v", "waits", *scope)["runqueue_ns"] > 1.5 * wall["recorded_ns"]


def test_waits_are_cut_exactly_at_marks_and_pauses(daemon, start_parked):
    child, other = start_parked(4), start_parked(4)
    for each in child, other:
        wait_until(lambda: len(stacks(daemon, "--pid", each.pid)) == 2, "its waits")
    steps = [["pause"], ["resume"], ["mark", "one"], ["pause", "--pid", child.pid], ["mark", "paused"]]
    for step in [["mark", "all"], *steps, ["mark", "still"], ["resume", "--pid", child.pid], ["mark", "end"]]:
        daemon.ctl(*step)
        time.sleep(0.1)  # the time that is measured
    daemon.ctl("mark", "after")

    def threads(pid, phase):
        totals = daemon.json("report", "--since", "all", "-e", "waits", "--pid", pid, "--phase", phase)
        return round(totals["total"] / totals["recorded_ns"], 3)

    assert [threads(child.pid, phase) for phase in ("all", "paused", "end")] == [5, 0, 5]
    assert [threads(other.pid, phase) for phase in ("all", "paused", "end")] == [5, 5, 5]


@pytest.mark.parametrize("events", ["cpu", "cpu,waits"])
def test_a_lead_up_has_waits(daemon, start_parked, events):
    child = start_parked(4)
    await_stack(daemon, child.pid, "parked")
    daemon.ctl("mark", "begin")
    time.sleep(0.3)  # the time that is measured
    session = daemon.attach(child.pid, "--since", "begin", "-e", events)
    time.sleep(1.5)
    source = daemon.detach(session)
    done = daemon.ctl("report", source, "-e", "waits", "--focus", "^parked$", "--json")
    totals = json.loads(done.stdout)
    assert totals["total"] == pytest.approx(4 * totals["recorded_ns"], rel=0.05)
    assert ("waits were not recorded" in done.stderr) == (events == "cpu") == (totals["recorded_ns"] < 1.5e9)


def test_history_of_the_first_release_is_left_out_of_waits_and_says_so(start_daemon, start_parked):
    daemon, child, old = start_daemon(), start_parked(4), ROOT / "tests/formats/v1-history.profd"
    daemon.stop()
    folder, start = daemon.state / "history/segments", time.time_ns() - 60 * 10**9
    for path in folder.iterdir():
        path.unlink()
    shutil.copy(old, folder / f"00000001-{start}-00000000-0.profd")
    daemon.start()
    await_stack(daemon, child.pid, "parked")
    daemon.ctl("mark", "end")
    scope = ["--since", "5m", "--until", "end"]
    done = daemon.ctl("report", *scope, "-e", "waits", "--json")
    old_ns = summary(old)["recorded_ns"]
    assert "waits were not recorded for" in done.stderr
    assert (
        json.loads(done.stdout)["recorded_ns"] < daemon.json("report", *scope)["recorded_ns"] - 0.99 * old_ns
    )
    assert any(row["function"] == "parse" for row in past(daemon, "functions", *scope))
    one_line_error(daemon.ctl("report", "--until", "30s", "-v", "waits", status=None), "history has no waits")


def test_a_reload_turns_waits_off_and_on_and_changes_their_scope(
    make_cgroup, start_daemon, start_parked, scratch
):
    inside, outside, cgroup = start_parked(1), start_parked(1), make_cgroup("watched")
    join_cgroup(cgroup, inside)
    (scratch / "conf").write_text("history-waits = no\n")
    daemon = start_daemon("--config", scratch / "conf")
    assert "has no waits" in daemon.ctl("report", "--since", "1m", "-e", "wall", status=None).stderr

    def configure(text, mark):
        (scratch / "conf").write_text(text)
        reload(daemon)
        daemon.ctl("mark", mark)

    configure(f"cgroup = {cgroup}\n", "scoped")
    await_stack(daemon, inside.pid, "parked")
    assert not stacks(daemon, "--pid", outside.pid)
    join_cgroup(cgroup, outside)
    await_stack(daemon, outside.pid, "parked")
    configure(f"cgroup = {make_cgroup('empty')}\n", "elsewhere")
    assert waited(daemon, "--since", "elsewhere") == 0
    configure("history-waits = no\n", "off")
    assert "not recorded" in daemon.ctl("report", "--since", "off", "-v", "waits").stderr


def test_time_in_which_the_daemon_was_stopped_has_no_waits(daemon, start_parked):
    await_stack(daemon, start_parked(1).pid, "parked")
    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(6)  # longer than the daemon trusts its last round
    daemon.process.send_signal(signal.SIGCONT)
    assert "waits were not recorded" in daemon.ctl("report", "--since", "1m", "-v", "waits").stderr


def test_a_stack_that_cannot_be_read_is_counted_and_holds_up_nothing(
    daemon, spawn, build, start_parked, scratch
):
    (scratch / "mount").mkdir()
    server = spawn(build("stalling_fs.c"), scratch / "mount", build("unreadable.c"))
    assert server.read_line() == "mounted"
    try:
        stuck = spawn(build("unreadable.c"), scratch / "mount/stack")
        stuck.read_line()
        server.ask(stuck.pid)
        stuck.send("")
        await_stack(daemon, stuck.pid, "[truncated]", "await_on")
        assert daemon.json("report", "--since", "1m", "-e", "waits", "--pid", stuck.pid)[
            "truncated_not_copied"
        ]
        await_stack(daemon, start_parked(1).pid, "parked")
    finally:
        server.finish()
        run("umount", "-l", scratch / "mount", status=None)
