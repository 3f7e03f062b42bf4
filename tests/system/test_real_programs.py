"""Debian's own programs, as they come: stripped, optimised, and without frame pointers."""

import itertools
import os
import re
import signal
from pathlib import Path

import pytest
from file_reader import WHOLE, Frame, ProfileFile
from harness import run, summary
from profiles import samples_in, whole_share
from real_programs import COMMANDS, SERVERS_AND_TOOLS

STOPS = 30
SLOW = {"rustc", "gofmt"}


@pytest.mark.parametrize("name", COMMANDS)
def test_99_percent_of_stacks_are_whole(record, name):
    profile = record(*COMMANDS[name])
    totals = summary(profile)
    assert totals["samples"] > 300 and totals["lost_pct"] < 1
    assert whole_share(profile) >= 0.99
    assert totals["whole_pct"] == pytest.approx(100 * whole_share(profile))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.thorough] * (name in SLOW)) for name in SERVERS_AND_TOOLS]
)
def test_99_5_percent_of_stacks_are_whole(record, scratch, name):
    (scratch / "work").mkdir()
    comm, command = SERVERS_AND_TOOLS[name](scratch / "work")
    profile = record(*command)
    totals = summary(profile, "--comm", comm)
    assert totals["samples"] > 500 and totals["lost_pct"] < 1
    assert whole_share(profile, "--comm", comm) >= 0.995
    if name == "redis-server":
        by_link, by_file = (samples_in(profile, "aeMain", "--module", m) for m in (name, "redis-check-rdb"))
        assert by_link == by_file > 100


def place_of(address, maps):
    for start, end, offset, path in re.findall(r"(\w+)-(\w+) ..x. (\w+) \S+ \d+ +(.*)", maps):
        if int(start, 16) <= address < int(end, 16):
            return Frame(path, address - int(start, 16) + int(offset, 16))
    raise AssertionError(f"{address:#x} is not code")


def callers_by_eu_stack(pid):
    """The main thread's frames from the signal's trampoline outwards, outermost first."""
    listing = run("eu-stack", "-p", pid, "-1", "-a", "-q", "-n", 0).stdout
    maps = Path(f"/proc/{pid}/maps").read_text()
    found = re.findall(r"#\d+ +0x(\w+)( - 1)?", listing)
    return without_the_handler([place_of(int(pc, 16) - bool(back), maps) for pc, back in reversed(found)])


def without_the_handler(frames):
    return list(frames[: next(i for i, frame in enumerate(frames) if frame.path.endswith("dwell.so"))])


def with_the_loop(ours, theirs):
    """Puts back the interpreter's own frames that Python's took the place of."""
    native = []
    for is_script, frames in itertools.groupby(ours, lambda frame: frame.path.endswith((".py", ">"))):
        if is_script:
            continue
        frames = list(frames)
        skipped = theirs[len(native) : theirs.index(frames[0], len(native))]
        assert bool(skipped) == bool(native) and all("python3" in frame.path for frame in skipped)
        native += skipped + frames
    return native


@pytest.mark.parametrize("name", ["clang++", "python3", "sqlite3"])
def test_frames_agree_one_by_one_with_eu_stack(daemon, spawn, build, name):
    def stopped():
        return os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1])

    child = spawn(*COMMANDS[name], env={"LD_PRELOAD": build("dwell.c", "-shared", "-fPIC", name="dwell.so")})
    assert stopped()
    session = daemon.attach(child.pid)
    expected = []
    for _ in range(STOPS):
        os.kill(child.pid, signal.SIGCONT)
        assert stopped()
        expected.append(callers_by_eu_stack(child.pid))
        daemon.ctl("mark", "next")

    profile = ProfileFile(daemon.detach(session))
    compared = set()
    for sample in profile.samples:
        leaf = profile.names[sample.frames[-1]].lines
        if leaf and leaf[0][0] == "dwell":
            stop = sum(time <= sample.time_ns for time, _ in profile.marks)
            # The last is the trampoline, which eu-stack alone does not treat as a return address.
            ours = without_the_handler(sample.frames)[:-1] + expected[stop][-1:]
            assert sample.end == WHOLE and with_the_loop(ours, expected[stop]) == expected[stop]
            compared.add(stop)
    assert len(compared) >= STOPS - 2 and len({tuple(frames) for frames in expected}) > STOPS / 3
