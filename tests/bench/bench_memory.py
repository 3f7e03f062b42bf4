"""The memory and CPU time of an always-on daemon, while real programs keep two cores busy."""

import itertools
import os
import re
import subprocess
import time
from pathlib import Path

from harness import Child
from measure import (
    MIB,
    daemon_memory,
    daemon_seconds,
    mib,
    print_head,
    print_row,
    running_daemon,
    spread,
    verdict,
    verdict_at_most,
)
from real_programs import COMMANDS

SLEEPERS = 200
LANES = 2
MINUTES = float(os.environ.get("BENCH_MINUTES", 60))
PARTS = 6
MEMORY_TARGET = 24 * MIB
CPU_TARGET = 0.003


def peaks_under_load(daemon):
    """For each part of the time, the peak memory and the share of a core."""
    commands, lanes, peaks = itertools.cycle(COMMANDS.values()), [None] * LANES, []
    shares = []
    for _ in range(PARTS):
        before = daemon_seconds(daemon)
        peak, end = (0, 0), time.monotonic() + 60 * MINUTES / PARTS
        while time.monotonic() < end:
            for i, lane in enumerate(lanes):
                if lane is None or lane.poll() is not None:
                    lanes[i] = subprocess.Popen(next(commands), stdout=subprocess.DEVNULL)
            peak = max(peak, daemon_memory(daemon), key=sum)
            time.sleep(0.2)
        peaks.append(peak)
        shares.append((daemon_seconds(daemon) - before) / (60 * MINUTES / PARTS))
    for lane in lanes:
        lane.wait()
    return peaks, shares


def bpftrace_memory():
    """Once it has started. It would sample the whole machine, so it is held to a name that nothing has."""
    probe = (
        'profile:hz:49 /comm == "profd-bench"/ { @[ustack, kstack] = count(); } interval:s:1 { print(1); }'
    )
    peer = Child("bpftrace", "-q", "-B", "line", "-e", probe)
    assert peer.read_line() == "1"
    memory = dict(re.findall(r"^(\w+):\s+(\d+) kB", Path(f"/proc/{peer.pid}/status").read_text(), re.M))
    peer.kill()
    return 1024 * int(memory["RssAnon"]), 1024 * int(memory["VmRSS"])


def main():
    peer_anonymous, peer_resident = bpftrace_memory()
    sleepers = [subprocess.Popen(["sleep", "infinity"]) for _ in range(SLEEPERS)]
    with running_daemon() as daemon:
        peaks, shares = peaks_under_load(daemon)
        samples = daemon.json("status")["samples"]
    for sleeper in sleepers:
        sleeper.kill()

    anonymous, maps = max(peaks, key=sum)
    totals = [sum(peak) for peak in peaks]
    is_level = max(totals[PARTS // 2 :]) <= 1.05 * max(totals[: PARTS // 2])
    print_head(
        f"Always-on for {MINUTES:g} minutes, with {LANES} busy lanes and {SLEEPERS} sleeping processes",
        "Measure",
        "Figure",
        "Target",
    )
    print_row(
        "Peak anonymous memory; BPF maps",
        f"{mib(anonymous)}; {mib(maps)}",
        f"{mib(MEMORY_TARGET)}: {verdict(max(totals) <= MEMORY_TARGET)}",
    )
    print_row(
        "Their peak in each sixth",
        ", ".join(f"{total / MIB:.1f}" for total in totals),
        f"Level: {verdict(is_level)}",
    )
    print_row(
        "bpftrace's anonymous memory; all that is resident",
        f"{mib(peer_anonymous)}; {mib(peer_resident)}",
        "",
    )
    print_row(
        f"The daemon's CPU, for {samples:,} samples",
        spread(shares, 100, "% of a core"),
        f"{CPU_TARGET:.1%}: {verdict_at_most(shares, CPU_TARGET)}",
    )


main()
