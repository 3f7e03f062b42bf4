"""What the tests of history and of fleets share: daemons on machines of their own, and plain HTTP."""

import contextlib
import http.client
import json
import os
import signal
import socket
import ssl
from unittest import mock

from harness import PATIENCE, run, wait_until

TOKEN = "0123456789abcdef0123456789abcdef"


def connect_locally(daemon):
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(str(daemon.socket))
    connection.sock.settimeout(PATIENCE)
    return connection


def connect_remotely(daemon, cert=None):
    port = int(daemon.json("status")["listen"].rpartition(":")[2])
    if not cert:
        return http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    context = ssl.create_default_context(cafile=cert)
    return http.client.HTTPSConnection("127.0.0.1", port, timeout=PATIENCE, context=context)


def send(connection, method, path, body=None, **headers):
    """Returns the reply, with its body in `data`."""
    with contextlib.closing(connection):
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
        reply = connection.getresponse()
        reply.data = reply.read()
    return reply


def call(daemon, method, path, body=None, status=200):
    reply = send(connect_locally(daemon), method, path, body)
    assert (reply.status, reply.getheader("Content-Type")) == (status, "application/json"), (
        path,
        body,
        reply.data,
    )
    return json.loads(reply.data)


def private_file(path, content):
    path.write_bytes(content)
    path.chmod(0o600)
    return path


def make_certificate(folder, name):
    cert, key = folder / f"{name}.pem", folder / f"{name}.key"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test".split()
    run("openssl", *options, "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key)
    return cert, key


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def other_machine(build, **settings):
    """While it is entered, a new daemon gets the machine that tests/programs/other_machine.c describes."""
    variables = {f"MACHINE_{name.upper()}": str(value) for name, value in settings.items()}
    return mock.patch.dict(
        os.environ, LD_PRELOAD=str(build("other_machine.c", "-shared", "-fPIC")), **variables
    )


def reload(daemon):
    """Sends SIGHUP, and returns the line that it logs."""

    def lines():
        return [line for line in daemon.log.read_text().splitlines() if "): re" in line and "reload" in line]

    before = len(lines())
    daemon.process.send_signal(signal.SIGHUP)
    return wait_until(lambda: lines()[before:], "the reload")[0]


def join_cgroup(folder, child):
    (folder / "cgroup.procs").write_text(str(child.pid))


def past(daemon, name, *args):
    """The rows of one view of a daemon's history or session."""
    return daemon.json("report", "-v", name, "--limit", 0, *args)["rows"]


def past_calls(daemon, *args):
    return sum(row["count"] for row in past(daemon, "syscalls", *args) if row["syscall"] == "getppid")


def past_ms(daemon, function, *args):
    """The sampled time in a function, in milliseconds."""
    rows = past(daemon, "functions", *args)
    return sum(row["inclusive"] for row in rows if row["function"] == function) // 10**6
