"""A traced program does just what it does untraced, whatever happens to profd."""

import re
import signal
import time

import pytest
from harness import PROGRAMS, folded, run, summary, wait_until
from test_go import go
from tracing import MS, calls, counts, first_byte, samples_in, tracing, warnings

BREAKPOINT = 0xCC


@pytest.fixture
def unharmed(record):
    """Records a command, and checks that its output and exit status are those of a plain run."""

    def compare(*command, flags):
        plain = run(*command, status=None)
        path = record(*command, flags=flags, status=plain.returncode)
        assert record.output == plain.stdout
        return path

    return compare


@pytest.fixture
def fixed(build):
    return build("traced.c", "-no-pie")


def test_exceptions_pass_through_and_end_the_calls_that_they_leave(unharmed, build):
    program = build("thrower.cpp", compiler="g++")
    path = unharmed(
        program,
        20,
        flags=[*tracing("shop::basket::add", "thrower:shop::fill"), "--only-within", "shop::fill*"],
    )
    rows = calls(path)
    assert counts(path) == {"shop::basket::add": 20, "shop::fill<long>": 10, "shop::fill<int>": 10}
    assert all(row["timed_calls"] == row["calls"] and row["min_ns"] >= MS for row in rows.values())
    assert rows["shop::basket::add"]["application_inclusive_ns"] < 20 * 4 * MS
    assert samples_in(path, "while_inside") and not samples_in(path, "once_caught")


def test_rust_panics(unharmed, scratch):
    run("/usr/bin/rustc", "-O", "-o", scratch / "panicker", PROGRAMS / "panicker.rs")
    row = calls(unharmed(scratch / "panicker", flags=tracing("panicker::risky")))["panicker::risky"]
    assert row["calls"] == 20 and row["timed_calls"] >= 19


def test_longjmp_and_fibres(unharmed, fixed):
    rows = calls(unharmed(fixed, "leaps=20", "switches=100", flags=tracing("leap", "yield", "swapcontext")))
    assert (rows["leap"]["calls"], rows["leap"]["timed_calls"]) == (21, 21)
    assert rows["leap"]["min_ns"] >= 0.9 * MS
    # Each fibre is left in its last call.
    assert (rows["yield"]["calls"], rows["yield"]["timed_calls"]) == (100, 98)
    assert rows["swapcontext"]["calls"] == 200


def test_go_whose_stacks_move(unharmed, scratch):
    go("build", "-ldflags=-s -w", "-o", scratch / "goroutines", PROGRAMS / "goroutines.go")
    rows = calls(unharmed(scratch / "goroutines", flags=tracing("main.climb", "main.risky", "main.attempt")))
    expected = {"main.climb": 1600, "main.risky": 8, "main.attempt": 8}
    assert {name: row["calls"] for name, row in rows.items()} == expected
    assert {name: row["timed_calls"] for name, row in rows.items()} == expected
    assert rows["main.climb"]["min_ns"] >= 19 * MS and rows["main.climb"]["application_inclusive_ns"] is None


def test_a_process_under_seccomp_survives(unharmed, fixed):
    assert counts(unharmed(fixed, "confined=100", flags=tracing("tiny"))) == {"tiny": 100}


def test_code_that_cannot_be_probed_safely_is_left_alone(unharmed, build):
    path = unharmed(build("awkward.c"), flags=tracing("odd_*"))
    assert counts(path) == {"odd_lock": 1, "odd_vector": 1, "odd_empty": 1, "odd_data": 1, "odd_overlap": 0}
    assert calls(path)["odd_empty"]["timed_calls"] == 1
    assert "cannot fully trace 'odd_overlap'" in warnings(path)


def test_a_whole_program_and_its_c_library_can_be_traced(unharmed, build):
    """It is static, so that placing its probes takes no lock of any other process."""
    program = build("traced.c", "-g", "-static", "-fcf-protection")
    commands = ("threads=10", "shapes=6", "indirect=5", "leaps=4", "switches=4", "fork=3")
    path = unharmed(program, *commands, flags=tracing("traced:*"))
    assert len(counts(path)) > 800 and counts(path)["_start"] == 1 and counts(path)["printf"] == len(commands)
    assert "refused" not in warnings(path) and "missed" not in warnings(path)


def links_and_events(daemon):
    """The descriptors that can hold a probe. Its others come and go with the files that processes map."""
    listing = run("ls", "-l", f"/proc/{daemon.pid}/fd", status=None).stdout
    return len(re.findall(r"bpf.link|perf_event", listing))


@pytest.mark.parametrize("without, pattern, count", [("", "many_*", 1000), ("multi-uprobes", "many_00*", 10)])
def test_many_functions_are_placed_and_removed_while_the_api_answers(
    start_daemon, spawn, build, monkeypatch, without, pattern, count
):
    monkeypatch.setenv("PROFD_WITHOUT", without)
    daemon, program = start_daemon(), build("awkward.c")
    target = spawn(program, "wait")
    target.read_line()
    before = links_and_events(daemon)
    session = daemon.attach(target.pid, *tracing(pattern))
    target.ask("go")
    assert links_and_events(daemon) > before
    path = daemon.detach(session)
    assert daemon.answers()
    assert list(counts(path).values()) == [1] * count
    wait_until(lambda: links_and_events(daemon) == before, "the probes to be closed")


def test_only_the_sessions_processes_get_probes_and_lose_them_at_the_end(daemon, spawn, fixed):
    target, bystander = spawn(fixed), spawn(fixed)
    assert target.ask("repeat=9") == bystander.ask("repeat=9")
    session = daemon.attach(target.pid, *tracing("tiny"))
    latecomer = spawn(fixed)
    assert target.ask("repeat=9") == bystander.ask("repeat=9") == latecomer.ask("repeat=9")
    probed = [first_byte(child.pid, fixed, "tiny") == BREAKPOINT for child in (target, bystander, latecomer)]
    assert probed == [True, False, False]
    assert counts(daemon.detach(session)) == {"tiny": 9}
    wait_until(lambda: first_byte(target.pid, fixed, "tiny") != BREAKPOINT, "the probe to go")


def test_killing_profd_in_mid_trace_changes_nothing(daemon, spawn, fixed):
    expected = run(fixed, "threads=20000", "fork=100").stdout.split()
    target = spawn(fixed)
    target.ask("repeat=0")
    daemon.attach(target.pid, *tracing("tiny", "repeat"))
    target.send("threads=20000")
    wait_until(lambda: daemon.json("list")["rows"][0]["samples"] > 500, "the first calls")
    daemon.process.kill()
    assert [target.read_line(), target.ask("fork=100")] == expected
    daemon.process.wait()
    wait_until(lambda: first_byte(target.pid, fixed, "tiny") != BREAKPOINT, "the probe to go")
    assert target.finish() == 0


def test_a_stopped_profd_holds_nobody_for_long_and_owns_up(start_daemon, spawn, fixed):
    daemon, target = start_daemon("--ring-size", "1M"), spawn(fixed)
    target.ask("repeat=0")
    session = daemon.attach(target.pid, *tracing("tiny"))
    daemon.process.send_signal(signal.SIGSTOP)
    start = time.monotonic()
    assert [target.ask("fork=100") for _ in range(20)] == ["12800"] * 20
    assert time.monotonic() - start < 20, "only the first child waits"
    target.ask("repeat=20000")
    daemon.process.send_signal(signal.SIGCONT)
    path = daemon.detach(session)
    assert "may have missed" in warnings(path) and "counts are too low" in warnings(path)


def test_stacks_look_the_same_with_tracing_on_and_off(record, fixed):
    def chains(path):
        """Without those that end in `tiny`, where no tick may land unless it is probed."""
        stacks = (tuple(name for name in frames if not name.endswith("_[k]")) for frames, _ in folded(path))
        callers = (frames[:-1] if frames[-1] == "tiny" else frames for frames in stacks)
        return {frames for frames in callers if frames[-1] in ("repeat", "in_inner", "in_outer")}

    plain = record(fixed, "repeat=100000000", "timed")
    path = record(
        fixed, "repeat=20000", "timed", flags=["-F", 4999, *tracing("tiny", "repeat", "outer", "inner")]
    )
    assert chains(path) == chains(plain)
    assert summary(path)["whole_pct"] >= 99.5
