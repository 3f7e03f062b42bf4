"""Looking back: --since and --until, lead-ups and triggers."""

import json
import os
import shutil
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import pytest
from fleet import call, connect_locally, join_cgroup, past, past_calls, past_ms, reload, send
from harness import PROFD, Child, Daemon, one_line_error, profctl, run, summary, view, wait_until
from profiles import about, calls, samples_in

CONTAINER = "ab12" * 16


@pytest.fixture(scope="module")
def night(workload):
    """A daemon whose history holds a process that has gone, and a pause, a restart and a repeated mark."""
    folder = Path(tempfile.mkdtemp(prefix="profd-test-"))
    daemon, child = Daemon(folder, "--frequency", 999), Child(workload)
    for step in ["alpha 300", "getppid 111", "#deploy", "beta 300", "getppid 222", "#quiet"]:
        daemon.ctl("mark", step[1:]) if step[0] == "#" else child.ask(step)
    daemon.ctl("pause")
    child.ask("getppid 5000")
    daemon.ctl("resume")
    daemon.stop()
    child.ask("getppid 7000")
    daemon.start()
    for step in ["#round", "getppid 1", "#done", "#round", "getppid 20", "omega 200", "#done"]:
        daemon.ctl("mark", step[1:]) if step[0] == "#" else child.ask(step)
    child.kill()
    marks = {row["text"]: row for row in past(daemon, "marks", "--since", "1h")}
    yield SimpleNamespace(daemon=daemon, pid=child.pid, marks=marks, folder=folder)
    daemon.stop()
    shutil.rmtree(folder)


def test_history_tells_of_a_process_that_has_gone_across_a_restart(night):
    only = ["--since", "10m", "--pid", night.pid]
    assert past_calls(night.daemon, *only) == 111 + 222 + 1 + 20
    for function, ms in {"alpha": 300, "beta": 300, "omega": 200}.items():
        assert past_ms(night.daemon, function, *only) in about(ms)
    (row,) = past(night.daemon, "processes", *only)
    assert row["comm"] == "workload" and row["cpu_ns"] // 10**6 in about(800)


def test_a_pause_and_the_time_that_profd_was_down_are_not_recorded_time(night):
    totals = night.daemon.json("report", "--since", "quiet", "--until", "round")
    assert "by root" in totals["paused"] and "by a gap in recording" in totals["paused"]
    assert totals["recorded_ns"] < totals["duration_ns"] - 10**7


@pytest.mark.parametrize(
    "bounds, expected",
    [
        (["--until", "deploy"], 111),
        (["--since", "deploy", "--until", "quiet"], 222),
        (["--since", " DEPLOY "], 243),
        (["--since", "deploy-1h", "--until", "mark:deploy"], 111),
        (["--since", "round"], 20),
        (["--since", "round", "--until", "done"], 20),
        (["--since", "deploy", "--until", "done"], 223),
        (["--since", "yesterday", "--until", "now"], 354),
        (["--since", "1 hour ago", "--phase", "round"], 21),
    ],
)
def test_bounds_at_marks_are_exact(night, bounds, expected):
    assert past_calls(night.daemon, "--pid", night.pid, *bounds) == expected


def test_a_time_of_day_is_the_callers_own(night):
    deploy = datetime.fromisoformat(night.marks["deploy"]["time"]) + timedelta(milliseconds=1)
    # Wherever it is about noon, no midnight falls between the mark and now.
    hours = 12 - deploy.hour
    local = deploy.astimezone(timezone(timedelta(hours=hours)))
    environment = {**os.environ, "TZ": f"XXX{-hours:+}"}
    for until in [
        local.strftime("%H:%M:%S.%f"),
        local.strftime("%F %T.%f"),
        local.isoformat(),
        f"@{deploy.timestamp()}",
    ]:
        done = night.daemon.ctl(
            "report", "--until", until, "--pid", night.pid, "-v", "syscalls", "--json", env=environment
        )
        assert {row["syscall"]: row["count"] for row in json.loads(done.stdout)["rows"]}["getppid"] == 111


def test_a_saved_stretch_is_a_file_like_any_other_and_takes_bounds_too(night, scratch):
    whole, part = scratch / "whole.profd", scratch / "part.profd"
    night.daemon.ctl("save", "--since", "1h", "--comm", "workload", "-o", whole)
    assert {row["comm"] for row in view(whole, "processes")} == {"workload"}
    assert not profctl("report", whole).stderr and calls(whole)["getppid"] == 354
    assert calls(whole, "--since", "deploy", "--until", "quiet")["getppid"] == 222
    profctl("save", whole, "--until", "deploy", "-o", part)
    assert calls(part)["getppid"] == 111 and not samples_in(part, "beta")
    assert samples_in(part, "alpha") == samples_in(whole, "alpha") > 0
    one_line_error(profctl("report", part, "--until", "yesterday", status=2), "the recording runs from")
    assert ";beta" in night.daemon.ctl("export", "--since", "deploy", "-f", "folded").stdout


def test_two_stretches_are_compared(night, scratch):
    def changes(*args):
        rows = night.daemon.json("diff", "--comm", "workload", "--column", "inclusive", *args)["rows"]
        return {row["name"]: row["delta"] for row in rows if row["significant"]}

    night.daemon.ctl("save", "--since", "1h", "-o", scratch / "a.profd")
    for args in (
        ["--around", "deploy"],
        [scratch / "a.profd", "--around", "deploy", "--window", "10m"],
        ["--before-until", "deploy", "--after-until", "quiet"],
    ):
        found = changes(*args)
        assert found["alpha"] < 0 < found["beta"]
    assert (
        "per second"
        in night.daemon.ctl("diff", "--before-until", "deploy", "--after-since", "done-1ms").stdout
    )
    one_line_error(night.daemon.ctl("diff", "--window", "1h", status=2), "--around")


def test_the_api_serves_views_and_files_of_history(night, scratch):
    rows = call(night.daemon, "GET", f"/v1/history/views/syscalls?since=deploy&until=quiet&pid={night.pid}")[
        "rows"
    ]
    assert [row["count"] for row in rows if row["syscall"] == "getppid"] == [222]
    reply = send(connect_locally(night.daemon), "GET", "/v1/history/file?since=&until=deploy&comm=workload")
    (scratch / "a.profd").write_bytes(reply.data)
    assert calls(scratch / "a.profd")["getppid"] == 111
    advice = call(night.daemon, "GET", "/v1/history/views/advice?since=deploy&until=quiet")["rows"]
    assert advice and all(
        "--since deploy" in row["command"] or " attach " in row["command"] for row in advice
    )
    assert "since" in call(night.daemon, "GET", "/v1/history/file?sinse=1h", status=400)["error"]
    call(night.daemon, "GET", "/v1/history/views/summary?until=2001-01-01", status=404)


@pytest.mark.parametrize(
    "bounds, status, words",
    [
        (["--since", "deplyo"], 2, ["neither a time nor a mark", "'deploy'"]),
        (["--since", "2026-02-30"], 2, ["neither a time nor a mark"]),
        (["--since", "1m", "--until", "2m"], 2, ["swap"]),
        (["--since", "tomorrow"], 1, ["history runs from"]),
    ],
)
def test_bad_bounds_get_the_cure(night, bounds, status, words):
    one_line_error(night.daemon.ctl("report", *bounds, status=status), *words)


def test_only_root_can_reach_the_files(night, as_nobody, scratch):
    night.folder.chmod(0o755)
    segment = next((night.daemon.state / "history").rglob("*.profd"))
    one_line_error(as_nobody("report", segment, status=1), "Permission denied")
    assert not profctl("report", min(segment.parent.glob("*.profd"))).stderr


def test_units_and_containers_are_told_apart_even_without_samples(make_cgroup, start_daemon, start_workload):
    daemon, web, boxed = start_daemon("--frequency", 0), start_workload(), start_workload()
    join_cgroup(make_cgroup("web.service"), web)
    join_cgroup(make_cgroup(f"docker-{CONTAINER}.scope"), boxed)
    daemon.ctl("mark", "moved")
    web.ask("getppid 5")
    boxed.ask("getppid 70")
    assert past_calls(daemon, "--since", "moved", "--unit", "web") == 5
    assert past_calls(daemon, "--since", "moved", "--container", CONTAINER[:12]) == 70
    session = daemon.attach(
        "--cgroup", Path(f"/proc/{web.pid}/cgroup").read_text().split("0::")[1].strip(), "--since", "moved"
    )
    assert calls(daemon.detach(session))["getppid"] == 5


def test_a_session_begins_with_its_targets_history_at_the_right_weight(
    start_daemon, start_workload, workload
):
    daemon, child, stranger = start_daemon("--frequency", 199), start_workload(), start_workload()
    child.ask("getppid 9000")
    daemon.ctl("mark", "from here")
    for command in ["alpha 2000", "getppid 300", f"shell {workload} 'getppid 20' >/dev/null"]:
        child.ask(command)
    stranger.ask("getppid 70000")
    session = daemon.json("attach", child.pid, "--since", "from here")
    assert session["lead_up_ns"] > 2 * 10**9
    child.ask("beta 2000")
    child.ask("getppid 1")
    assert past_ms(daemon, "alpha", session["id"]) in about(2000)
    daemon.ctl("detach", session["id"])
    daemon.stop()
    shutil.rmtree(daemon.state / "history")
    daemon.start()

    profile = daemon.detach(session["id"])
    assert samples_in(profile, "alpha") in about(2000) and samples_in(profile, "beta") in about(2000)
    kept = {row["function"]: row["inclusive_samples"] for row in view(profile, "functions")}
    assert kept["beta"] > 3 * kept["alpha"]
    assert calls(profile, "--comm", "workload", "--to", "attach")["getppid"] == 320
    assert calls(profile, "--phase", "attach")["getppid"] == 1
    assert [row["text"] for row in view(profile, "marks")] == ["start", "from here", "attach"]
    assert summary(profile)["id"] == session["id"] and summary(profile)["duration_ns"] > 4 * 10**9


def test_a_lead_up_that_cannot_be_had_is_told(start_daemon, start_workload, make_cgroup):
    daemon, child = start_daemon("--cgroup", make_cgroup("elsewhere")), start_workload()
    one_line_error(daemon.ctl("attach", child.pid, "--since", "soon", status=2), "neither a time")
    assert "no history" in daemon.ctl("attach", child.pid, "--since", "5m").stderr
    assert "history holds nothing" in daemon.ctl("detach").stderr
    one_line_error(profctl("attach", child.pid, "--since", "5m", "-d", 1, status=1), "private daemon")


def test_triggers_start_sessions_with_their_lead_up_and_then_cool_down(start_daemon, start_workload, scratch):
    config = scratch / "profd.conf"
    config.write_bytes(
        b"\xef\xbb\xbffrequency = 199\r\n"
        b"[Trigger hot]\r\ncomm = spinner\r\nCPU = 5 %\r\nduration = 1s\r\n"
        b"[trigger chatty]\r\ncomm = call*\r\nsyscalls = 2000/s\r\nduration = 1\r\n"
        b"cool_down = 0\r\nevents = cpu, syscalls\r\n"
        b"[trigger hungry]\r\ncomm = glutton, eater\r\nfaults = 500\r\nlead-up = 0\r\nduration = 1s\r\n"
        b"[trigger slow]\r\ncpu = 5\r\nfor = 1h\r\n"
        b"[trigger calm]\r\ncomm = spinner\r\nfaults = 100000\r\n"
    )
    daemon = start_daemon("--config", config)
    work = {"spinner": "alpha 100", "caller": "getppid 20000", "eater": "touch 2000"}
    children = {name: start_workload() for name in work}
    for name, child in children.items():
        child.ask(f"rename {name}")

    def names():
        for name, child in children.items():
            child.ask(work[name])
        return [row["name"] for row in daemon.json("list")["rows"] if not row["live"]]

    wait_until(lambda: {"hot", "hungry"} <= set(names()), "the triggers to fire")
    wait_until(lambda: names().count("chatty") >= 2, "a trigger without a cool-down to fire again")
    rows = {row["name"]: row for row in daemon.json("list")["rows"]}
    assert sorted(name for name in names() if name != "chatty") == ["hot", "hungry"]
    assert rows["hot"]["owner"] == "trigger hot" and str(children["spinner"].pid) in rows["hot"]["targets"]
    assert past_ms(daemon, "alpha", "hot", "--to", "attach") and past_ms(
        daemon, "alpha", "hot", "--phase", "attach"
    )
    assert not rows["hungry"]["lead_up_ns"] and "faults a second" in daemon.ctl("report", "hungry").stderr
    assert f"trigger hot: attach {rows['hot']['id']}, because spinner" in daemon.log.read_text()

    # A reload keeps the cool-down.
    reload(daemon)
    fired = names().count("chatty")
    wait_until(lambda: names().count("chatty") >= fired + 2, "two more rounds")
    assert names().count("hot") == 1


@pytest.mark.parametrize(
    "text, words",
    [
        ("[trigger a]\ncomm = x\n", ["never fire", "cpu = 80%"]),
        ("[trigger a]\ncpu = lots\n", ["line 2", "percentage"]),
        ("[trigger a]\nlisten = x\n", ["line 2", "cool-down", "[profd]"]),
        ("[trigger]\ncpu = 1\n", ["name"]),
        ("[trigger 42]\ncpu = 1\n", ["cannot name a session"]),
        ("[trigger a]\ncpu = 1\nevents = colours\n", ["[trigger a]", "colours"]),
        ("history-size = 1\n", ["16K"]),
    ],
)
def test_bad_triggers_and_limits_are_refused(scratch, text, words):
    (scratch / "conf").write_text(text)
    places = ["--socket", scratch / "sock", "--state-dir", scratch / "state"]
    one_line_error(run(PROFD, "--config", scratch / "conf", *places, status=2), *words)


def test_a_cut_or_merged_recording_keeps_its_other_events_and_traced_calls(record, workload, scratch):
    flags = ["-e", "cpu,syscalls:1", "--trace", "alpha"]
    first, second = (record(workload, "alpha 20", f"getppid {count}", flags=flags) for count in (5, 70))
    profctl("merge", first, second, "-o", scratch / "both.profd")
    profctl("save", scratch / "both.profd", "--since", "1h", "-o", scratch / "cut.profd")
    for measure in (
        lambda path: view(path, "calls")[0]["calls"],
        lambda path: summary(path, "-e", "syscalls")["total"],
    ):
        assert measure(scratch / "cut.profd") == measure(first) + measure(second) > 0


def test_a_saved_time_range_gets_missing_lines_from_symbolize(start_daemon, start_workload, build, scratch):
    run("objcopy", "--strip-debug", build("workload.c", "-g"), scratch / "workload")
    daemon, child = start_daemon("--frequency", 499), start_workload(scratch / "workload")
    child.ask("alpha 100")
    daemon.ctl("save", "--since", "1m", "--pid", child.pid, "-o", scratch / "a.profd")
    assert not view(scratch / "a.profd", "lines")[0]["line"]
    profctl("symbolize", scratch / "a.profd", "--symbol-path", build("workload.c", "-g").parent)
    hottest = view(scratch / "a.profd", "lines")[0]
    assert hottest["line"] and Path(hottest["file"]).name in ("workload.c", "spin.h")
