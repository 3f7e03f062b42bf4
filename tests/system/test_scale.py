"""Far more of everything than usual. What profd holds must level off, and its answers stay exact."""

import contextlib
import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
from fleet import call
from harness import children_of, summary, view, wait_until

MIB = 2**20


class Held(NamedTuple):
    memory: int
    descriptors: int
    threads: int


def held_by(daemon):
    status = daemon.json("status")
    return Held(status["memory_bytes"], len(os.listdir(f"/proc/{daemon.pid}/fd")), status["threads"])


def assert_levels_off(daemon, before, more_memory):
    def has_levelled():
        now = held_by(daemon)
        most = Held(before.memory + more_memory, before.descriptors + 20, before.threads + 20)
        return all(value <= limit for value, limit in zip(now, most)) or print(now, "is above", most)

    wait_until(has_levelled, "profd to let go")


def getppid_calls(source):
    return sum(row["count"] for row in view(source, "syscalls") if row["syscall"] == "getppid")


@pytest.fixture
def multitude(build, spawn):
    child = spawn(build("multitude.c"))
    child.ask("work 0")
    return child


def test_100000_short_processes(daemon, multitude):
    multitude.ask("processes 10000")
    before = held_by(daemon)
    session = daemon.attach(multitude.pid)
    multitude.ask("processes 90000")
    source = daemon.detach(session)
    assert getppid_calls(source) == 90000 and summary(source)["lost_task_records"] == 0
    assert_levels_off(daemon, before, 8 * MIB)


def test_10000_threads(daemon, multitude):
    before = held_by(daemon)
    session = daemon.attach(multitude.pid, "-e", "cpu,waits")
    multitude.ask("threads 10000")
    assert held_by(daemon).threads > 10000
    daemon.ctl("mark", "crowded")
    multitude.ask("join 0")
    source = daemon.detach(session)
    assert getppid_calls(source) == 10000 and len(view(source, "threads", "--limit", 0)) == 10001
    assert_levels_off(daemon, before, 12 * MIB)


def test_60000_mappings(daemon, multitude):
    before = held_by(daemon)
    multitude.ask("mappings 30000")
    session = daemon.attach(multitude.pid)
    multitude.ask("mappings 30000")
    daemon.ctl("mark", "mapped")
    multitude.ask("work 300")
    source = daemon.detach(session)
    functions = {row["function"]: row for row in view(source, "functions", "--phase", "mapped")}
    assert functions["work"]["inclusive_pct"] > 90 and functions["main"]["inclusive_pct"] > 99
    assert held_by(daemon).descriptors < before.descriptors + 50
    assert multitude.finish() == 0
    assert_levels_off(daemon, before, 12 * MIB)


def test_32_sessions_at_once(daemon, start_workload):
    child, before = start_workload(), held_by(daemon)
    sessions = [daemon.attach(child.pid, "-F", 300 + 40 * number) for number in range(32)]
    child.ask("alpha 500")
    child.ask("getppid 777")
    for session in sessions:
        source = daemon.detach(session)
        assert getppid_calls(source) == 777 and summary(source)["total"] == pytest.approx(500e6, rel=0.1)
    assert_levels_off(daemon, before, 12 * MIB)


def test_200_clients_at_once_beside_200_slow_ones(daemon, start_workload):
    session = daemon.attach(start_workload().pid)
    server = next(pid for pid, name in children_of(daemon.pid).items() if name == "profd-server")
    descriptors = len(os.listdir(f"/proc/{server}/fd"))

    def work(number):
        call(daemon, "POST", "/v1/marks", {"text": f"client {number}"})
        return call(daemon, "GET", "/v1/status")["live_sessions"]

    with contextlib.ExitStack() as stack:
        for number in range(200):
            slow = stack.enter_context(socket.socket(socket.AF_UNIX))
            slow.connect(str(daemon.socket))
            slow.send(b'POST /v1/marks HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{"te'[: 1 + number % 64])
        with ThreadPoolExecutor(200) as pool:
            assert list(pool.map(work, range(200))) == [1] * 200
    assert len({row["text"] for row in view(daemon.detach(session), "marks", "--limit", 0)}) == 1 + 200
    wait_until(lambda: len(os.listdir(f"/proc/{server}/fd")) <= descriptors + 2, "the server to close them")


def test_clients_that_vanish_before_their_answer(daemon, start_workload):
    child = start_workload()
    session = daemon.attach(child.pid)
    child.ask("alpha 200")
    attach = json.dumps({"pids": [child.pid], "duration": "100ms"})
    requests = [f"GET /v1/sessions/{session}/{rest} HTTP/1.1\r\nHost: a\r\n\r\n" for rest in ("file", "views/call-tree")]
    requests += ["GET /v1/history/file?since=1m HTTP/1.1\r\nHost: a\r\n\r\n", "GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n"]
    requests += [f"POST /v1/sessions HTTP/1.1\r\nHost: a\r\nContent-Length: {len(attach)}\r\n\r\n{attach}"]
    helpers = set(children_of(daemon.pid).values())
    for request in requests * 6:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(daemon.socket))
            client.send(request.encode())
    daemon.ctl("mark", "after")
    child.ask("beta 200")
    wait_until(lambda: daemon.json("status")["live_sessions"] == 1, "the short sessions to end")
    assert view(daemon.detach(session), "functions", "--phase", "after")[0]["function"] == "beta"
    assert "profd-server" in helpers and "profd-server" not in daemon.log.read_text()
