"""History's bytes for each sample, and what queries of it cost as it grows and while a session records."""

import contextlib
import os
import re
import statistics
import subprocess
import threading
import time
from pathlib import Path

from harness import PROFCTL, Daemon, children_of, summary
from loaded_servers import busy_redis
from synthetic import History, wait_for_sums
from measure import MIB, cost, medians, mib, print_head, print_row, running_daemon, scratch_folder
from measure import spread, verdict

SECONDS = int(os.environ.get("HISTORY_SECONDS", 595))  # nearly all of a segment's life
BYTES_TARGET = 10
GROWTH_TARGET = 1.2
DELAY_TARGET = 2
QUERIES = 40
DAY = 86400
LONG_SECONDS_TARGET = 2
LONG_MEMORY_TARGET = 256 * MIB
SUMS_TARGET = 0.15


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
        wait_for_sums(folder, patience=3600)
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


@contextlib.contextmanager
def watching_children(daemon):
    """Yields a list of one item: the peak resident bytes of any short-lived child of the daemon."""
    peak, done = [0], threading.Event()
    parents = [daemon.pid, *children_of(daemon.pid)]

    def look():
        for path in (each for pid in parents for each in Path(f"/proc/{pid}/task").glob("*/children")):
            for pid in path.read_text().split():
                status = Path(f"/proc/{pid}/status").read_text()
                for kib in re.findall(
                    r"^Name:\s+profd-(?:history|view)$.*^VmHWM:\s+(\d+)", status, re.M | re.S
                ):
                    peak[0] = max(peak[0], int(kib) * 1024)

    def watch():
        while not done.wait(0.02):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                look()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def repeat_day(daemon, segments, days):
    """Adds copies of the day and its sums, each as an earlier boot."""
    daemon.stop()
    files = [(path, *path.stem.split("-")) for path in segments.iterdir()]
    count = max(int(number) for _, number, *_ in files)
    for path, number, wall, boot, boot_ns in files:
        for n in range(days if boot == "00000000" else 0):
            start = int(wall) - (days - 1 - n) * DAY * 10**9
            os.link(
                path, segments / f"{n * count + int(number):08}-{start}-{n + 1:08x}-{boot_ns}{path.suffix}"
            )
        path.unlink()
    daemon.start()


def long_report(daemon, title, command, has_target=True):
    """The child has gone before profctl reads its answer, but their peaks are added all the same."""
    runs = []
    for _ in range(3):
        before = cpu_seconds(daemon)
        with watching_children(daemon) as child:
            seconds, own = cost(PROFCTL, "--socket", daemon.socket, *command)
        runs.append((seconds + cpu_seconds(daemon) - before, child[0], own * MIB))
    seconds, child, own = medians(runs)
    met = verdict(seconds <= LONG_SECONDS_TARGET and child + own <= LONG_MEMORY_TARGET)
    print_row(
        title, spread([each[0] for each in runs], 1, " s"), mib(child), mib(own), met if has_target else ""
    )


def measure_long_ranges(folder, days=7):
    day = History(folder / "day", 24, cpus=16, hz=49)
    with running_daemon("--history-age", "30d", "--history-size", "1000G", "--frequency", 0) as daemon:
        segments = day.give_to(daemon, os.link)
        with watching_children(daemon) as child:
            wait_for_sums(segments, patience=3600)
        plain, sums = (
            sum(path.stat().st_size for path in segments.glob(each)) for each in ("*.profd", "*.sum*")
        )
        title = "Sums of a day of a synthetic machine with 16 busy CPUs"
        print_head(
            title, "Segments", f"Sums (target {SUMS_TARGET:.0%})", "CPU to make them", "Peak of the child"
        )
        print_row(
            mib(plain),
            f"{sums / plain:.1%}, {verdict(sums / plain <= SUMS_TARGET)}",
            f"{100 * cpu_seconds(daemon) / DAY:.3f}% of a core",
            mib(child[0]),
        )
        repeat_day(daemon, segments, days)
        targets = f"{LONG_SECONDS_TARGET} s and {mib(LONG_MEMORY_TARGET)}"
        print_head("Long ranges of it", "Command", "CPU of all", "Peak of the child", "Of profctl", targets)
        one_day, week = day.between(-611, 829), ["--since", f"{days}d"]
        long_report(daemon, "report of a day", ["report", *one_day])
        long_report(daemon, "explain of that day", ["explain", *one_day])
        long_report(daemon, "report of one unit", ["report", *one_day, "--unit", "service0"])
        long_report(daemon, "its timeline in the page", ["report", *one_day, "-v", "lanes", "--json"])
        long_report(
            daemon, "export to pprof", ["export", *one_day, "-f", "pprof", "-o", folder / "day.pprof"]
        )
        long_report(daemon, "report of an hour", ["report", *day.between(10, 70)], has_target=False)
        long_report(daemon, "report of a week", ["report", *week], has_target=False)
        long_report(
            daemon, "diff of two days", ["diff", "--around", day.at(0), "--window", "1d"], has_target=False
        )


def main():
    with scratch_folder() as folder:
        measure_long_ranges(folder)
        with busy_redis(folder, "-r", 10000, "-t", "set,get,incr,sadd") as server:
            segment = record_history(folder)
            disturb_with_long_query(segment, server)
        compare_queries(segment)


if __name__ == "__main__":
    main()
