"""Profiles with known contents, for tests and benchmarks of reports."""

import os
import re
import shutil
import subprocess
import time

from harness import BUILD, PATIENCE, run, wait_until

MS = 10**6
SECOND = 10**9
START = 1_700_000_000 * SECOND  # 2023-11-14T22:13:20Z
APP = "/opt/app/bin/app"
MODULES = {"app": APP, "libc": "/usr/lib/x86_64-linux-gnu/libc.so.6", "kernel": "[kernel]"}
COUNTERS = ["cpu_ns", "syscalls", "minor_faults", "major_faults", "voluntary_switches"]
COUNTERS += ["involuntary_switches", "read_bytes", "written_bytes", "syscalls_inexact_cpu_ns"]
COUNTERS += ["run_queue_ns", "disk_read_bytes", "disk_written_bytes"]
CGROUP_COUNTERS = ["throttled_ns", "throttled_periods", "periods"]
CGROUP_COUNTERS += ["cpu_pressure_ns", "memory_pressure_ns", "io_pressure_ns"]
METRICS = ["run_queue", "disk_io", "gauges", "throttling", "pressure", "oom_kills"]
WALK_ENDS = ["whole", "no_user_stack", "no_rule", "no_mapping"]
GAUGES = ["resident", "machine_cpu", "machine_memory", "machine_load"]
SCOPES = ["all", "session", "process", "thread"]
LOSSES = ["samples", "task_records", "mappings", "untracked_tasks", "skipped_events"]


class Profile:
    """
    A stack is "main;work;libc!read;kernel!vfs_read", outermost first, or a list of such frames. "work:12" is
    at line 12 of work.c, "work:12>helper:3" has an inlined function, and "libc!0x100" has no name. For
    anything else, a frame is what frame() returned.
    """

    def __init__(self, targets="app (100)", period=MS, start=START):
        self.records, self.ids = [], {}
        self.period, self.now = period, 0
        self.add("start", targets, start, period)

    def add(self, word, *fields):
        numbers = [self.string(field) if isinstance(field, (str, bytes)) else int(field) for field in fields]
        self.records.append(" ".join([word, *map(str, numbers)]))

    def once(self, word, key, *fields):
        """The number of a record, which is added the first time."""
        ids = self.ids.setdefault(word, {})
        if key not in ids:
            self.add(word, *fields)
            ids[key] = len(ids)
        return ids[key]

    def string(self, text):
        strings = self.ids.setdefault("string", {})
        if text not in strings:
            strings[text] = len(strings)
            self.records.append("string " + (text if isinstance(text, bytes) else text.encode()).hex())
        return strings[text]

    def task(self, pid=100, tid=None, comm="app", thread=None, parent=(1, "init"), born=5, exe=APP, **labels):
        parent_born = labels.get("parent_born", 1)
        labels = [labels.get(name, "") for name in ("cgroup", "unit", "container", "cmdline")]
        fields = (
            pid,
            tid or pid,
            parent[0],
            born,
            comm,
            thread or comm,
            parent[1],
            exe,
            *labels,
            parent_born,
        )
        return self.once("task", fields, *fields)

    def module(self, name, path=None, build_id=None, level=3, problem="", anonymous=False):
        path = path or MODULES.get(name, name)
        build_id = build_id or os.fsencode(name).hex()
        kind = 3 if anonymous else path == "[kernel]"
        return self.once("module", name, path, kind, build_id, level, problem)

    def frame(self, *lines, module="app", address=None, entry=None):
        """Each line is (function, file, line)."""
        address = address or 0x1000 + 16 * len(self.ids.get("frame", ()))
        fields = [field for line in lines for field in line]
        return self.once(
            "frame", (module, lines or address), self.module(module), address, entry or address, *fields
        )

    def parse_frame(self, text):
        module, _, text = text.rpartition("!")
        if text.startswith("0x"):
            return self.frame(module=module or "app", address=int(text, 16))
        places = (re.fullmatch(r"(.*?)(?::(\d+))?", part).groups() for part in text.split(">"))
        lines = [(name, f"/src/{name}.c" if line else "", int(line or 0)) for name, line in places]
        return self.frame(*lines, module=module or "app")

    def stack(self, frames):
        frames = filter(None, frames.split(";")) if isinstance(frames, str) else frames
        ids = tuple(self.parse_frame(frame) if isinstance(frame, str) else frame for frame in frames)
        return self.once("stack", ids, *ids)

    def sample(self, frames, count=1, task=None, end="whole", kernel=None, weight=None):
        """Adds samples one period apart, and moves the clock past them."""
        kernel = isinstance(frames, str) and "kernel!" in frames if kernel is None else kernel
        rest = f"{weight or self.period} {self.task() if task is None else task} {self.stack(frames)}"
        for _ in range(count):
            self.records.append(f"sample {self.now} {rest} {WALK_ENDS.index(end)} {int(kernel)}")
            self.now += self.period
        return self

    def label(self, **labels):
        """Sets those of the samples that follow."""
        self.add("labels", len(labels), *(text for pair in sorted(labels.items()) for text in pair))
        return self

    def counts(self, task=None, calls=None, **values):
        calls = calls or {}
        values.setdefault("syscalls", sum(calls.values()))
        pairs = [field for call in calls.items() for field in call]
        self.add(
            "counts",
            self.now,
            self.task() if task is None else task,
            *(values.get(name, 0) for name in COUNTERS),
            *pairs,
        )
        return self

    def covers(self, *metrics):
        """Says that these metrics, or all, are recorded. Without it, the file is like an old one."""
        self.add("coverage", 0, 0, sum(1 << METRICS.index(name) for name in metrics or METRICS))
        return self

    def cgroup_counts(self, cgroup, length=SECOND, cpu_limit_milli=0, memory_limit_bytes=0, **values):
        counters = (values.get(name, 0) for name in CGROUP_COUNTERS)
        self.add("cgroup_counts", self.now, cgroup, cpu_limit_milli, memory_limit_bytes, length, *counters)
        return self

    def oom_kill(self, task, resident_bytes):
        self.add("oom_kill", self.now, task, resident_bytes)
        return self

    def gauge(self, kind, value, task=0):
        self.add("gauge", self.now, GAUGES.index(kind), task, value)

    def mark(self, text, who="alice"):
        self.add("mark", self.now, text, who)
        return self

    def pause(self, duration, scope="session", id=0, who="bob"):
        self.add("pause", self.now, SCOPES.index(scope), id, False, who)
        self.now += duration
        self.add("pause", self.now, SCOPES.index(scope), id, True, who)

    def loss(self, count, kind="samples"):
        self.add("loss", self.now, LOSSES.index(kind), count)
        return self

    def save(self, path, finished=True, more=()):
        """`more` yields further records, as text."""
        with open(path, "wb") as file:
            with subprocess.Popen(
                [BUILD / "make-profile"], stdin=subprocess.PIPE, stdout=file, text=True
            ) as maker:
                maker.stdin.write("\n".join(self.records) + "\n")
                maker.stdin.writelines(more)
                maker.stdin.write(f"flush {self.now} {int(finished)}\n")
        assert maker.returncode == 0
        return path


def two_phases():
    """
    1,000 samples. The phase "start" has 600 of them in 0.6 s. The phase "load" has 400, from two processes,
    and a pause of 1 s.
    """
    profile = Profile()
    main = profile.task()
    helper = profile.task(tid=101, thread="helper")
    child = profile.task(pid=200, comm="child", parent=(100, "app"))
    profile.sample("main:5;parse:10;lex:20", 300)
    profile.sample("main:5;parse:11>peek:2", 100)
    profile.sample("main:6;walk:30;walk:31;walk:31;lex:21", 150)
    profile.sample("main:7;libc!read;kernel!do_syscall;kernel!vfs_read", 50)
    profile.counts(main, {"read": 500, "mmap": 100}, cpu_ns=600 * MS, minor_faults=60, major_faults=3)
    profile.mark("load")
    profile.sample("start_thread;serve:40;libc!memcpy", 250, helper)
    profile.counts(helper, {"write": 40}, cpu_ns=250 * MS, minor_faults=10, voluntary_switches=7)
    profile.pause(SECOND)
    profile.sample("main:8;libc!qsort;libc!0x500", 130, child)
    profile.sample("lex:20", 20, child, end="no_rule")
    return profile.counts(child, {"read": 60}, cpu_ns=150 * MS, minor_faults=30)


class History:
    """
    The history of a busy machine in an earlier boot, as tests/tools/make_history.c describes it. It ends
    a few minutes ago.
    """

    def __init__(self, folder, hours, cpus=1, hz=5):
        self.folder, self.hours = folder, hours
        self.start = (int(time.time()) // 60 - 60 * hours - 3) * 60
        folder.mkdir()
        run(BUILD / "make-history", folder, self.start * SECOND, hours, cpus, hz)

    def at(self, minutes):
        """A value for --since or --until."""
        return f"@{self.start + 60 * minutes:.3f}"

    def between(self, first, last):
        return ["--since", self.at(first), "--until", self.at(last)]

    def give_to(self, daemon, copy=shutil.copy):
        """Returns the daemon's folder of segments."""
        daemon.stop()
        segments = daemon.state / "history" / "segments"
        for path in segments.iterdir():
            path.unlink()
        for path in self.folder.iterdir():
            copy(path, segments / path.name)
        daemon.start()
        return segments


def wait_for_sums(segments, patience=5 * PATIENCE):
    """Until each block of the earlier boots has its sum. They are made at a low priority."""
    names = [path.stem.split("-") for path in segments.glob("*.profd")]
    newest_boot = max(names)[2]
    for suffix, hours in ("sum1h", 1), ("sum6h", 6):
        blocks = {
            (boot, int(ns) // (hours * 3600 * SECOND)) for _, _, boot, ns in names if boot != newest_boot
        }
        wait_until(lambda: len(list(segments.glob(f"*.{suffix}"))) >= len(blocks), "the sums", patience)
