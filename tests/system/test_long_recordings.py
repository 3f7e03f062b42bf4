"""A report that needs no times tallies equal samples as it reads them. Its answer must be the same."""

import json
import random
import resource

import pytest
from harness import PROFCTL, profctl, run
from synthetic import MS, Profile

VIEWS = "summary advice functions call-tree hot-path modules lines symbols processes threads marks".split()
MARKS = {"warm": 110_000 * MS, "load": 130_000 * MS}


def write(path, count, marks_come_late=False):
    """Neighbouring samples are out of order, as they are around a real mark."""
    rng = random.Random(1)
    profile = Profile()
    tasks = [profile.task(), profile.task(tid=101, thread="pool"), profile.task(200, comm="other")]
    stacks = [profile.stack(f"main:{n % 3 + 1};work{n % 17}:{n + 1};libc!read") for n in range(50)]
    # Some have a weight of their own, are truncated or are in the kernel.
    kinds = [f" {MS} {task} {stack} 0 0\n" for task in tasks for stack in stacks]
    kinds += [f" {3 * MS} {tasks[0]} {stacks[0]} 0 0\n", f" {MS} {tasks[1]} {stacks[1]} 2 1\n"]
    chosen = rng.choices(kinds, [rng.random() for _ in kinds], k=count)
    samples = (f"sample {(n ^ 3) * MS}{kind}" for n, kind in enumerate(chosen))
    marks = [f"mark {time} {profile.string(text)} {profile.string('')}\n" for text, time in MARKS.items()]
    profile.now = count * MS
    lines = [*samples, f"flush {profile.now} 0\n", *marks] if marks_come_late else [*marks, *samples]
    return profile.save(path, more=lines)


def answer(source, name, *flags):
    return json.loads(profctl("report", source, "-v", name, "--json", "-n", 0, *flags).stdout)


@pytest.mark.parametrize("marks_come_late", [False, True])
def test_each_view_is_as_with_every_sample(scratch, marks_come_late):
    source = write(scratch / "long.profd", 160_000, marks_come_late)
    for name in VIEWS:
        with_times = json.dumps(answer(source, name, "--from", "0s")).replace(" --from 0s", "")
        assert answer(source, name) == json.loads(with_times), name
    assert [row["samples"] for row in answer(source, "marks")["rows"]] == [110_000, 20_000, 30_000]


@pytest.mark.plain_build
def test_its_memory_does_not_grow_with_the_samples(scratch):
    def report(*flags):
        def limit():
            resource.setrlimit(resource.RLIMIT_DATA, (32 * 2**20,) * 2)

        return run(PROFCTL, "report", source, *flags, preexec_fn=limit, status=None)

    source = write(scratch / "long.profd", 600_000)
    assert "600,000 samples" in report().stdout
    assert "memory" in report("-v", "timeline").stderr
