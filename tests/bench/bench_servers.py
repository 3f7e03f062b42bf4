"""What redis-server and PostgreSQL lose to profd and to perf, under their own benchmark clients."""

import contextlib
import os
import statistics
import time

from fleet import reload
from harness import Child, children_of, wait_until
from loaded_servers import postgres, redis
from measure import (
    chosen_parts,
    daemon_seconds,
    interleave,
    median_with_interval,
    perf_recorder,
    print_head,
    print_row,
    ratios,
    running_daemon,
    scratch_folder,
    spread,
    verdict_at_least,
    verdict_at_most,
)

MOST_PAIRS = int(os.environ.get("PAIRS", 300))
BATCH_PAIRS = 50
LOSS_RESOLUTION = 0.006
PEER_RESOLUTION = 0.1
MOST_PEER_PAIRS = min(MOST_PAIRS, 100)  # each starts two profilers, and takes five seconds
RUN_SECONDS = 1  # two of the daemon's windows for system calls
RELOAD_SECONDS = 0.3  # for loading BPF programs, and for the first samples of the new segment
SETTLED = "count-syscalls = estimate\n"
IDLE = "frequency = 0\ncount-syscalls = sessions\nhistory-waits = no\n"
# Alone and magnified, each part of the default work takes few pairs to resolve.
MAGNIFIED = {
    "Sampling": ("frequency = 490\ncount-syscalls = sessions\nhistory-waits = no\n", 10),
    "Counting system calls": ("frequency = 0\ncount-syscalls = always\nhistory-waits = no\n", 50),
}
MAGNIFIED_PAIRS = min(MOST_PAIRS, 30)
LOSS_TARGET = 0.01
ROUNDS = 21  # of short runs, because the machine's speed changes within seconds
WARM_SECONDS = 0.8  # by then the code has been met and named


@contextlib.contextmanager
def with_profd(pid, *flags, session=False):
    with running_daemon(*flags) as daemon:
        if session:
            daemon.attach(pid)
        yield


@contextlib.contextmanager
def with_perf(pid, frequency):
    """It follows new children by itself, and has to be told of those that exist."""
    pids = ",".join(map(str, [pid, *children_of(pid)]))
    with scratch_folder() as folder:
        recorder = Child(*perf_recorder(folder, frequency=frequency), "-q", "-p", pids, "--control", "fd:0,1")
        assert recorder.ask("ping").startswith("ack")
        yield
        recorder.kill()


PROFILERS = {
    "None": lambda pid: contextlib.nullcontext(),
    "perf at 49 Hz": lambda pid: with_perf(pid, 49),
    "profd at 49 Hz, count-syscalls = always": lambda pid: with_profd(pid, "--count-syscalls", "always"),
    "perf at 999 Hz": lambda pid: with_perf(pid, 999),
    "profd at 999 Hz": lambda pid: with_profd(pid, session=True),
}


def compare(name, server):
    with scratch_folder() as folder, server(folder) as running:
        pid, load = running.pid, running.load
        lasting = children_of(pid).keys()

        def measure(profiler):
            # perf refuses to start if one of its processes has gone.
            wait_until(lambda: children_of(pid).keys() <= lasting, "the last client's backends to exit")
            with profiler(pid):
                warm = time.monotonic() + WARM_SECONDS
                while time.monotonic() < warm:
                    load()
                return load()

        results = interleave(*(lambda p=p: measure(p) for p in PROFILERS.values()), rounds=ROUNDS)
    title = f"{name}: the median of {ROUNDS} interleaved runs, and its 95% interval"
    print_head(title, "Profiler", "Requests a second", "p99", "Kept")
    bare = [rate for rate, _ in results[0]]
    for profiler, runs in zip(PROFILERS, results):
        rates, latencies = zip(*runs)
        kept = spread(ratios(rates, bare), 100, "%")
        print_row(profiler, spread(rates), spread(latencies, 1e6, " us"), kept)


def steady_rate(requests):
    before, began = requests(), time.monotonic()
    time.sleep(RUN_SECONDS)
    return (requests() - before) / (time.monotonic() - began)


def ratios_until(resolution, most, measure, beside):
    """Pairs are added until the interval is that narrow, or there are that many."""
    paired = []
    while not paired or (len(paired) < most and interval_width(paired) > resolution):
        paired += ratios(*interleave(measure, beside, rounds=min(BATCH_PAIRS, most - len(paired))))
    return paired


def paired_losses(server, working, most_pairs):
    """
    What the daemon takes with the settings `working`. The machine's speed drifts within seconds, so the two
    runs of a pair must be close in time. A reload switches the daemon between that work and none.
    Returns the losses, and the daemon's mean share of a core in each state.
    """
    shares = {working: [], IDLE: []}
    with scratch_folder() as folder, server(folder) as running, running.steady_load() as requests:
        settings = folder / "profd.conf"
        settings.write_text("")
        with running_daemon("--config", settings) as daemon:
            wait_until(lambda: not daemon.json("status")["syscalls"]["exact"], "estimates")

            def rate(text):
                if settings.read_text() != text:
                    settings.write_text(text)
                    reload(daemon)
                    time.sleep(RELOAD_SECONDS)
                    # A reload begins a segment, and finding its first lines takes 3% of a second. That is due
                    # once in ten minutes, not in every run. Reading history gets it done before the run.
                    daemon.json("report", "--since", "2s")
                before = daemon_seconds(daemon)
                served = steady_rate(requests)
                shares[text].append((daemon_seconds(daemon) - before) / RUN_SECONDS)
                return served

            kept = ratios_until(LOSS_RESOLUTION, most_pairs, lambda: rate(working), lambda: rate(IDLE))
    return [1 - share for share in kept], map(statistics.mean, shares.values())


def session_over_perf(server):
    """A client that never stops varies far less than one that is started for each run."""
    with scratch_folder() as folder, server(folder) as running, running.steady_load() as requests:

        def rate(name):
            with PROFILERS[name](running.pid):
                time.sleep(WARM_SECONDS)
                return steady_rate(requests)

        runs = (lambda: rate("profd at 999 Hz"), lambda: rate("perf at 999 Hz"))
        return ratios_until(PEER_RESOLUTION, MOST_PEER_PAIRS, *runs)


def interval_width(figures):
    _, low, high = median_with_interval(figures)
    return high - low


SERVERS = {
    "redis-server, SET from 50 clients": lambda folder: redis(folder, pinned=True),
    "PostgreSQL, SELECT from 4 clients": postgres,
}


def by_default():
    columns = "Server", "Pairs", "Loss", "Target", "The daemon's CPU, working; idle"
    print_head("Throughput lost to the default daemon", *columns)
    for name, server in SERVERS.items():
        losses, shares = paired_losses(server, SETTLED, MOST_PAIRS)
        judged = f"{LOSS_TARGET:.0%}: {verdict_at_most(losses, LOSS_TARGET)}"
        own = "; ".join(f"{share:.2%}" for share in shares)
        print_row(name, str(len(losses)), spread(losses, 100, "%"), judged, own)


def by_cause():
    print_head("Parts of that loss", "Server", "Part", "Magnified by", "Loss then", "Loss by default")
    for name, server in SERVERS.items():
        for part, (settings, times) in MAGNIFIED.items():
            losses, _ = paired_losses(server, settings, MAGNIFIED_PAIRS)
            print_row(name, part, str(times), spread(losses, 100, "%"), spread(losses, 100 / times, "%"))


def in_a_session():
    print_head("A session at 999 Hz, beside perf", "Server", "Pairs", "Of perf's throughput", "Target")
    for name, server in SERVERS.items():
        paired = session_over_perf(server)
        print_row(name, str(len(paired)), spread(paired), f"1: {verdict_at_least(paired, 1)}")


def beside_none():
    for name, server in SERVERS.items():
        compare(name, server)


for part in chosen_parts(by_default, by_cause, in_a_session, beside_none):
    part()
