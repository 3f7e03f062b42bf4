"""The most samples that profd and perf take without a loss, and the most that the collector could read."""

import json
import re
import statistics

from harness import BUILD, run, summary
from measure import (
    chosen_parts,
    interleave,
    perf,
    perf_recorder,
    print_head,
    print_row,
    running_daemon,
    scratch_folder,
    spread,
    verdict,
    verdict_at_least,
)
from real_programs import COMMANDS

FREQUENCIES = [1000, 2000, 3000, 4000, 6000, 8000, 12000, 16000, 20000]
TRIES = 3
LARGE_MACHINE = 128 * 999
REPLAY_TARGET = 250_000
REPLAYS = 3


def on_both_cores(command):
    return ["sh", "-c", '"$@" & "$@"; wait', "sh", *command]


def profd_loses(folder, command, frequency):
    """It gets as much buffer as perf's two CPUs do."""
    with running_daemon("--ring-size", "64M", "--cpu-budget", "100%") as daemon:
        daemon.ctl("run", "-F", frequency, "-o", daemon.folder / "rate.profd", "--", *command)
        totals = summary(daemon.folder / "rate.profd")
    was_slowed = totals["samples"] < 0.9 * frequency * totals["cpu_ns"] / 1e9
    return totals["lost_samples"] > 0 or totals["whole_pct"] < 99 or was_slowed


def perf_loses(folder, command, frequency):
    run(*perf_recorder(folder, frequency=frequency), "--", *command)
    counts = run(*perf(folder, "report", "--stats", "-i", folder / "perf.data")).stdout
    assert "SAMPLE events" in counts
    return bool(re.search(r"LOST\w* events: +[1-9]", counts))


def highest_rate(loses, folder, command):
    """The highest at which most tries lose nothing, found by halving."""
    good, bad = -1, len(FREQUENCIES)
    while bad - good > 1:
        middle = (good + bad) // 2
        is_good = sum(loses(folder, command, FREQUENCIES[middle]) for _ in range(TRIES)) < TRIES / 2
        good, bad = (middle, bad) if is_good else (good, middle)
    return FREQUENCIES[good] if good >= 0 else 0


def without_loss():
    print_head(
        "The highest rate on each of two busy cores with none lost", "Program", "profd", "perf", "Target"
    )
    for name in ("python3", "sqlite3"):
        with scratch_folder() as folder:
            command = on_both_cores(COMMANDS[name])
            ours, theirs = (highest_rate(loses, folder, command) for loses in (profd_loses, perf_loses))
        print_row(name, f"{ours:,} Hz", f"{theirs:,} Hz", f"5 times: {verdict(ours >= 5 * theirs)}")


def replay(name, readers):
    """The first round finds every stack new."""
    rounds = [
        json.loads(line) for line in run(BUILD / "replay", readers, *COMMANDS[name]).stdout.splitlines()
    ]
    assert all(row["sent"] == row["samples"] and row["whole"] > 0.98 * row["sent"] for row in rounds)
    return rounds[1:]


def replayed():
    title = f"Replayed as from 128 CPUs, which send {LARGE_MACHINE:,} samples a second at 999 Hz"
    columns = ["CPU for each", "One reader, a second", "Two readers", "Cores at 999 Hz", "Target"]
    print_head(title, "Program", *columns)
    for name in ("sqlite3", "python3", "clang++"):
        runs = interleave(lambda: replay(name, 1), lambda: replay(name, 2), rounds=REPLAYS)
        one, two = (sum(each, []) for each in runs)
        each = [row["loop_ns"] / row["samples"] / 1e9 for row in one]
        rates = [[1e9 * row["samples"] / row["elapsed_ns"] for row in rows] for rows in (one, two)]
        cores = f"{statistics.median(each) * LARGE_MACHINE:.2f}"
        judged = f"{REPLAY_TARGET:,}: {verdict_at_least(rates[1], REPLAY_TARGET)}"
        print_row(name, spread(each, 1e6, " us"), *map(spread, rates), cores, judged)


for part in chosen_parts(replayed, without_loss):
    part()
