"""Who is in a session, and under which names."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import PROFCTL, folded, one_line_error, run, summary, view, wait_until
from profiles import about, by_key, calls, samples_in, the_stack_of

CONTAINER = "0123456789abcdef" * 4


def pids(profile, *args):
    return set(by_key(profile, "processes", "pid", *args))


def move(pid, cgroup):
    (cgroup / "cgroup.procs").write_text(str(pid))


def wait_for_end(daemon, session):
    def ended():
        return not any(row["id"] == session and row["live"] for row in daemon.json("list")["rows"])

    wait_until(ended, "the session to end")


def test_descendants_from_before_and_after_are_in_and_a_stranger_is_not(daemon, start_workload):
    server, stranger = start_workload(), start_workload()
    old, grandchild = int(server.ask("new-process")), int(server.ask("tell 0 new-process"))
    asleep = int(server.ask("new-process"))
    session = daemon.json("attach", server.pid)
    new = int(server.ask("new-process"))
    for command in ("tell 0 alpha 100", "tell 0 tell 1 alpha 100", "tell 2 beta 150"):
        server.ask(command)
    stranger.ask("omega 100")
    profile = daemon.detach(session["id"])
    assert session["processes"] == 4
    assert pids(profile) == {server.pid, old, grandchild, asleep, new}
    assert samples_in(profile, "alpha", "--pid", old) in about(100)
    assert samples_in(profile, "alpha", "--pid", grandchild) in about(100)
    assert samples_in(profile, "beta", "--pid", new) in about(150)
    assert samples_in(profile, "omega") == 0


def test_no_children_keeps_new_threads_but_no_process(daemon, start_workload):
    child = start_workload()
    child.ask("new-process")
    session = daemon.attach(child.pid, "--no-children")
    for command in ("tell 0 getppid 1", "processes 3 getppid 10", "threads 3 getppid 100"):
        child.ask(command)
    profile = daemon.detach(session)
    assert pids(profile) == {child.pid} and calls(profile)["getppid"] == 300


def test_a_name_matches_every_process_that_has_it(daemon, start_workload, workload, scratch):
    program = shutil.copy(workload, scratch / "a-name-longer-than-the-kernel-keeps")
    first, second, _ = start_workload(program), start_workload(program), start_workload()
    assert pids(daemon.detach(daemon.attach(program.name))) == {first.pid, second.pid}


def test_sessions_run_at_once_with_their_own_targets_and_rates(daemon, start_workload):
    first, second = start_workload(), start_workload()
    fast, slow = daemon.attach(first.pid, "-F", 2000), daemon.attach(first.pid, second.pid, "-F", 300)
    first.ask("alpha 600")
    second.ask("beta 600")
    fast, slow = daemon.detach(fast), daemon.detach(slow)
    assert samples_in(fast, "alpha") in about(1200) and samples_in(fast, "beta") == 0
    assert samples_in(slow, "alpha") in about(180) and samples_in(slow, "beta") in about(180)
    assert next(row for row in daemon.json("top")["rows"] if row["pid"] == first.pid)["samples"] in about(29)


def test_the_64th_session_is_refused_and_numbers_are_used_again_cleanly(daemon, start_workload):
    first, second = start_workload(), start_workload()
    sessions = [daemon.attach(first.pid, "-F", 99) for _ in range(63)]
    one_line_error(daemon.ctl("attach", second.pid, status=1), "63", "detach")
    first.ask("getppid 50")
    assert calls(daemon.detach(sessions[40]))["getppid"] == 50
    again = daemon.attach(second.pid)
    first.ask("getppid 50")
    assert pids(daemon.detach(again)) == {second.pid}
    assert calls(daemon.detach(sessions[62]))["getppid"] == 100


def test_a_session_ends_with_its_last_target_and_is_kept(daemon, start_workload):
    child = start_workload()
    orphan = int(child.ask("new-process"))
    session = daemon.attach(child.pid)
    child.ask("alpha 100")
    os.kill(orphan, signal.SIGSTOP)
    child.finish()
    assert daemon.json("list")["rows"][0]["live"]
    os.kill(orphan, signal.SIGKILL)
    wait_for_end(daemon, session)
    profile = daemon.detach(session)
    assert summary(profile)["ending"] == "targets_exited" and samples_in(profile, "alpha") in about(100)


def test_a_zombie_ends_its_session_and_cannot_be_attached_to(daemon, start_workload):
    child = start_workload()
    session = daemon.attach(child.pid)
    os.kill(child.pid, signal.SIGKILL)
    wait_for_end(daemon, session)
    one_line_error(daemon.ctl("attach", child.pid, status=1), child.pid, "exited")
    assert len(daemon.json("list")["rows"]) == 1


def test_max_time_ends_a_session(daemon, start_workload):
    session = daemon.attach(start_workload().pid, "--max-time", "200ms")
    wait_for_end(daemon, session)
    totals = summary(daemon.detach(session))
    assert totals["ending"] == "max_time" and totals["duration_ns"] >= 200e6


def test_a_reused_pid_is_another_process(daemon, start_workload):
    first, keeper = start_workload(), start_workload()
    attached, everything = daemon.attach(first.pid, keeper.pid), daemon.attach("--all")
    first.ask("getppid 10")
    daemon.ctl("pause", "--pid", first.pid)
    first.finish()
    # This counter belongs to the test's own PID namespace.
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(first.pid - 1))
    second = start_workload()
    assert second.pid == first.pid
    second.ask("getppid 5000")
    assert calls(daemon.detach(attached))["getppid"] == 10
    rows = view(daemon.detach(everything), "processes", "--pid", first.pid)
    assert sorted(row["syscalls"] > 5000 for row in rows) == [False, True]


@pytest.mark.parametrize("first", ["ready", "hand-over"], ids=["by the leader", "by another thread"])
def test_samples_split_at_an_exec(daemon, start_workload, build, first):
    child, program = start_workload(), build("plugin.c", "-DNAME=afterwards", name="next")
    session = daemon.attach(child.pid)
    child.ask(first)
    child.ask("alpha 150")
    child.send(f"exec {program}")
    wait_until(lambda: Path(f"/proc/{child.pid}/comm").read_text() == "next\n", "the exec")
    child.ask("150")
    profile = daemon.detach(session)
    assert samples_in(profile, "alpha", "--comm", "workload") in about(150)
    assert samples_in(profile, "afterwards", "--comm", "next") in about(150)
    assert {(frames[0], frames[-1]) for frames, _ in folded(profile)}.isdisjoint(
        {("next", "alpha"), ("workload", "afterwards")}
    )
    assert [(row["pid"], row["comm"], row["exe"]) for row in view(profile, "processes")] == [
        (child.pid, "next", str(program))
    ]


@pytest.mark.parametrize("attach_first", [True, False])
def test_a_process_lives_as_long_as_any_of_its_threads(daemon, start_workload, attach_first):
    child = start_workload()
    session = daemon.attach(child.pid) if attach_first else None
    child.ask("hand-over")
    wait_until(lambda: ") Z " in Path(f"/proc/{child.pid}/stat").read_text(), "the first thread to end")
    session = session or daemon.attach(child.pid)
    child.ask("alpha 150")
    profile = daemon.detach(session)
    assert "run_stdin" in the_stack_of(profile, "alpha") and summary(profile)["ending"] == "detached"
    assert [row["comm"] for row in view(profile, "processes")] == ["workload"]


def test_no_thread_is_missed_when_they_come_and_go_during_the_attach(daemon, spawn):
    # Each thread starts its heir and ends, so one that is missed breaks the chain for good.
    script = """
import _thread, os, sys, time
stop = []
def relay():
    if not stop:
        return _thread.start_new_thread(relay, ())
    for _ in range(1234):
        os.getppid()
    print(flush=True)
for _ in range(4):
    relay()
print(flush=True); input(); stop.append(1); input()
"""
    child = spawn("/usr/bin/python3", "-c", script)
    child.read_line()
    sessions = [daemon.attach(child.pid, "-F", 99) for _ in range(8)]
    child.send("")
    for _ in range(4):
        child.read_line()
    assert [calls(daemon.detach(session))["getppid"] for session in sessions] == [4 * 1234] * 8


def test_a_deeper_pid_namespace_is_profiled_under_our_ids(daemon, start_workload, workload):
    outer = start_workload(workload, "unshare", "--pid", "--fork", "--kill-child")
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    assert outer.ask("ready") == "1"
    session = daemon.attach(pid)
    outer.ask("alpha 100")
    profile = daemon.detach(session)
    assert pids(profile) == {pid} and "main" in the_stack_of(profile, "alpha")


def test_run_works_from_inside_a_deeper_pid_namespace(daemon, workload, scratch):
    inside = ["unshare", "--pid", "--fork", "--mount-proc", PROFCTL, "--socket", daemon.socket]
    run(*inside, "run", "-o", scratch / "inner.profd", "--", workload, "getppid 42")
    assert calls(scratch / "inner.profd")["getppid"] == 42


def test_a_daemon_sees_nothing_outside_its_pid_namespace(spawn, start_workload, scratch):
    outsider, socket = start_workload(), scratch / "sock"
    flags = ["--config", "/dev/null", "--socket", socket, "--state-dir", scratch]
    spawn("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", PROFCTL.with_name("profd"), *flags)
    wait_until(
        lambda: run(PROFCTL, "--socket", socket, "attach", "--all", status=None).returncode == 0, "profd"
    )
    outsider.ask("alpha 200")
    outsider.ask("processes 5 getppid 1")
    run(PROFCTL, "--socket", socket, "detach", "-o", scratch / "inner.profd")
    rows = view(scratch / "inner.profd", "processes")
    assert all(row["comm"].startswith("profd") for row in rows) and 1 in pids(scratch / "inner.profd")


def test_always_on_can_be_limited_to_cgroups(make_cgroup, start_daemon, start_workload):
    first, second = make_cgroup("first"), make_cgroup("second")
    early, late, outsider = start_workload(), start_workload(), start_workload()
    move(early.pid, make_cgroup("first/below"))
    daemon = start_daemon("--cgroup", first, "--cgroup", second)
    late.ask("getppid 50000")
    move(late.pid, second)
    for child in (early, late, outsider):
        child.ask("getppid 1000")
    born = int(early.ask("new-process"))
    rows = {row["pid"]: row for row in daemon.json("top")["rows"]}
    assert set(rows) == {early.pid, late.pid, born} and 1000 <= rows[late.pid]["syscalls"] < 1010

    session = daemon.attach(outsider.pid)
    outsider.ask("alpha 100")
    assert "main" in the_stack_of(daemon.detach(session), "alpha")
    assert outsider.pid not in {row["pid"] for row in daemon.json("top")["rows"]}


def test_a_cgroup_session_follows_who_is_in_it(make_cgroup, daemon, start_workload):
    cgroup, elsewhere, child = make_cgroup("watched"), make_cgroup("elsewhere"), start_workload()
    session = daemon.attach("--cgroup", cgroup)
    for place, function, count in ((elsewhere, "omega", 1), (cgroup, "alpha", 10), (elsewhere, "omega", 100)):
        move(child.pid, place)
        child.ask(f"getppid {count}")
        child.ask(f"{function} 100")
    profile = daemon.detach(session)
    assert calls(profile)["getppid"] == 10
    assert samples_in(profile, "alpha") in about(100) and samples_in(profile, "omega") == 0


def test_a_process_carries_its_cgroup_unit_and_container(make_cgroup, daemon, start_workload):
    unit = f"profd-test-{os.urandom(4).hex()}"
    service, boxed = start_workload(), start_workload()
    move(service.pid, make_cgroup(f"system.slice/{unit}.service/workers"))
    move(boxed.pid, make_cgroup(f"system.slice/docker-{CONTAINER}.scope"))
    everything, of_unit = daemon.attach("--all"), daemon.attach("--unit", unit)
    rows = by_key(daemon.detach(everything), "processes", "pid")
    assert rows[service.pid]["unit"] == f"{unit}.service" and not rows[service.pid]["container"]
    assert rows[service.pid]["cgroup"].endswith(f"/system.slice/{unit}.service/workers")
    assert rows[boxed.pid]["container"] == CONTAINER
    service.finish()
    wait_for_end(daemon, of_unit)
    assert pids(daemon.detach(of_unit)) == {service.pid}
    one_line_error(daemon.ctl("attach", "--unit", unit + "x", status=1), unit + "x.service", "systemctl")
    one_line_error(daemon.ctl("attach", "--cgroup", "/tmp", status=None), "/tmp", "cgroup v2")


def test_command_lines_and_titles_are_kept_only_when_asked_for(daemon, spawn, workload, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    child = spawn(workload)
    child.ask("ready")
    long_title = "server: " + "x" * len(str(workload))
    titled, plain = daemon.attach(child.pid, "--cmdline"), daemon.attach(child.pid)
    child.ask("shell /bin/true one two")
    for title, command in (
        ("server: idle", "alpha 100"),
        (long_title, "beta 200"),
        ("server: idle", "alpha 50"),
    ):
        child.ask(f"title {title}")
        child.ask(command)
    titled, plain = daemon.detach(titled), daemon.detach(plain)
    rows = by_key(titled, "processes", "cmdline", "--group-by", "cmdline")
    assert {str(workload), "/bin/true one two", "server: idle", long_title} <= set(rows)
    assert not any("hunter2" in title for title in rows)
    assert rows["server: idle"]["samples"] in about(150) and rows[long_title]["samples"] in about(200)
    assert samples_in(titled, "beta", "--cmdline", "idle") == 0
    assert not any(row["cmdline"] for row in view(plain, "processes"))
