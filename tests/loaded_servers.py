"""redis-server and PostgreSQL with their own benchmark clients, for tests and benchmarks."""

import contextlib
import csv
import itertools
import os
import re
import statistics
import subprocess
from pathlib import Path
from types import SimpleNamespace

from harness import Child, children_of, run, wait_until
from real_programs import link_redis, make_cluster


@contextlib.contextmanager
def redis(folder, pinned=False):
    """
    Yields its `pid` and `socket`; `load`, which returns requests a second and the p99 in seconds; and
    `steady_load`, a context with a client that never stops, which gives a function that counts its requests.
    If `pinned`, it and its client have a core each, because the scheduler's choices change the rate by 5%.
    """
    socket = folder / "redis.sock"
    cpus = sorted(os.sched_getaffinity(0))
    server_core, client_core = (["taskset", "-c", cpus[end]] if pinned else [] for end in (-1, 0))
    options = ["--port", 0, "--unixsocket", socket, "--save", "", "--dir", folder]
    server = Child(*server_core, link_redis(folder), *options)
    benchmark = [*client_core, "redis-benchmark", "-s", socket, "-r", 10_000, "-t", "set", "--csv"]
    wait_until(socket.exists, "redis-server")

    def load(requests=40_000):
        (row,) = csv.DictReader(run(*benchmark, "-n", requests).stdout.splitlines())
        return float(row["rps"]), float(row["p99_latency_ms"]) / 1e3

    @contextlib.contextmanager
    def steady_load():
        client = Child(*benchmark, "-n", 2**31 - 1)
        # It reads each request with one call.
        yield lambda: int(re.search(r"syscr: (\d+)", Path(f"/proc/{server.pid}/io").read_text())[1])
        client.kill()

    try:
        yield SimpleNamespace(pid=server.pid, socket=socket, load=load, steady_load=steady_load)
    finally:
        server.kill()


@contextlib.contextmanager
def busy_redis(folder, *options):
    """Under a client that never stops, and sends eight commands at a time. Yields the server."""
    with redis(folder) as server:
        client = Child(
            "redis-benchmark", "-s", server.socket, "-l", "-P", 8, *options, stdout=subprocess.DEVNULL
        )
        try:
            yield server
        finally:
            client.kill()


@contextlib.contextmanager
def postgres(folder):
    """Like `redis`, with the words that run `pgbench`. Its socket and its log are in `folder`."""
    user, tools = make_cluster(folder)
    control = [*user, tools / "pg_ctl", "-D", "data", "-sw"]
    pgbench = [*user, tools / "pgbench", "-h", folder]
    run(*control, "-l", "log", "-o", f"-h '' -k {folder} -c fsync=off -c autovacuum=off", "start")
    run(*pgbench, "-i", "-q", "-s", 2, "postgres")
    pid = int((folder / "data/postmaster.pid").read_text().split()[0])

    def load(requests=12_000):
        output = run(*pgbench, "-n", "-S", "-c", 4, "-t", requests // 4, "-l", "postgres").stdout
        (log,) = folder.glob("pgbench_log.*")
        latencies = [int(line.split()[2]) / 1e6 for line in log.read_text().splitlines()]
        log.unlink()
        return float(re.search(r"tps = (\S+)", output)[1]), statistics.quantiles(latencies, n=100)[-1]

    @contextlib.contextmanager
    def pinned_client(cpu):
        """Two connections, which share `cpu` with their backends."""
        others = children_of(pid).keys()
        options = ["-n", "-S", "-c", 2, "-T", 86400, "-l", f"--log-prefix=cpu{cpu}"]
        client = Child("taskset", "-c", cpu, *pgbench, *options, "postgres")
        path = wait_until(lambda: next(folder.glob(f"cpu{cpu}.*"), None), "its log")
        wait_until(lambda: path.stat().st_size, "its first requests")
        for backend in children_of(pid).keys() - others:
            os.sched_setaffinity(backend, {cpu})
        with open(path, "rb") as log:
            yield itertools.accumulate(log.read().count(b"\n") for _ in itertools.count())
        client.kill()

    @contextlib.contextmanager
    def steady_load():
        """Left to the scheduler, the rate varies three times as much from one second to the next."""
        cpus = sorted(os.sched_getaffinity(0))
        with pinned_client(cpus[0]) as first, pinned_client(cpus[-1]) as second:
            yield lambda: next(first) + next(second)

    try:
        yield SimpleNamespace(pid=pid, pgbench=pgbench, load=load, steady_load=steady_load)
    finally:
        run(*control, "-m", "immediate", "stop")
