"""What a traced call costs beside empty probes, and how long a thousand functions take to place."""

import time

from harness import BUILD, PROGRAMS, Child, run, view, wait_until
from measure import print_head, print_row, ratios, running_daemon, spread, verdict_at_most
from tracing import first_byte

ROUNDS = 9
CALLS = 50_000


def with_empty_probes(program, target):
    probes = Child(BUILD / "empty-probes", program, target.pid, "measured")
    assert probes.read_line() == "2"
    cost = float(target.ask(CALLS))
    probes.finish()
    return cost


def with_tracing(daemon, program, target):
    """The target's cost, the daemon's, and what profd subtracted, for one call."""
    session = daemon.attach(target.pid, "--trace", "measured")
    before = daemon.json("status")["cpu_ns"]
    cost = float(target.ask(CALLS))
    daemons = daemon.json("status")["cpu_ns"] - before
    (row,) = view(daemon.detach(session), "calls")
    assert row["calls"] == CALLS
    wait_until(lambda: first_byte(target.pid, program, "measured") != 0xCC, "the probes to go")
    return cost, daemons / CALLS, row["probe_cost_ns"] / CALLS


def one_call(daemon, program):
    target = Child(program)
    target.ask(1)
    rounds = [
        (with_empty_probes(program, target), *with_tracing(daemon, program, target)) for _ in range(ROUNDS)
    ]
    target.kill()
    floor, traced, daemons, subtracted = zip(*rounds)
    paired = ratios(traced, floor)
    print_head(
        "A traced call, in CPU time", "Empty probes", "--trace", "Ratio", "Target", "Subtracted", "In profd"
    )
    print_row(
        *(spread(each, 1, " ns") for each in (floor, traced)),
        spread(paired),
        f"at most 1.3: {verdict_at_most(paired, 1.3)}",
        *(spread(each, 1, " ns") for each in (subtracted, daemons)),
    )


def many_functions(daemon, program):
    target = Child(program, "wait")
    target.read_line()
    times = [time.monotonic()]
    session = daemon.attach(target.pid, "--trace", "many_*")
    times.append(time.monotonic())
    daemon.detach(session)
    times.append(time.monotonic())
    wait_until(
        lambda: all(first_byte(target.pid, program, f"many_{n}") != 0xCC for n in ("000", "999")),
        "the probes to go",
    )
    times.append(time.monotonic())
    target.kill()
    print_head("1,000 functions, in elapsed time", "Attach", "Detach", "Until the probes have gone")
    print_row(*(f"{after - before:.2f} s" for before, after in zip(times, times[1:])))


with running_daemon("--frequency", 0) as started:
    for name, measure in (("call_loop", one_call), ("awkward", many_functions)):
        run("gcc", "-O2", "-no-pie", "-o", started.folder / name, PROGRAMS / f"{name}.c")
        measure(started, started.folder / name)
