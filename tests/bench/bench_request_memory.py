"""The daemon's memory in a long session of -e requests."""

import os
import time

from harness import Child
from loaded_servers import postgres
from measure import (
    daemon_memory,
    is_level,
    mib,
    print_head,
    print_row,
    running_daemon,
    scratch_folder,
    verdict,
)

MINUTES = float(os.environ.get("BENCH_MINUTES", 60))
SIXTHS = 6
# An hour of these fits in the records that a session may have.
STEADY_RATE = 500
CONNECTION_RATE = 5


def memory(server):
    """
    One client stays connected. The other makes a connection, and so a process, for each request. A shorter
    run does the same work as the hour, faster.
    """
    steady, connecting = (round(rate * 60 / MINUTES) for rate in (STEADY_RATE, CONNECTION_RATE))
    with running_daemon("--frequency", 0) as daemon:
        daemon.attach(server.pid, "-e", "requests", "--max-time", f"{MINUTES + 5}m")
        options = ["-n", "-S", "-c", 4, "-T", round(MINUTES * 60) + 5, "postgres"]
        paces = (["-R", steady], ["-C", "-R", connecting])
        clients = [Child(*server.pgbench, *options, *pace) for pace in paces]
        peaks = []
        for _ in range(SIXTHS):
            end, peak = time.monotonic() + MINUTES * 60 / SIXTHS, 0
            while time.monotonic() < end:
                peak = max(peak, sum(daemon_memory(daemon)))
                time.sleep(1)
            peaks.append(peak)
        for client in clients:
            client.kill()
    title = f"A session of {MINUTES:g} minutes, with {steady} requests and {connecting} new backends a second"
    print_head(title, "The daemon's peak memory in each sixth", "Target")
    print_row(
        ", ".join(map(mib, peaks)), f"The second half within 5% of the first, {verdict(is_level(peaks))}"
    )


with scratch_folder() as database, postgres(database) as running:
    memory(running)
