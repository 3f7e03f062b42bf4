"""The memory of an always-on daemon, while real programs keep two cores busy."""

import os
import re
import statistics
import time
from pathlib import Path

from compilers import compiling
from harness import Child
from measure import MIB, daemon_memory, is_level, mib, print_head, print_row, running_daemon, verdict

MINUTES = float(os.environ.get("BENCH_MINUTES", 60))
PARTS = 6
TARGET = 24 * MIB


def readings(daemon):
    """For one part of the time."""
    end = time.monotonic() + 60 * MINUTES / PARTS
    while time.monotonic() < end:
        yield sum(daemon_memory(daemon))
        time.sleep(0.2)


def percentile_99(sizes):
    return statistics.quantiles(sizes, n=100)[-1]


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
    with running_daemon() as daemon, compiling():
        parts, samples = [], [0]
        for _ in range(PARTS):
            parts.append(list(readings(daemon)))
            samples.append(daemon.json("status")["samples"])
        maps = daemon_memory(daemon)[1]

    title = f"The default daemon beside compilers, for {MINUTES:g} minutes"
    print_head(title, "Memory", "MiB in each sixth", f"Under {mib(TARGET)}", "Level")
    for name, figure in (("Median", statistics.median), ("99th percentile", percentile_99), ("Peak", max)):
        sizes = list(map(figure, parts))
        each = ", ".join(f"{size / MIB:.1f}" for size in sizes)
        print_row(name, each, verdict(max(sizes) <= TARGET), verdict(is_level(sizes)))
    print("\nSamples in each sixth:", *(f"{after - before:,}" for before, after in zip(samples, samples[1:])))
    print(f"Of that memory, {mib(maps)} is BPF maps.")
    print(f"bpftrace has {mib(peer_anonymous)} of anonymous memory, and {mib(peer_resident)} resident.")


main()
