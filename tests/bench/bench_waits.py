"""What the waits of history cost, and how close they come to the truth."""

import contextlib
import json
import os
import subprocess
import time

from harness import PROGRAMS, Child, run
from loaded_servers import busy_redis, postgres
from measure import (
    MEMORY_TARGET,
    chosen_parts,
    daemon_memory,
    daemon_seconds,
    mib,
    print_head,
    print_row,
    running_daemon,
    scratch_folder,
    spread,
    verdict,
    verdict_at_most,
)

SECONDS = int(os.environ.get("WAITS_SECONDS", 36))
PARTS = 6
TRUTH_SECONDS = 30
SETTLING_SECONDS = 12
PARKED = 10_000
CPU_TARGET = 0.003
SIZE_TARGET = 1.5
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextlib.contextmanager
def waiters(folder, parked):
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", folder / "waiters", PROGRAMS / "waiters.c")
    child = Child(folder / "waiters", parked)
    child.read_line()
    yield child
    child.kill()


@contextlib.contextmanager
def busy_postgres(folder):
    with postgres(folder) as server:
        client = Child(*server.pgbench, "-n", "-c", 8, "-T", 86400, "postgres", **QUIET)
        yield
    client.kill()


def history_bytes(daemon):
    return sum(path.stat().st_size for path in (daemon.state / "history").rglob("*.profd"))


def cost_with(setting):
    """Cores in each part, bytes of memory, bytes of history a second, and the share of whole waits."""
    with running_daemon("--history-waits", setting) as daemon:
        time.sleep(SETTLING_SECONDS)
        size, shares, memory = history_bytes(daemon), [], 0
        for _ in range(PARTS):
            before = daemon_seconds(daemon)
            time.sleep(SECONDS / PARTS)
            shares.append((daemon_seconds(daemon) - before) * PARTS / SECONDS)
            memory = max(memory, sum(daemon_memory(daemon)))
        figures = shares, memory, (history_bytes(daemon) - size) / SECONDS
        servers = ["--since", f"{SECONDS}s", "-e", "waits", "--comm", "postgres,redis-server"]
        return *figures, daemon.json("report", *servers)["whole_pct"] if setting == "yes" else None


def compare(name):
    without, cost = cost_with("no"), cost_with("yes")
    shares = "; ".join(spread(each[0], 100, "%") for each in (without, cost))
    growth = cost[2] / without[2]
    print_row(
        name,
        f"{shares}, {verdict_at_most(cost[0], CPU_TARGET)}",
        f"{mib(without[1])}; {mib(cost[1])}, {verdict(cost[1] <= MEMORY_TARGET)}",
        f"{without[2]:.0f}; {cost[2]:.0f}, {verdict(growth <= SIZE_TARGET)}",
        f"{cost[3]:.1f}%",
    )


def costs(folder):
    print_head(
        f"The daemon for {SECONDS} s, without waits and with them",
        "Load",
        f"CPU of one core (target {100 * CPU_TARGET}%)",
        f"Memory (target {mib(MEMORY_TARGET)})",
        f"History, bytes a second (target {SIZE_TARGET} times)",
        "The server's waits with whole stacks",
    )
    with busy_redis(folder, "-t", "set,get,incr"):
        compare("redis-server")
        with waiters(folder, PARKED):
            compare(f"redis-server, and {PARKED:,} parked threads")
    with busy_postgres(folder):
        compare("PostgreSQL, with 8 clients")


def accuracy(folder):
    print_head(f"Wall time in waiters.c, over {TRUTH_SECONDS} s", "Function", "True", "History", "Ratio")
    with waiters(folder, 0) as child, running_daemon() as daemon:
        truths = json.loads(child.ask(TRUTH_SECONDS))
        time.sleep(2)  # for the round that ends the last waits
        scope = ["--since", "1h", "--pid", child.pid, "-e", "wall"]
        rows = daemon.json("report", *scope, "-v", "functions", "--limit", 0)["rows"]
        whole = daemon.json("report", *scope)["whole_pct"]
    found = {row["function"]: row["inclusive"] for row in rows}
    for function, truth in truths.items():
        print_row(
            function,
            f"{truth / 1e9:.1f} s",
            f"{found[function] / 1e9:.1f} s",
            f"{found[function] / truth:.2f}",
        )
    print(f"\n{whole:.1f}% of the stacks are whole.")


for part in chosen_parts(costs, accuracy):
    with scratch_folder() as scratch:
        part(scratch)
