"""What the benchmarks share: timing, the daemon's memory, perf, and tables. Run them with make bench."""

import contextlib
import ctypes
import itertools
import math
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import Daemon, children_of, run

MIB = 2**20
MEMORY_TARGET = 32 * MIB
PR_SET_CHILD_SUBREAPER = 36
CPUCLOCK_SCHED = 2


@contextlib.contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory(prefix="profd-bench-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@contextlib.contextmanager
def running_daemon(*flags):
    """A profd in a scratch folder of its own."""
    with scratch_folder() as folder:
        daemon = Daemon(folder, *flags)
        try:
            yield daemon
        finally:
            daemon.stop()


@contextlib.contextmanager
def adopting_orphans():
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def orphans_seconds(group):
    """The CPU time of children that a command never waited for, as perf does not for addr2line."""
    seconds = 0
    with contextlib.suppress(ChildProcessError):
        while usage := os.wait4(-group, 0)[2]:
            seconds += usage.ru_utime + usage.ru_stime
    return seconds


def cost(*command, **options):
    """CPU seconds and peak MiB. GNU time starts it, since a child of ours would count our own memory."""
    with tempfile.NamedTemporaryFile("r") as figures, adopting_orphans():
        # The shell's own timer has milliseconds, where GNU time has hundredths.
        timed = f'TIMEFORMAT="$$ %3U %3S"; {{ time /usr/bin/time -o {figures.name} -f %M "$@" 2>&1; }}'
        quiet = {"capture_output": False, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        options = {"timeout": 3600, "process_group": 0, **quiet, **options}
        group, *seconds = run("bash", "-c", timed, "cost", *command, **options).stderr.split()
        return sum(map(float, seconds)) + orphans_seconds(int(group)), float(figures.read()) / 1024


def cpu_seconds(*pids):
    """With their threads that have ended, and to the nanosecond."""
    return sum(time.clock_gettime(~pid << 3 | CPUCLOCK_SCHED) for pid in pids)


def daemon_seconds(daemon):
    """With its helpers, live or ended."""
    ended = Path(f"/proc/{daemon.pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return cpu_seconds(daemon.pid, *children_of(daemon.pid)) + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")


def interleave(*measures, rounds):
    """A list of figures for each. Every other round runs backwards, so that a drift in speed favours none."""
    results = [[] for _ in measures]
    for number in range(rounds):
        for figures, measure in list(zip(results, measures))[:: -1 if number % 2 else 1]:
            figures.append(measure())
    return results


def median_with_interval(figures):
    """The median, and its 95% interval by the sign test. With under nine figures, that is their range."""
    ordered, count = sorted(figures), len(figures)
    chances = itertools.accumulate(math.comb(count, below) / 2**count for below in range(count))
    outer = max(0, sum(chance <= 0.025 for chance in chances) - 1)
    return statistics.median(ordered), ordered[outer], ordered[-1 - outer]


def spread(figures, scale=1, unit=""):
    """The median and its interval."""
    middle, low, high = (round_off(scale * figure) for figure in median_with_interval(figures))
    return f"{middle}{unit} ({low} to {high})"


def ratios(figures, others):
    """Each is set against the one of its own round, because the machine's speed drifts."""
    return [figure / other for figure, other in zip(figures, others, strict=True)]


def round_off(figure):
    return f"{figure:,.0f}" if abs(figure) >= 100 else f"{figure:.3g}"


def medians(runs):
    return [statistics.median(figures) for figures in zip(*runs)]


def daemon_memory(daemon):
    """Bytes of anonymous and shared memory in all of its processes, and bytes in its BPF maps."""
    anonymous = 0
    for pid in [daemon.pid, *children_of(daemon.pid)]:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            status = Path(f"/proc/{pid}/status").read_text()
            anonymous += sum(
                int(kib) * 1024 for kib in re.findall(r"^Rss(?:Anon|Shmem):\s+(\d+)", status, re.M)
            )
    maps = {}
    for descriptor in Path(f"/proc/{daemon.pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            fields = dict(re.findall(r"(\w+):\s+(\d+)\n", descriptor.read_text()))
            if "map_id" in fields:
                # Older kernels leave a ring's pages out of their figure.
                ring = int(fields["max_entries"]) if fields["map_type"] == "27" else 0
                maps[fields["map_id"]] = max(int(fields["memlock"]), ring)
    return anonymous, sum(maps.values())


def perf(folder, *args):
    """A perf command that keeps its cache out of the home folder."""
    return ["perf", "--buildid-dir", folder / "perf-cache", *args]


def perf_recorder(folder, call_graph="dwarf,65528", frequency=999):
    """Writes `folder`/perf.data. The buffer is large enough for 64 KiB samples not to be lost."""
    (folder / "perf.data").unlink(missing_ok=True)
    options = ["-N", "-m", "32M", "-e", "cpu-clock", "-F", frequency, "--call-graph", call_graph]
    return perf(folder, "record", *options, "-o", folder / "perf.data")


def perf_record(folder, call_graph, *command):
    """Returns the file."""
    run(*perf_recorder(folder, call_graph), "--", *command)
    return folder / "perf.data"


def mib(size):
    return f"{size / MIB:,.1f} MiB"


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_head(title, *columns):
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def verdict(met):
    return "met" if met else "MISSED"


def verdict_at_most(figures, target):
    """By the median. It also says if the target is inside the interval, where another run could differ."""
    middle, low, high = median_with_interval(figures)
    return verdict(middle <= target) + (", within noise" if low <= target <= high else "")


def verdict_at_least(figures, target):
    return verdict_at_most([-figure for figure in figures], -target)


def is_level(sizes):
    """Whether the second half stays within 5% of the first."""
    half = len(sizes) // 2
    return max(sizes[half:]) <= 1.05 * max(sizes[:half])


def chosen_parts(*parts):
    """Those of the functions that BENCH_PARTS names, or all."""
    names = os.environ.get("BENCH_PARTS", "").split()
    return [part for part in parts if part.__name__ in names or not names]
