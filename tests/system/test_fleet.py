"""Many machines: Prometheus, pprof over HTTP, several hosts at once, tokens, the log and SIGHUP."""

import contextlib
import http.client
import json
import os
import re
import shlex
import signal
import ssl
import subprocess
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import pytest
from fleet import (
    TOKEN,
    call,
    connect_locally,
    connect_remotely,
    free_port,
    join_cgroup,
    make_certificate,
    other_machine,
    past_calls,
    past_ms,
    private_file,
    reload,
    send,
)
from harness import BUILD, PATIENCE, PROFCTL, PROFD, one_line_error, profctl, run, summary, view, wait_until
from pprof import read_pprof
from profiles import about, calls, samples_in
from pyroscope import basic

PROMETHEUS = BUILD / "prometheus" / "usr" / "bin"
READ_TOKEN = "looks-but-does-not-touch"


@pytest.fixture
def listening(start_daemon, scratch):
    """listening(*flags) starts a daemon on a loopback port, with both tokens."""
    token, second = private_file(scratch / "token", TOKEN.encode()), private_file(
        scratch / "read", READ_TOKEN.encode()
    )

    def start(*flags):
        daemon = start_daemon(
            "--listen", "127.0.0.1:0", "--token-file", token, "--read-token-file", second, *flags
        )
        daemon.url = daemon.json("status")["listen"]
        return daemon

    return start


def metrics(daemon):
    text = send(connect_locally(daemon), "GET", "/metrics").data.decode()
    return text, {name: float(value) for name, value in re.findall(r"^(profd_.*) (\S+)$", text, re.M)}


def test_prometheus_scrapes_exact_counts_for_each_unit(
    make_cgroup, listening, start_workload, spawn, scratch
):
    daemon, web, odd = listening(), start_workload(), start_workload()
    join_cgroup(make_cgroup("web.service"), web)
    join_cgroup(make_cgroup('a"b\\x2d\udcff.service'), odd)
    daemon.ctl("mark", "moved")
    series = 'profd_group_syscalls_total{unit="web.service",container=""}'
    before = metrics(daemon)[1][series]
    web.ask("getppid 100000")
    web.finish()
    daemon.ctl("pause")
    text, values = metrics(daemon)
    assert 100000 <= values[series] - before < 100050
    checked = run(PROMETHEUS / "promtool", "check", "metrics", input=text)
    assert not checked.stdout + checked.stderr

    job = {
        "job_name": "profd",
        "scrape_interval": "1s",
        "authorization": {"credentials_file": str(scratch / "read")},
        "static_configs": [{"targets": [daemon.url.removeprefix("http://")]}],
    }
    (scratch / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    port = free_port()
    flags = [f"--config.file={scratch}/prometheus.yml", f"--storage.tsdb.path={scratch}/tsdb"]
    spawn(PROMETHEUS / "prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}", "--log.level=error")

    def ask(query):
        try:
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
            reply = send(connection, "GET", "/api/v1/query?query=" + urllib.parse.quote(query))
        except OSError:
            return []
        return (
            [float(row["value"][1]) for row in json.loads(reply.data)["data"]["result"]]
            if reply.status == 200
            else []
        )

    wait_until(lambda: time.sleep(0.2) or ask("up") == [1], "a scrape")
    assert ask(series) == [values[series]] and ask("profd_paused") == ask("profd_history_writing") == [1]
    assert ask('profd_losses_total{kind="samples"}') == [0]
    assert ask(r'profd_group_processes{unit=~"a\"b.*"}') == [1]


def test_units_beyond_the_limit_share_one_series(make_cgroup, start_daemon, start_workload):
    daemon, child = start_daemon("--count-syscalls", "always"), start_workload()
    for number in range(1010):
        join_cgroup(make_cgroup(f"u{number}.service"), child)
        child.ask("getppid 1")
        send(connect_locally(daemon), "GET", "/v1/status")
    child.ask("getppid 5000")
    values = metrics(daemon)[1]
    assert sum(name.startswith("profd_group_syscalls_total") for name in values) == 1001
    assert values['profd_group_syscalls_total{unit="(other)",container=""}'] >= 5000


def test_go_tool_pprof_fetches_the_next_seconds_and_no_earlier_ones(listening, start_workload, scratch):
    daemon, child = listening("--frequency", 199), start_workload()
    child.ask("alpha 200")
    child.send("beta 600000")
    # The answer does not wait long for names.
    wait_until(lambda: past_ms(daemon, "beta", "--since", "1m") > 100, "its frames to be named")
    url = daemon.url.replace("://", f"://:{READ_TOKEN}@") + "/debug/pprof/profile?seconds=1"
    with ThreadPoolExecutor() as pool:
        # Longer than a remote connection may idle.
        headers = {"Authorization": f"Bearer {READ_TOKEN}"}
        slow = pool.submit(
            send, connect_remotely(daemon), "GET", "/debug/pprof/profile?seconds=11", **headers
        )
        top = run("go", "tool", "pprof", "-top", url, env={**os.environ, "PPROF_TMPDIR": scratch}).stdout
        assert "Type: cpu" in top and "Duration: 1s" in top and " beta" in top and "alpha" not in top
        child.kill()
        assert "600" in call(daemon, "GET", "/debug/pprof/profile?seconds=0", status=400)["error"]
        profile = read_pprof(slow.result().data)
    assert profile.duration_ns == 11 * 10**9 and profile.cpu_ns["beta"] and not profile.cpu_ns["alpha"]


def test_callers_that_give_up_do_not_keep_their_connections(listening):
    daemon, headers = listening(), {"Authorization": f"Bearer {READ_TOKEN}"}

    def is_served():
        with contextlib.suppress(ConnectionError):
            return send(connect_remotely(daemon), "GET", "/metrics", **headers).status == 200

    connections = [connect_remotely(daemon) for _ in range(16)]
    for connection in connections:
        connection.request("GET", "/debug/pprof/profile?seconds=600", headers=headers)
    assert not is_served()
    for connection in connections:
        connection.close()
    wait_until(is_served, "the connections to be let go")


def test_the_read_only_token_looks_and_every_action_is_logged(listening, start_workload, scratch):
    daemon, child = listening(), start_workload()

    def remotely(token, *args, **options):
        return profctl("-H", daemon.url, "--token-file", scratch / token, *args, **options)

    remotely("token", "attach", child.pid)
    actions = [["mark", "x"], ["pause"], ["resume"], ["attach", child.pid], ["detach", "s1"], ["rm", "s1"]]
    for action in actions:
        one_line_error(remotely("read", *action, status=1), "look but not control")
    for look in (["status"], ["list"], ["top", "--json"], ["report", "s1"], ["report", "--since", "1m"]):
        remotely("read", *look)
    assert send(connect_remotely(daemon), "POST", "/v1/pause", Authorization=basic("", TOKEN)).status == 403
    assert send(connect_remotely(daemon), "GET", "/metrics", Authorization=basic("", "")).status == 401
    assert not daemon.json("status")["paused"]

    remotely("token", "mark", "one\nprofd: forged")
    daemon.ctl("pause", "--pid", child.pid, "--for", "1m")
    for action in (["resume"], ["rm", "s1"], ["detach", "s1"], ["rm", "s1"]):
        daemon.ctl(*action, status=None)
    lines = re.sub(r" \(pid \d+\)", "", daemon.log.read_text()).splitlines()[1:]
    assert sum("remote 127.0.0.1 was refused" in line for line in lines) == len(actions) + 1
    assert [
        line.removeprefix("profd: ").split(": session")[0] for line in lines if "read-only" not in line
    ] == [
        f"remote 127.0.0.1: attach s1 to {child.pid}",
        "remote 127.0.0.1: mark 'one\\x0aprofd: forged'",
        f"root: pause process {child.pid} for 60 s",
        "root: resume all collection",
        "root: refused rm s1",
        "root: detach s1",
        "root: rm s1",
    ]
    same = ["--token-file", scratch / "token", "--read-token-file", scratch / "token"]
    one_line_error(run(PROFD, *daemon.flags, *same, status=2), "same token")


def test_sighup_applies_all_of_a_good_configuration_and_none_of_a_bad_one(
    start_daemon, start_workload, scratch
):
    config, token = scratch / "conf", private_file(scratch / "token", TOKEN.encode())
    (old_cert, old_key), (new_cert, new_key) = make_certificate(scratch, "old"), make_certificate(
        scratch, "new"
    )
    config.write_text("frequency = 99\n")
    daemon, child = start_daemon("--config", config), start_workload()
    session = daemon.attach(child.pid)
    child.ask("alpha 500")

    def configure(cert, key, rest):
        config.write_text(
            f"listen = 127.0.0.1:0\ntoken-file = {token}\ntls-cert = {cert}\ntls-key = {key}\n{rest}\n"
        )
        return reload(daemon)

    def answer(cert, secret):
        try:
            return send(
                connect_remotely(daemon, cert), "GET", "/v1/status", Authorization=f"Bearer {secret}"
            ).status
        except (ssl.SSLError, ConnectionError):
            return None

    assert "reloaded" in configure(old_cert, old_key, "frequency = 99") and answer(old_cert, TOKEN) == 200
    token.write_text("second")
    for key, rest, words in [
        (new_key, "frequency = 499\ncolour = red", "line 6"),
        (old_key, "frequency = 499", "its own key"),
    ]:
        line = configure(new_cert, key, rest)
        assert "old settings stay" in line and words in line
        assert (answer(old_cert, TOKEN), answer(old_cert, "second")) == (200, 401)
        status = daemon.json("status")
        assert status["frequency_hz"] == 99 and status["reload_failed"]

    assert "restart profd to change ring-size" in configure(
        new_cert, new_key, "frequency = 499\nring-size = 32M"
    )
    wait_until(lambda: answer(old_cert, TOKEN) is None, "the old server to stop listening")
    assert (answer(new_cert, TOKEN), answer(new_cert, "second")) == (401, 200)
    status = daemon.json("status")
    assert (status["frequency_hz"], status["reload_failed"], status["live_sessions"]) == (499, False, 1)
    child.ask("beta 500")
    assert all(
        past_ms(daemon, function, "--since", "1m") in about(500, slack=30) for function in ("alpha", "beta")
    )
    assert samples_in(daemon.detach(session), "alpha") in about(500)


def test_sighup_moves_always_on_collection_and_keeps_a_pause(
    make_cgroup, start_daemon, start_workload, scratch
):
    config, (left, right, gone) = scratch / "conf", map(make_cgroup, ["left", "right", "gone"])
    first, second, paused = start_workload(), start_workload(), start_workload()
    for folder, child in [(left, first), (right, second), (right, paused)]:
        join_cgroup(folder, child)
    config.write_text(f"cgroup = {left}\n")
    daemon = start_daemon("--config", config)
    for scale, text in [(1, f"cgroup = {right}\ncgroup = {gone}\n"), (100, "frequency = 0\n"), (10000, None)]:
        first.ask(f"getppid {scale}")
        second.ask(f"getppid {2 * scale}")
        if scale == 100:
            daemon.ctl("pause", "--pid", paused.pid)
            gone.rmdir()
            assert "reloaded" in reload(daemon)
        if text:
            config.write_text(text)
            assert "reloaded" in reload(daemon)
    daemon.ctl("mark", "later")
    paused.ask("getppid 7")
    assert past_calls(daemon, "--since", "1m", "--comm", "workload") == 1 + 200 + 30000
    assert f"process {paused.pid}" in daemon.json("report", "--since", "later")["paused"]
    config.write_text(f"cgroup = {gone}\n")
    assert "no cgroup" in reload(daemon)


@pytest.fixture
def hosts(listening, build, make_cgroup, start_workload, scratch):
    """Two daemons, each with its own name and its own target. `hosts.ctl` reaches both."""

    class Hosts(dict):
        def ctl(self, *args, **options):
            return profctl(*self.access, *args, **options)

    both = Hosts()
    for name in ("db1", "db2"):
        cgroup, child = make_cgroup(f"{name}/pg.service"), start_workload()
        join_cgroup(cgroup, child)
        with other_machine(build, name=f"{name}.example"):
            both[name] = listening("--cgroup", cgroup)
        both[name].child = child
    both.access = ["-H", ",".join(daemon.url for daemon in both.values()), "--token-file", scratch / "token"]
    return both


def test_explain_names_the_host(make_cgroup, hosts):
    time.sleep(3)  # a baseline
    hosts.ctl("mark", "deploy")
    hosts["db2"].child.ask("alpha 1500")
    row = json.loads(hosts.ctl("explain", "--since", "deploy", "--json").stdout)["rows"][0]
    assert (row["host"], row["kind"], row["function"]) == ("db2.example", "cpu", "alpha")
    assert "alpha" in profctl(*shlex.split(row["next"])[1:]).stdout and "on db2.example" in row["text"]


def test_one_command_reaches_every_host_and_their_history_merges(make_cgroup, hosts, scratch):
    hosts.ctl("mark", "deploy")
    hosts["db1"].child.ask("getppid 100")
    hosts["db2"].child.ask("getppid 23")
    dead = f"http://127.0.0.1:{free_port()}"
    done = hosts.ctl("-H", dead, "pause", "--json", status=3)
    rows = json.loads(done.stdout)["rows"]
    assert [(row["status"], row["result"] and row["result"]["paused"]) for row in rows] == [
        (0, True),
        (0, True),
        (3, None),
    ]
    assert "cannot reach" in rows[2]["error"] and dead[7:] in done.stderr and "1 of 3 hosts" in done.stderr
    one_line_error(hosts.ctl("-H", "ftp://127.0.0.1", "resume", status=2), "bad host")
    assert all(daemon.json("status")["paused"] for daemon in hosts.values())
    assert hosts.ctl("status").stdout.count("== 127.0.0.1:") == 2
    one_line_error(hosts.ctl("top", "--json", status=2), "one daemon")

    assert past_calls(hosts["db2"], "--since", "deploy") == 23
    grouped = json.loads(hosts.ctl("report", "--since", "deploy", "--group-by", "host", "--json").stdout)[
        "rows"
    ]
    assert {row["host"]: row["syscalls"] // 20 for row in grouped} == {"db1.example": 5, "db2.example": 1}
    assert dead in hosts.ctl("-H", dead, "report", "--since", "1m", status=3).stderr

    hosts.ctl("save", "--since", "1m", "-o", scratch / "night.profd")
    files, merged = sorted(scratch.glob("night.127.0.0.1_*.profd")), scratch / "all.profd"
    profctl("merge", *files, "-o", merged)
    assert [calls(merged, *only)["getppid"] for only in ([], ["--host", "db1"], ["--host", "db2.*"])] == [
        123,
        100,
        23,
    ]
    assert [row["text"] for row in view(merged, "marks")] == ["start", "deploy"]
    assert calls(merged, "--phase", "deploy")["getppid"] == 123 and "2 hosts" in summary(merged)["targets"]
    assert "db1.example" in profctl("report", merged, "--host", "db9").stderr
    profctl("merge", merged, "--host", "db2", "-o", scratch / "one.profd")
    assert (
        calls(scratch / "one.profd")["getppid"]
        == calls(scratch / "one.profd", "--host", "db2")["getppid"]
        == 23
    )
    one_line_error(profctl("merge", files[0], files[0], "-o", merged, status=2), "twice")


@pytest.mark.plain_build  # ThreadSanitizer holds a signal back while profctl waits for its children
def test_ctrl_c_ends_an_attach_on_every_host_and_keeps_a_file_of_each(make_cgroup, hosts, scratch):
    child = hosts["db1"].child
    command = [PROFCTL, *hosts.access, "attach", str(child.pid), "-o", scratch / "run.profd"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as attach:
        wait_until(lambda: all(daemon.json("list")["rows"] for daemon in hosts.values()), "the sessions")
        child.ask("alpha 200")
        attach.send_signal(signal.SIGINT)
        assert attach.wait(PATIENCE) == 0
    profctl("merge", *scratch.glob("run.*.profd"), "-o", scratch / "all.profd")
    assert samples_in(scratch / "all.profd", "alpha", "--host", "db2") in about(200)
    assert len(view(scratch / "all.profd", "processes")) == 2
