"""Reports of 1 and 10 million samples, beside go tool pprof on our export of the same data."""

import itertools
import random

from harness import PROFCTL, profctl
from measure import cost, medians, print_head, print_row, scratch_folder, spread, verdict
from measure import verdict_at_least, verdict_at_most
from synthetic import MS, Profile

SIZES = (10**6, 10**7)
STACKS = 100_000
FUNCTIONS = 5_000
THREADS = 8
ROUNDS = 3
PEER_VIEWS = {"functions": "-top", "call-tree": "-tree"}
TARGET = 5
OWN_ROUNDS = 9
OWN_TARGETS = ((0.5, " s"), (128, " MiB"))


def add_stacks(profile, rng):
    """Each new stack branches off an earlier one, as a program's do. They average about 25 frames."""
    frames = [
        profile.frame((f"ns{n % 50}::function{n}", f"/src/file{n % 500}.cc", line))
        for n in range(FUNCTIONS)
        for line in range(1, 5)
    ]
    stacks = [rng.choices(frames, k=12)]
    while len(stacks) < STACKS:
        trunk = rng.choice(stacks)
        stacks.append(trunk[: len(trunk) - rng.randrange(3)] + rng.choices(frames, k=rng.randint(1, 4)))
    return [profile.stack(stack) for stack in stacks]


def write_profile(path, count):
    rng = random.Random(1)
    profile = Profile()
    tasks = [profile.task(tid=100 + n) for n in range(THREADS)]
    ends = [f" {MS} {rng.choice(tasks)} {stack} 0 0\n" for stack in add_stacks(profile, rng)]
    popularity = list(itertools.accumulate((rank + 1) ** -0.7 for rank in range(STACKS)))
    drawn = rng.choices(ends, cum_weights=popularity, k=count)
    profile.now = count * MS // THREADS
    return profile.save(path, more=(f"sample {n * MS // THREADS}{end}" for n, end in enumerate(drawn)))


def compare(folder, count):
    """Prints a row for each view, and returns our figures."""
    path, exported = write_profile(folder / "big.profd", count), folder / "big.pb.gz"
    profctl("export", path, "-o", exported)
    ours = {}
    for name, flag in PEER_VIEWS.items():
        rounds = [
            (cost(PROFCTL, "report", path, "-v", name), cost("go", "tool", "pprof", flag, exported))
            for _ in range(ROUNDS)
        ]
        ours[name], theirs = map(medians, zip(*rounds))
        faster = [peer[0] / own[0] for own, peer in rounds]
        figures = (f"{seconds:.2f} s, {mib:.0f} MiB" for seconds, mib in (ours[name], theirs))
        print_row(
            f"`{name}` of {count:,} samples",
            *figures,
            f"{spread(faster)} times faster",
            f"{TARGET}x",
            verdict_at_least(faster, TARGET),
        )
    return ours


def alone(path):
    print_head(f"Reports of {SIZES[-1]:,} samples", "View", "CPU time", "Memory")
    for name in ("summary", *PEER_VIEWS, "timeline"):
        runs = zip(*(cost(PROFCTL, "report", path, "-v", name) for _ in range(OWN_ROUNDS)))
        cells = (
            f"{spread(figures, 1, unit)}; {target}: {verdict_at_most(figures, target)}"
            for figures, (target, unit) in zip(runs, OWN_TARGETS)
        )
        print_row(name, *cells)


def main(folder):
    title = f"Reports of {STACKS:,} stacks: CPU time and peak memory (median of {ROUNDS})"
    print_head(title, "Measure", "profd", "go tool pprof", "Ratio", "Target", "Result")
    small, large = (compare(folder, count) for count in SIZES)
    growth = SIZES[1] // SIZES[0]
    for name in PEER_VIEWS:
        for what, before, after in zip(("time", "memory"), small[name], large[name]):
            print_row(
                f"`{name}`: {what} for {growth}x the samples",
                "",
                "",
                f"{after / before:.1f}x",
                f"at most {growth}x",
                verdict(after <= growth * before),
            )
    alone(folder / "big.profd")


if __name__ == "__main__":
    with scratch_folder() as scratch:
        main(scratch)
