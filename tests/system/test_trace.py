"""--trace and --only-within, on programs whose calls are known."""

import json
from pathlib import Path

import pytest
from harness import PROGRAMS, folded, one_line_error, profctl, summary, view, wait_until
from tracing import MS, calls, counts, samples_in, tracing, warnings

BUILDS = {
    "gcc": ("gcc", "-g"),
    "unoptimized": ("gcc", "-g", "-O0", "-fno-omit-frame-pointer"),
    "clang and lld": ("clang", "-g", "-fuse-ld=lld"),
    "static, with CET": ("gcc", "-g", "-static", "-fcf-protection"),
}
SOURCE = (PROGRAMS / "traced.c").read_text().splitlines()
FIRST, LAST = (
    1 + next(i for i, line in enumerate(SOURCE) if text in line) for text in ("block begins", "block ends")
)
BLOCK = f"traced.c:{FIRST}-{LAST}"


@pytest.fixture
def traced(build, monkeypatch):
    library = build("traced.c", "-shared", "-fPIC", "-Wl,-Bsymbolic", name="libtraced.so")
    monkeypatch.setenv("TRACED_LIBRARY", str(library))
    return build("traced.c", "-g")


@pytest.fixture
def target(traced, spawn):
    child = spawn(traced)
    child.ask("repeat=0")
    return child


def by_module(source, function):
    return {row["module"]: row["calls"] for row in view(source, "calls") if row["function"] == function}


def test_counts_are_exact_with_eight_threads_and_the_probes_cost_is_subtracted(record, traced):
    path = record(traced, "threads=5000", flags=tracing("tiny", "repeat", "early", "outer"))
    rows = calls(path)
    assert counts(path) == {"tiny": 40000, "repeat": 8, "early": 1, "outer": 0}
    assert rows["tiny"]["timed_calls"] == 40000
    busy = [row["tid"] for row in view(path, "threads") if row["tid"] != row["pid"]]
    assert [counts(path, "--tid", tid)["tiny"] for tid in busy] == [5000] * 8

    # The loop does next to nothing, so nearly all of the CPU time is the probes'.
    cpu_ns = view(path, "processes")[0]["cpu_ns"]
    assert cpu_ns / 3 < rows["tiny"]["probe_cost_ns"] < 3 * cpu_ns
    assert rows["repeat"]["subtracted_ns"] > cpu_ns / 4
    assert rows["repeat"]["application_inclusive_ns"] < 0.75 * cpu_ns
    assert "a call" in profctl("report", path, "-v", "calls").stdout
    assert "hot enough to distort" in warnings(path) and "'tiny'" in warnings(path)

    stacks = {tuple(frames[-3:]): value for frames, value in folded(path, "-e", "calls")}
    assert stacks[("repeat_in_thread", "repeat", "tiny")] == pytest.approx(40000, rel=0.05)


def test_times_are_right(record, traced):
    patterns = tracing("outer", "inner", "doze", "descend")
    path = record(traced, "timed", "uneven=30000", "descend=5000", flags=patterns)
    outer, inner, doze, descend = (calls(path)[name] for name in patterns[1::2])
    by_its_clock = int(record.output.split()[0])

    assert outer["elapsed_inclusive_ns"] == pytest.approx(by_its_clock, rel=0.02)
    assert outer["elapsed_inclusive_ns"] == outer["elapsed_exclusive_ns"] + inner["elapsed_inclusive_ns"]
    assert outer["elapsed_inclusive_ns"] - outer["application_inclusive_ns"] >= 99 * MS
    # These clocks run on while a virtual CPU is stolen.
    assert 180 * MS < outer["application_inclusive_ns"] < 270 * MS
    assert 90 * MS < outer["application_exclusive_ns"] < 150 * MS
    assert 45 * MS < inner["application_inclusive_mean_ns"] < 75 * MS

    assert doze["min_ns"] < MS and 29 * MS <= doze["p99_ns"] <= doze["max_ns"]
    assert doze["mean_ns"] == doze["elapsed_inclusive_ns"] // 200
    report = json.loads(profctl("report", path, "-v", "calls", "--json", "--focus", "^doze$").stdout)
    assert [row["function"] for row in report["rows"]] == ["doze"]
    assert sum(row["calls"] for row in report["histogram"]) == 200
    assert 5 <= sum(row["calls"] for row in report["histogram"] if row["to_ns"] > 30 * MS) < 20

    assert (descend["calls"], descend["timed_calls"]) == (5000, 5000)
    assert descend["elapsed_inclusive_ns"] == descend["max_ns"] == descend["elapsed_exclusive_ns"] >= 19 * MS

    chains = {tuple(frames[1:]): value for frames, value in folded(path, "-e", "traced")}
    assert chains[("outer", "inner")] == pytest.approx(inner["elapsed_exclusive_ns"] / 1000, abs=2)
    assert chains[("outer",)] == pytest.approx(outer["elapsed_exclusive_ns"] / 1000, abs=2)


@pytest.mark.parametrize("kind", BUILDS)
def test_every_way_out_of_a_function_or_a_block_is_found(record, build, kind):
    compiler, *flags = BUILDS[kind]
    patterns = ("tail_*", "by_table", "with_cold_part", "count_down", "second_name", "tiny", "memrchr", BLOCK)
    program = build("traced.c", *flags, compiler=compiler)
    path = record(program, "shapes=12", "indirect=1000", "blocks=10", flags=tracing(*patterns))
    rows = calls(path)

    assert 1000 <= rows.pop("memrchr")["calls"] < 1010
    once_a_round = (
        "tail_caller",
        "tail_to_library",
        "tail_by_pointer",
        "by_table",
        "with_cold_part",
        "count_down",
    )
    expected = {**dict.fromkeys(once_a_round, 12), "tail_callee": 14, "tiny": 12, BLOCK: 3}
    assert {name: row["calls"] for name, row in rows.items()} == expected
    assert {name: row["timed_calls"] for name, row in rows.items()} == expected
    assert rows["tail_caller"]["min_ns"] >= 0.9 * MS and rows["by_table"]["max_ns"] >= 0.9 * MS
    assert rows["tail_caller"]["elapsed_exclusive_min_ns"] < 0.5 * MS
    assert rows[BLOCK]["min_ns"] >= 10 * MS
    assert "--trace" not in warnings(path) and "cannot" not in warnings(path)


def test_a_block_has_none_of_the_time_around_it(record, traced):
    rows = calls(record(traced, "blocks=10", flags=tracing(f" ./{BLOCK} ", "three_parts")))
    assert rows["three_parts"]["elapsed_inclusive_ns"] - rows[BLOCK]["elapsed_inclusive_ns"] >= 3 * 39 * MS


def test_a_block_within_itself_counts_its_time_once(record, traced):
    line = 1 + next(i for i, text in enumerate(SOURCE) if "descend(depth - 1)" in text)
    (row,) = view(record(traced, "descend=50", flags=tracing(f"traced.c:{line}")), "calls")
    assert row["calls"] == 50
    assert row["elapsed_inclusive_ns"] == row["elapsed_exclusive_ns"] == row["max_ns"] >= 19 * MS


def test_children_programs_and_libraries_are_traced_from_their_first_call(record, traced):
    script = f"{traced} fork=100 exec=20 load=3 load=4; true"
    path = record("sh", "-c", script, flags=tracing("tiny", "libtraced:early"))
    assert by_module(path, "tiny") == {"traced": 120, "libtraced.so": 7}
    assert by_module(path, "early") == {"libtraced.so": 2}
    assert counts(path, "--module", "libtraced.so") == {"tiny": 7, "early": 2}
    assert record.output.split()[0] == "12800"
    assert "missed" not in warnings(path)

    path = record("sh", "-c", "/bin/true & " * 4 + "wait", flags=tracing("libc:exit"))
    assert counts(path) == {"exit": 4} and warnings(path) == ""


@pytest.mark.parametrize("without", ["", "multi-uprobes"])
def test_probes_outlast_an_exec_by_another_thread_than_the_first(record, traced, monkeypatch, without):
    monkeypatch.setenv("PROFD_WITHOUT", without)
    path = record(traced, "repeat=5", "usurp=30", flags=tracing("tiny"))
    assert counts(path) == {"tiny": 35}
    # Single probes are usually back before the program runs, but not on a busy machine.
    assert without or "may have missed the first calls" in warnings(path)


def test_no_children_leaves_them_out(record, traced):
    path = record(traced, "repeat=5", "fork=100", flags=["--no-children", *tracing("tiny")])
    assert counts(path) == {"tiny": 5}


@pytest.mark.parametrize("kind", ["gcc", "static, with CET"])
def test_single_probes_are_exact_for_the_command_and_say_when_a_child_is_not(
    record, traced, build, monkeypatch, kind
):
    """As on Linux 6.1."""
    monkeypatch.setenv("PROFD_WITHOUT", "multi-uprobes,sleepable-tracepoints")
    loads = ["load=3"] if kind == "gcc" else []
    path = record(
        build("traced.c", *BUILDS[kind][1:]), "threads=100", *loads, flags=tracing("tiny", "traced:early")
    )
    assert by_module(path, "tiny") == {"traced": 800, **({"libtraced.so": 3} if loads else {})}
    assert counts(path)["early"] == 1 and "missed" not in warnings(path)

    if loads:
        path = record(traced, "fork=100", flags=tracing("tiny"))
        assert "may have missed the first calls" in warnings(path)


def test_calls_obey_marks_and_pauses_and_can_be_compared(daemon, target):
    session = daemon.attach(target.pid, *tracing("tiny", "doze"))
    other = daemon.attach(target.pid, *tracing("tiny"))
    target.ask("repeat=100")
    target.ask("uneven=1000")
    daemon.ctl("mark", "second")
    target.ask("repeat=30")
    target.ask("uneven=40000")
    daemon.ctl("pause", "--session", session)
    target.ask("repeat=1000")
    daemon.ctl("resume", "--session", session)
    target.ask("repeat=4")
    assert {row["function"]: row["calls"] for row in daemon.json("report", session, "-v", "calls")["rows"]}[
        "tiny"
    ] == 134
    path = daemon.detach(session)
    target.ask("repeat=2")

    assert counts(path, "--phase", "start") == {"tiny": 100, "doze": 200}
    assert counts(path, "--phase", "second") == {"tiny": 34, "doze": 200}
    assert counts(path, "--ignore", "doze") == {"tiny": 134}
    assert counts(daemon.detach(other)) == {"tiny": 1136}
    assert samples_in(path, "tiny", "-e", "calls", "--phase", "start") == 100

    recent = daemon.folder / "recent.profd"
    profctl("save", path, "--since", "1h", "-o", recent)
    assert calls(recent) == calls(path)

    phases = ("--before-phase", "start", "--after-phase", "second")
    rows = json.loads(profctl("diff", path, path, "-e", "traced", *phases, "--json").stdout)["rows"]
    assert rows[0]["name"] == "doze" and rows[0]["after"] >= 199 * MS > rows[0]["before"]


def test_a_diff_can_gate_on_traced_time(record, traced):
    before, after = (
        record(traced, f"shapes={rounds}", flags=tracing("tail_callee")) for rounds in (100, 600)
    )
    profctl("diff", before, after, "-e", "traced", "--fail-above", 10, status=4)


def test_only_within_collects_nothing_outside(record, traced):
    flags = [
        "-e",
        "cpu,syscalls:1",
        "--only-within",
        "inner",
        "--only-within",
        "with_cold_part",
        "--count",
        "task-clock",
        *tracing("tiny"),
    ]
    path = record(traced, "spin=50", "timed", "repeat=100", "shapes=4", "spin=50", flags=flags)
    assert samples_in(path, "in_inner") == pytest.approx(100, rel=0.25)
    within = {"inner", "with_cold_part", "with_cold_part_[i]", "[profd overhead]_[k]"}
    assert [frames for frames, _ in folded(path) if not within & set(frames)] == []
    assert counts(path) == {"tiny": 4}
    assert 0.9 < summary(path, "-e", "task-clock")["total"] / summary(path)["cpu_ns"] < 1.5
    assert (
        samples_in(path, "inner", "-e", "syscalls")
        == sum(value for _, value in folded(path, "-e", "syscalls"))
        > 0
    )


def test_only_within_counts_nothing_outside(record, build):
    path = record(build("gated.c"), flags=["--only-within", "inside", "--count", "task-clock,minor-faults"])
    within, in_all = map(int, record.output.split())
    assert within < in_all / 2
    made = {row["syscall"]: row["count"] for row in view(path, "syscalls")}
    assert (made["getppid"], made["mmap"], made["clock_nanosleep"]) == (
        1000,
        500,
        500,
    ) and "write" not in made
    totals = summary(path)
    assert totals["minor_faults"] in range(1000, 1020) and totals["voluntary_switches"] in range(1, 520)
    assert summary(path, "-e", "minor-faults")["total"] in range(1000, 1020)
    assert totals["cpu_ns"] == pytest.approx(within, rel=0.2)
    assert 0.8 < summary(path, "-e", "task-clock")["total"] / within < 1.5
    assert path.stat().st_size < 20000


def test_a_pattern_that_cannot_match_is_refused_or_reported(daemon, target):
    def attach(*flags):
        return daemon.ctl("attach", target.pid, *flags, status=None)

    one_line_error(attach(*tracing("tiny", "tinny")), "'tinny' matches no function", "MODULE:")
    one_line_error(attach("--only-within", "nowhere.c:5"), "--only-within", "-g")
    for pattern in ("traced.c:9-3", "traced.c:0", "traced:", ":tiny", "traced.c:4-x", " "):
        one_line_error(attach(*tracing(pattern)), "cannot read --trace", "FILE:FIRST-LAST")
    one_line_error(attach(*tracing("")), "trace")
    one_line_error(attach(*tracing(*["tiny"] * 25)), "at most 24")
    assert daemon.json("list")["rows"] == []

    session = daemon.attach(target.pid, *tracing("libtraced.so:tiny", "*:tinny"))
    target.ask("load=6")
    path = daemon.detach(session)
    assert counts(path) == {"tiny": 6}
    assert "'*:tinny' matches no function" in warnings(path) and "libtraced" not in warnings(path)


def test_a_file_that_cannot_be_searched_is_blamed_instead_of_the_pattern(daemon, spawn, traced, scratch):
    image = bytearray(traced.read_bytes())
    image[4] = 9  # the ELF class, which the kernel does not look at
    (scratch / "odd").write_bytes(image)
    (scratch / "odd").chmod(0o755)
    target = spawn(scratch / "odd")
    target.ask("repeat=0")
    refusal = daemon.ctl("attach", target.pid, *tracing("tiny"), status=None)
    one_line_error(refusal, "'tiny' was not found", "odd' could not be searched")


def test_a_process_that_takes_no_probes_is_reported(daemon, target):
    assert target.ask("leave") == "alone"
    wait_until(lambda: "zombie" in Path(f"/proc/{target.pid}/status").read_text(), "the first thread to exit")
    assert "first thread has exited" in warnings(daemon.detach(daemon.attach(target.pid, *tracing("tiny"))))
