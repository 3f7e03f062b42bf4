"""The memory and CPU time of an always-on daemon, while real programs keep two cores busy."""

import itertools
import subprocess
import time

from measure import MEMORY_TARGET, MIB, daemon_memory, mib, print_head, print_row, running_daemon, verdict
from real_programs import COMMANDS

SLEEPERS = 200
LANES = 2
SECONDS = 90  # long enough for the daemon to start afresh with its recent samples several times


def peak_under_load(daemon):
    commands = itertools.cycle(COMMANDS.values())
    lanes, peak, end = [None] * LANES, (0, 0), time.monotonic() + SECONDS
    while time.monotonic() < end:
        for i, lane in enumerate(lanes):
            if lane is None or lane.poll() is not None:
                lanes[i] = subprocess.Popen(next(commands), stdout=subprocess.DEVNULL)
        peak = max(peak, daemon_memory(daemon), key=sum)
        time.sleep(0.2)
    for lane in lanes:
        lane.wait()
    return peak


def main():
    sleepers = [subprocess.Popen(["sleep", "infinity"]) for _ in range(SLEEPERS)]
    with running_daemon() as daemon:
        before = daemon.json("status")
        anonymous, maps = peak_under_load(daemon)
        after = daemon.json("status")
    for sleeper in sleepers:
        sleeper.kill()

    total = anonymous + maps
    cores = (after["cpu_ns"] - before["cpu_ns"]) / (after["uptime_ns"] - before["uptime_ns"])
    title = f"Always-on for {SECONDS} s, with {LANES} busy lanes and {SLEEPERS} sleeping processes"
    target = f"Total (target {MEMORY_TARGET // MIB} MiB)"
    print_head(title, "Peak anonymous", "BPF maps", target, "The daemon's CPU")
    print_row(
        mib(anonymous),
        mib(maps),
        f"{mib(total)}, {verdict(total <= MEMORY_TARGET)}",
        f"{100 * cores:.2f}% of a core",
    )


if __name__ == "__main__":
    main()
