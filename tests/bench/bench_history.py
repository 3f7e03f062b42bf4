"""History's bytes for each sample, and what queries of it cost as it grows and while a session records."""

import contextlib
import os
import statistics
import subprocess
import time
from pathlib import Path

from harness import PROFCTL, Child, Daemon, children_of, summary, wait_until
from measure import cost, print_head, print_row, running_daemon, scratch_folder, verdict

SECONDS = int(os.environ.get("HISTORY_SECONDS", 595))  # nearly the life of one segment
BYTES_TARGET = 10
GROWTH_TARGET = 1.2
DELAY_TARGET = 2
QUERIES = 40
DAY = 86400


@contextlib.contextmanager
def steady_server(folder):
    """redis-server under a client that never stops. Its own package would start a service."""
    (folder / "redis-server").symlink_to("/usr/bin/redis-check-rdb")
    socket, quiet = folder / "redis.sock", {"stdout": subprocess.DEVNULL}
    server = Child(folder / "redis-server", "--port", 0, "--unixsocket", socket, "--save", "", **quiet)
    wait_until(socket.exists, "redis-server")
    client = Child(
        "redis-benchmark", "-s", socket, "-l", "-P", 8, "-r", 10000, "-t", "set,get,incr,sadd", **quiet
    )
    try:
        yield server
    finally:
        client.kill()
        server.kill()


def record_history(folder):
    """Prints its size, and returns its longest segment."""
    daemon = Daemon(folder)
    time.sleep(SECONDS)
    status = daemon.json("status")
    daemon.stop()
    files = list((daemon.state / "history").rglob("*.profd"))
    size, samples = sum(path.stat().st_size for path in files), sum(
        summary(path)["samples"] for path in files
    )
    title = f"History of redis-server under redis-benchmark, for {SECONDS} s at 49 Hz"
    print_head(
        title, "Samples", "On disk, with counts", f"Bytes a sample (target {BYTES_TARGET})", "profd's CPU"
    )
    print_row(
        f"{samples:,}",
        f"{size / 1024:,.0f} KiB",
        f"{size / samples:.1f}, {verdict(size / samples <= BYTES_TARGET)}",
        f"{100 * status['cpu_ns'] / status['uptime_ns']:.2f}% of a core",
    )
    return max(files, key=lambda path: summary(path)["duration_ns"])


@contextlib.contextmanager
def daemon_with_days(segment, days):
    """Its history is that segment over and over, as an earlier boot that ended just now."""
    length = summary(segment)["duration_ns"]
    count = days * DAY * 10**9 // length
    with running_daemon("--history-age", "30d", "--history-size", "1000G") as daemon:
        daemon.stop()
        folder = daemon.state / "history" / "segments"
        for path in folder.iterdir():
            path.unlink()
        start = time.time_ns() - count * length
        for i in range(count):
            os.link(segment, folder / f"{i + 1:08}-{start + i * length}-00000000-{i * length}.profd")
        daemon.start()
        yield daemon


def cpu_seconds(daemon):
    """Of profd and its helpers, with the children that they have waited for."""
    stats = [Path(f"/proc/{pid}/stat").read_text() for pid in [daemon.pid, *children_of(daemon.pid)]]
    ticks = sum(int(field) for stat in stats for field in stat.rpartition(")")[2].split()[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def query_cost(daemon):
    """CPU seconds for five minutes from somewhere in the last day, in profctl and the daemon together."""
    before, total = cpu_seconds(daemon), 0
    for i in range(QUERIES):
        bounds = ["--since", f"{30 * i + 15}m", "--until", f"{30 * i + 10}m"]
        total += cost(PROFCTL, "--socket", daemon.socket, "report", *bounds)[0]
    return (total + cpu_seconds(daemon) - before) / QUERIES


def compare_queries(segment):
    costs = []
    for days in (1, 10):
        with daemon_with_days(segment, days) as daemon:
            costs.append(query_cost(daemon))
    print_head(
        "A report of five minutes, in CPU time", "On a day", "On ten days", f"Ratio (target {GROWTH_TARGET})"
    )
    ratio = costs[1] / costs[0]
    print_row(
        *(f"{1000 * seconds:.0f} ms" for seconds in costs), f"{ratio:.2f}, {verdict(ratio <= GROWTH_TARGET)}"
    )


def time_mark(daemon):
    began = time.monotonic()
    daemon.ctl("mark", "now")
    return time.monotonic() - began


def disturb_with_long_query(segment, server):
    with daemon_with_days(segment, 1) as daemon:
        daemon.attach(server.pid)
        calm, began = [time_mark(daemon) for _ in range(100)], time.monotonic()
        query = ["nice", PROFCTL, "--socket", daemon.socket, "report", "--since", "24h"]
        with subprocess.Popen(query, stdout=subprocess.DEVNULL) as long_query:
            busy = [time_mark(daemon)]
            while long_query.poll() is None:
                busy.append(time_mark(daemon))
        assert long_query.returncode == 0
        seconds, lost = time.monotonic() - began, sum(daemon.json("status")["losses"].values())
    ratio = statistics.median(busy) / statistics.median(calm)
    columns = [
        "It takes",
        "Lost (target 0)",
        "A mark before, median and worst",
        "During",
        f"Ratio (target {DELAY_TARGET})",
    ]
    print_head("A report of 24 hours, while a session records at 999 Hz", *columns)
    marks = [
        f"{1000 * statistics.median(times):.0f} ms, {1000 * max(times):.0f} ms" for times in (calm, busy)
    ]
    print_row(
        f"{seconds:.1f} s",
        f"{lost}, {verdict(not lost)}",
        *marks,
        f"{ratio:.2f}, {verdict(ratio <= DELAY_TARGET)}",
    )


def main():
    with scratch_folder() as folder:
        with steady_server(folder) as server:
            segment = record_history(folder)
            disturb_with_long_query(segment, server)
        compare_queries(segment)


if __name__ == "__main__":
    main()
