"""Without root: what two members of profd-users can do, and what they can see of each other."""

import contextlib
import itertools
import json
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from browser import Opened
from fleet import connect_locally, send
from guest.methods import METHODS, PROGRAMS
from harness import ROOT, Daemon, folded, one_line_error, parse_folded, run, summary, view, wait_until
from profiles import by_key, samples_in, the_stack_of
from requesting import Client
from tracing import counts, warnings
from users import GROUP, User, group_of_users, plain_bytes

UIDS = itertools.count(40001)
SECRETS = re.compile(rb"secret|omega|do_syscall_64|entry_SYSCALL")


@pytest.fixture(scope="module")
def tools():
    with tempfile.TemporaryDirectory(prefix="profd-test-") as name, group_of_users(Path(name)):
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def host(tools):
    (tools / "daemon").mkdir()
    started = Daemon(tools / "daemon", "--frequency", 199)
    yield started
    started.stop()


@pytest.fixture
def new_user(tools, request):
    users = []

    def add(daemon=None):
        users.append(User(next(UIDS), daemon or request.getfixturevalue("host"), tools))
        return users[-1]

    yield add
    for user in users:
        user.leave()


@pytest.fixture
def user(new_user):
    return new_user()


def working(user, program):
    child = user.start(program)
    child.ask("ready")
    return child


def test_a_user_attaches_marks_pauses_and_reports(user, workload):
    child = working(user, workload)
    session = user.attach(child.pid, "--name", "mine")
    child.ask("alpha 200")
    user.ctl("mark", "second")
    child.ask("beta 200")
    user.ctl("pause", "--session", "mine")
    child.ask("omega 100")
    user.ctl("resume", "--session", "mine")
    assert "beta" in user.ctl("report", "mine", "--phase", "second").stdout
    assert [row["pid"] for row in user.json("top")["rows"] if row["comm"] == "workload"] == [child.pid]
    profile = user.detach(session)
    assert the_stack_of(profile, "alpha", "--phase", "start")[0] == "_start"
    assert samples_in(profile, "omega") == 0
    user.ctl("doctor")
    with Opened(program=user.profctl, **user.identity) as page:
        listed = json.loads(page.ask_server("GET", "/v1/sessions", page.sign_in()).data)
    assert [row["id"] for row in listed["rows"]] == [session]


@pytest.mark.parametrize("method", METHODS[1:])
def test_each_method(user, build, method):
    def record(command, flags=""):
        command = command.replace("600000", "6000000")  # this CPU is not emulated
        for name in PROGRAMS:
            if f"/opt/{Path(name).stem}" in command:
                command = command.replace("/opt", str(build(name).parent))
        user.ctl("run", *flags.split(), "-o", "run.profd", "--", *shlex.split(command))
        return user.home / "run.profd"

    method(record)


def test_faults_system_calls_and_counters(user, workload):
    flags = "-e faults:10,syscalls:10,cs --count page-faults -o run.profd".split()
    user.ctl("run", *flags, "--", workload, "touch 2000", "getppid 2000", "threads 300 ready")
    profile = user.home / "run.profd"
    events = ("faults", "syscalls:getppid", "context-switches")
    faults, calls, switches = (sum(value for _, value in folded(profile, "-e", event)) for event in events)
    assert 1900 <= faults < 3000 and calls == pytest.approx(2000, rel=0.05) and switches >= 100
    assert by_key(profile, "events", "event")["page-faults"]["total"] >= 2000


def test_a_user_s_requests_are_timed(user, build):
    server = user.start(build("servers.c"), "threads", "tcp")
    port = int(server.read_line())
    session = user.attach(server.pid, "-e", "requests")
    with contextlib.closing(Client(port)) as client:
        for _ in range(20):
            client.call("plain")
    assert len(view(user.detach(session), "requests", "--limit", 0)) == 20


@pytest.fixture(scope="module")
def scene(host, tools, build):
    """Root, the viewer and a neighbour have each recorded and marked. The others' names are secret."""
    viewer, neighbour = (User(next(UIDS), host, tools) for _ in range(2))
    own, other = working(viewer, build("workload.c")), working(neighbour, build("workload.c", name="secret"))
    sessions = [
        user.attach(child.pid, "-e", "cpu,waits") for user, child in ((viewer, own), (neighbour, other))
    ]
    everything = host.attach("--all", "--name", "secret-of-root")
    host.ctl("mark", "secret mark of root")
    neighbour.ctl("mark", "secret mark")
    viewer.ctl("mark", "own mark")
    host.ctl("pause", "--pid", other.pid)
    host.ctl("resume", "--pid", other.pid)
    for command in ("omega 300", "getppid 200000"):
        other.ask(command)
    for command in ("alpha 300", "getppid 1000000"):
        own.ask(command)
    yield SimpleNamespace(**locals(), session=sessions[0], hidden=[sessions[1], everything])
    for session in (*sessions, everything):
        host.ctl("detach", session)
    viewer.leave()
    neighbour.leave()


def routes():
    """All that the manual lists for the daemon, so that a new one must be placed below."""
    table = (ROOT / "docs/reference/api.md").read_text().split("## Routes")[1].split("###")[0]
    return set(re.findall(r"`(GET|POST|DELETE) (/\S+)`", table))


CLOSED = {("GET", "/metrics"), ("GET", "/debug/pprof/profile")}
CONTROLS = {("POST", f"/v1/{name}") for name in ("sessions", "marks", "pause", "resume", "sessions/S/detach")}
CONTROLS |= {("DELETE", "/v1/sessions/S")}


def expand(path, session):
    path = path.replace("/S", f"/{session}")
    if "/diff/" in path:
        sides = ["before=history&before-since=2m&after=history&after-since=1m"]
        sides += [f"before=session:{session}&after=session:{session}"]
        return [f"{path.replace('VIEW', 'flame')}?{pair}" for pair in sides]
    if "VIEW" in path:
        return [path.replace("VIEW", name) for name in ("call-tree", "threads", "marks", "waits", "summary")]
    if path == "/v1/history/file":
        return [f"{path}?since=1h", f"{path}?since=1h&compact=true", f"{path}?since=1h&comm=workload"]
    return [f"{path}?since=20s" if path == "/v1/explain" else path]


def test_no_route_shows_another_s_process_session_mark_or_kernel_frame(scene):
    seen = b""
    for method, route in sorted(routes() - CLOSED - CONTROLS):
        assert method == "GET", f"say what {route} may do for a user"
        for path in expand(route, scene.session):
            reply = scene.viewer.send(method, path)
            assert reply.status == 200, (path, reply.data)
            assert not SECRETS.search(plain_bytes(reply.data)), path
            seen += plain_bytes(reply.data)
    assert b"alpha" in seen and b"own mark" in seen


def test_root_sees_what_the_user_does_not(scene):
    text = scene.host.ctl("export", "--since", "1h", "-f", "folded").stdout
    assert {b"secret", b"omega"} < set(SECRETS.findall(text.encode()))
    assert scene.session in scene.host.ctl("list").stdout


def test_a_user_s_history_has_their_own_stacks(scene):
    text = scene.viewer.ctl("export", "--since", "1h", "-f", "folded").stdout
    stacks = [frames for frames, _ in parse_folded(text)]
    assert any("alpha" in frames for frames in stacks)
    assert {frames[0] for frames in stacks} <= {"workload", "profctl"}


def test_a_lead_up_holds_only_the_user_s_own_history(scene):
    profile = scene.viewer.detach(scene.viewer.attach(scene.own.pid, "--since", "1h"))
    assert samples_in(profile, "alpha") > 0 and not SECRETS.search(plain_bytes(profile.read_bytes()))
    done = scene.viewer.ctl("attach", scene.own.pid, "--since", "secret mark of root", status=None)
    assert done.returncode != 0


def test_another_s_session_does_not_exist(scene):
    for (method, route), name in itertools.product(
        routes(), [*scene.hidden, "secret-of-root", scene.other.pid]
    ):
        if "/S" in route:
            assert scene.viewer.send(method, expand(route, name)[0]).status == 404, (method, route, name)
    for name in scene.hidden:
        for path, more in (("/v1/pause", {}), ("/v1/resume", {}), ("/v1/marks", {"text": "x"})):
            assert scene.viewer.send("POST", path, {"session": name, **more}).status == 404
        assert scene.viewer.send("GET", expand("/v1/diff/views/VIEW", name)[1]).status == 404
    assert scene.session in {row["id"] for row in scene.viewer.json("list")["rows"]}


def test_a_user_controls_nothing_of_others(scene):
    targets = [{"all": True}, {"pids": [scene.other.pid]}, {"pids": [scene.host.pid]}, {"unit": "cron"}]
    targets += [{"cgroup": "/sys/fs/cgroup"}, {"pids": [scene.own.pid, scene.other.pid]}]
    targets += [{"command": True, "pids": [scene.other.pid], "names": ["x"]}]
    refused = [("POST", "/v1/sessions", body) for body in targets]
    for body in ({}, {"pid": scene.other.pid}, {"tid": scene.other.pid}):
        refused += [("POST", "/v1/pause", body), ("POST", "/v1/resume", body)]
    for method, path, body in [*refused, *((*route, None) for route in CLOSED)]:
        reply = scene.viewer.send(method, path, body)
        assert reply.status == (404 if "command" in (body or {}) else 403), (path, body, reply.data)
        assert b"secret" not in reply.data
    one_line_error(scene.viewer.ctl("attach", "secret", status=1), "that you may trace")
    assert scene.host.json("status")["pauses"] == []
    assert "own mark" not in scene.host.ctl("report", "--since", "1h", "-v", "marks").stdout


def test_someone_outside_the_group_is_refused(host, as_nobody):
    one_line_error(as_nobody("--socket", host.socket, "status", status=3), "profd-users")


def test_collection_stops_for_an_undumpable_process(user, workload):
    child = working(user, workload)
    session = user.attach(child.pid)
    for command in ("alpha 200", "dumpable 0", "omega 300"):
        child.ask(command)
    one_line_error(user.ctl("attach", child.pid, status=1), "may trace")
    profile = user.detach(session)
    assert samples_in(profile, "alpha") > 0 and samples_in(profile, "omega") == 0
    assert f"stopped for process {child.pid}" in warnings(profile)
    history = user.ctl("export", "--since", "1h", "-f", "folded").stdout
    assert "alpha" in history and "omega" not in history


@pytest.mark.parametrize("mode", [0o4755, 0o2755, 0o711], ids=["setuid", "setgid", "unreadable"])
def test_collection_stops_at_the_exec_of_a_privileged_program(user, workload, scratch, mode):
    run("mount", "-t", "tmpfs", "-o", "suid,mode=755", "none", scratch)
    try:
        Path(shutil.copy(workload, scratch / "guarded")).chmod(mode)
        command = f"shell {scratch}/guarded 'omega 200' 'processes 1 omega 50'"
        user.ctl("run", "-o", "run.profd", "--trace", "omega", "--", workload, command, "alpha 100")
    finally:
        run("umount", "--lazy", scratch)
    profile = user.home / "run.profd"
    assert samples_in(profile, "alpha") > 0 and samples_in(profile, "omega") == 0
    assert "stopped for process" in warnings(profile)
    assert not counts(profile).get("omega")


def test_events_without_a_stack_stop_at_once_too(user, workload):
    child = working(user, workload)
    session = user.attach(child.pid, "--trace", "libc.so.6:getpid", "-F", 1)
    for command in ("ready", "dumpable 0", *["ready"] * 10):
        child.ask(command)
    assert list(counts(user.detach(session)).values()) == [1]


def test_history_hides_the_parked_threads_of_a_process_that_became_undumpable(host, user, workload):
    def waits(who, *args):
        return who.ctl("export", "-f", "folded", "-e", "waits", "--pid", child.pid, *args, status=None).stdout

    child = user.start(workload)
    for _ in range(70):
        child.ask("new-thread")
    wait_until(lambda: "serve" in waits(user, "--since", "1h", "--thread", "workload"), "its parked threads")
    child.ask("dumpable 0")
    host.ctl("mark", "undumpable")
    wait_until(lambda: "serve" in waits(host, "--since", "undumpable"), "more of their waits")
    child.send("tell 0 nap 600000")
    wait_until(lambda: "usleep" in waits(host, "--since", "1h"), "a new wait")
    assert "usleep" not in waits(user, "--since", "1h")


BUILD_IDS = itertools.count(1)
# Where the program and its debug file are, the modes to set, and whether the user could read that file.
DEBUG_FILES = {
    "open": ("app", "app", {}, True),
    "closed file": ("app", "app", {"app/split.debug": 0o600}, False),
    "closed folder": ("app", "app/.debug", {"app/.debug": 0o700}, False),
    "link into a closed folder": ("app", "vault/inner", {"vault": 0o700}, False),
    "link into an open folder": ("app", "vault/inner", {"vault": 0o711}, True),
    "both in the group's folder": ("app/bin", "app/bin/.debug", {"app": 0o750}, True),
    "closed within the group's": (
        "app/bin",
        "app/bin/.debug",
        {"app": 0o750, "app/bin/.debug": 0o700},
        False,
    ),
}


@pytest.mark.parametrize("case", DEBUG_FILES)
def test_names_come_only_from_a_debug_file_that_the_user_could_read(user, build, scratch, case):
    home, store, modes, is_named = DEBUG_FILES[case]
    program, debug_file = scratch / home / "split", scratch / store / "split.debug"
    for path in (program, debug_file):
        path.parent.mkdir(parents=True, exist_ok=True)
    whole = build("workload.c", "-g", "-Wl,--build-id=0x" + "ab" * 20)
    build_id = next(BUILD_IDS).to_bytes(20, "big")
    program.write_bytes(whole.read_bytes().replace(b"\xab" * 20, build_id))
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("objcopy", "-S", f"--add-gnu-debuglink={debug_file}", program)
    program.chmod(0o755)
    if not store.startswith(home):
        (program.parent / "split.debug").symlink_to(debug_file)
    shutil.chown(scratch / "app", group=GROUP)
    for path, mode in modes.items():
        (scratch / path).chmod(mode)
    assert (run("cat", debug_file, **user.identity, text=False, status=None).returncode == 0) == is_named
    user.ctl("run", "-o", "run.profd", "--", program, "alpha 100")
    assert (b"alpha" in plain_bytes((user.home / "run.profd").read_bytes())) == is_named
    assert ("closed to some who can run" in str(view(user.home / "run.profd", "symbols"))) != is_named


def test_a_user_is_not_told_who_paused_their_process(host, user, workload):
    child = working(user, workload)
    sessions = [who.attach(child.pid) for who in (host, user)]
    for command in ("pause", "resume"):
        host.ctl(command, "--pid", child.pid)
    reports = (summary(who.detach(each), "-v", "marks") for who, each in zip((host, user), sessions))
    assert [report["pauses"][0]["who"] for report in reports] == ["root", "an administrator"]


def test_a_session_that_would_slow_everyone_s_sampling_is_ended(start_daemon, new_user, build):
    daemon = start_daemon("--cpu-budget", "1%", "--frequency", 0)
    user = new_user(daemon)
    child = user.start(build("stacks.c"), "deep", 600000, 3000)
    session = user.attach(child.pid)
    wait_until(lambda: user.json("list")["rows"][0]["state"] != "live", "the session to be ended")
    assert "overloaded profd" in warnings(user.detach(session))
    assert daemon.json("status")["slowdown"] == 1


def test_the_limits_on_rate_probes_and_live_sessions(new_user, workload):
    user, neighbour = new_user(), new_user()
    child = working(user, workload)
    one_line_error(user.ctl("attach", child.pid, "-F", 5000, status=1), "999 Hz")
    one_line_error(user.ctl("attach", child.pid, "-e", "cs:1", status=1), "period")
    user.ctl("attach", child.pid, "--trace", "libc.so.6:*", "--name", "wide")
    assert "narrow the pattern" in warnings(user.detach("wide"))
    sessions = [user.attach(child.pid, "--name", f"n{i}") for i in range(4)]
    one_line_error(user.ctl("attach", child.pid, status=1), "4 live sessions")
    neighbour.detach(neighbour.attach(working(neighbour, workload).pid, "--name", "n0"))
    for session in sessions:
        user.detach(session)


def test_the_limit_on_requests(new_user):
    user, neighbour = new_user(), new_user()
    replies = (user.send("GET", "/v1/sessions") for _ in range(20000))
    assert b"requests a second" in next(reply for reply in replies if reply.status == 429).data
    assert neighbour.send("GET", "/v1/sessions").status == 200


def test_one_user_s_connections_crowd_out_only_their_own(new_user):
    user, neighbour = new_user(), new_user()
    waiting = neighbour.connect()
    crowd = [user.connect() for _ in range(300)]
    assert crowd[-33].sock.recv(1) == b""
    assert send(waiting, "GET", "/v1/sessions").status == 200
    assert [send(connection, "GET", "/v1/sessions").status for connection in crowd[-32:]] == [200] * 32
    for connection in crowd:
        connection.close()


def test_the_limit_on_a_comparison(start_daemon, new_user, workload):
    daemon = start_daemon("--frequency", 0)
    user = new_user(daemon)
    child = working(user, workload)
    sessions = [user.attach(child.pid) for _ in range(2)]
    child.ask("alpha 50")
    for session in sessions:
        user.detach(session)
    path = "/v1/diff/views/flame?before=session:{}&after=session:{}".format(*sessions)
    assert b"alpha" in user.send("GET", path).data
    daemon.stop()
    with open(next(daemon.state.rglob(f"{sessions[0]}.profd")), "r+b") as stored:
        whole = stored.read()
        stored.seek(256 * 2**20)
        stored.write(whole)
    daemon.start()
    assert b"too large for one user" in user.send("GET", path).data


def test_users_together_leave_half_of_the_room_to_root(start_daemon, new_user, workload):
    daemon = start_daemon("--sessions-size", "64K", "--frequency", 0)
    user, neighbour = new_user(daemon), new_user(daemon)
    child = working(user, workload)
    session = user.attach(child.pid)
    for _ in range(70):
        send(
            connect_locally(daemon), "POST", "/v1/marks", {"text": os.urandom(512).hex(), "session": session}
        )
    wait_until(lambda: user.json("list")["rows"][0]["state"] != "live", "the session to be ended")
    assert "half of profd's room" in warnings(user.detach(session))
    one_line_error(
        neighbour.ctl("attach", working(neighbour, workload).pid, status=1), "half of profd's room"
    )
    daemon.attach(child.pid)


def test_the_limit_on_disk_and_ownership_outlast_a_restart(start_daemon, new_user, workload):
    daemon = start_daemon("--user-sessions-size", "16K")
    user, neighbour = new_user(daemon), new_user(daemon)
    child = working(user, workload)
    session = user.attach(child.pid, "-e", "syscalls:100")
    child.send("getppid 4000000000")
    wait_until(lambda: user.json("list")["rows"][0]["state"] != "live", "the session to be ended")
    assert "limit for one user" in warnings(user.detach(session))
    daemon.stop()
    daemon.start()
    assert neighbour.json("list")["rows"] == []
    one_line_error(user.ctl("attach", child.pid, status=1), "profctl rm")
    user.ctl("rm", session)
    user.attach(child.pid)
