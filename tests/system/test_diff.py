import collections
import json
import math
import random

import pytest
from harness import one_line_error, profctl
from synthetic import MS, Profile


@pytest.fixture
def record(scratch):
    """record({"main;work": 100}) saves a profile with so many samples of each stack."""

    def save(stacks, calls=None, profile=None):
        profile = profile or Profile()
        for stack, count in stacks.items():
            profile.sample(stack, count)
        return profile.counts(calls=calls).save(scratch / f"{len(list(scratch.iterdir()))}.profd")

    return save


def diff(*args):
    return {row["name"]: row for row in json.loads(profctl("diff", *args, "--json").stdout)["rows"]}


def deltas(*args):
    return {name: (row["delta"] / MS, row["significant"]) for name, row in diff(*args).items()}


def test_inlined_functions_do_not_seem_new_beside_a_side_without_debug_information(record):
    plain = Profile()
    plain.module("app", level=2)
    before, after = record({"main;work": 1000}, profile=plain), record({"main;work:3>helper:9": 1000})
    assert deltas(before, after) == {"work": (0, False)}
    assert "only some samples of app" in profctl("diff", before, after, "--fail-above", 1).stderr
    assert deltas(record({"main;work": 1000}), after)["helper"] == (1000, True)


def test_growth_of_one_function_leaves_the_others_unchanged(record):
    before = record({"main;a": 1000, "main;b": 1000, "main;old": 200})
    after = record({"main;a": 3000, "main;b": 1010, "main;young": 100})
    rows = diff(before, after)
    assert deltas(before, after) == {
        "a": (2000, True),
        "old": (-200, True),
        "young": (100, True),
        "b": (10, False),
    }
    assert [name for name in rows if rows[name]["new"]] == ["young"] and [
        name for name in rows if rows[name]["gone"]
    ] == ["old"]
    assert (rows["a"]["before"], rows["a"]["after"], rows["a"]["delta_pct"]) == (1000 * MS, 3000 * MS, 200)
    # Four rows share 5%, so z is 2.498.
    assert rows["a"]["delta_high"] - rows["a"]["delta_low"] == pytest.approx(
        2 * 2.498 * math.sqrt(4000) * MS, rel=0.02
    )
    assert list(diff(before, after, "--threshold", "5%")) == ["a", "old"]
    assert deltas(before, after, "--column", "inclusive")["main"] == (1910, True)
    shares = diff(before, after, "--shares")["b"]
    assert shares["significant"] and shares["delta"] == pytest.approx(100 * (1010 / 4110 - 1000 / 2200))


def test_by_module_and_by_line(record):
    before = record({"f:1": 500, "f:2": 500, "f:2;/lib/libz.so.1.2.11!deflate": 500})
    after = record({"f:1": 500, "f:2": 900, "f:2;/lib/libz.so.1.3!deflate": 100})
    assert deltas(before, after, "--by", "module") == {"app": (400, True), "libz.so": (-400, True)}
    assert deltas(before, after, "--by", "line") == {
        "f.c:2": (400, True),
        "deflate": (-400, True),
        "f.c:1": (0, False),
    }


def test_two_phases_of_one_recording(scratch):
    path = Profile().mark("cold").sample("f", 900).mark("warm").sample("f", 300).save(scratch / "a.profd")
    phases = "--before-phase", "cold", "--after-phase", "warm"
    assert deltas(path, *phases) == deltas(path, path, *phases) == {"f": (-600, True)}
    assert deltas(path, *phases, "--per", "second") == {"f": (0, False)}


def test_rows_match_across_rebuilds_and_rates(record):
    old, new = Profile(), Profile(period=4 * MS)
    old.module("app", "/tmp/app-old", build_id="01")
    new.module("app", "/tmp/app-new", build_id="02")
    old.task(exe="/tmp/app-old"), new.task(exe="/tmp/app-new")
    names = {
        "demo::work::h0123456789abcdef": "demo::work::hfedcba9876543210",
        "demo[1a2b3c4d5e6f7a8b]::run": "demo[ffffeeeeddddcccc]::run.llvm.12345",
        "parse.constprop.0": "parse.isra.0.cold",
        "ns::f(int) [clone .part.3]": "ns::f(int)",
        "main.func1": "main.func1",
        "0x1110": "0x2220",
        "libc!0x500": "libc!0x500",
    }
    for was, now in names.items():
        old.sample(was, 400, task=0)
        new.sample(now, 100, task=0)
    before, after = record({}, profile=old), record({}, profile=new)
    stable = [
        "demo::work",
        "demo::run",
        "parse",
        "ns::f(int)",
        "main.func1",
        "app-new [unnamed]",
        "libc.so.6+0x500",
    ]
    assert deltas(before, after) == dict.fromkeys(stable, (0, False))
    assert deltas(before, after, "--by", "module") == {"app-new": (0, False), "libc.so": (0, False)}


def test_a_faster_server_under_closed_loop_load_does_not_look_worse(record):
    before = record({"serve;scan": 1990, "serve;reply": 10}, {"accept4": 100, "write": 100})
    after = record({"serve;lookup": 200, "serve;reply": 1850}, {"accept4": 20000, "write": 20000})
    assert "--per syscall:accept4" in profctl("diff", before, after, "--fail-above", "5", status=4).stderr
    assert "Warning: system calls went from" in profctl("diff", before, after, "-f", "markdown").stdout
    for basis in (["--per", "syscall:accept4"], ["--before-ops", "100", "--after-ops", "20000"]):
        assert profctl("diff", before, after, "--fail-above", "5", *basis).stderr == ""
        rows = deltas(before, after, *basis)
        assert rows["scan"] == (-19.9, True) and not rows["reply"][1]


def test_a_fixed_job_that_got_faster_raises_no_warning_about_load(record):
    assert (
        profctl("diff", record({"f": 2000}, {"read": 5000}), record({"f": 500}, {"read": 5000})).stderr == ""
    )


def test_steady_work_recorded_for_different_times_is_pointed_to_per_second(record):
    sides = record({"f": 3000}, {"read": 300}), record({"f": 1000}, {"read": 100})
    warning = profctl("diff", *sides).stderr
    assert "for 3.00 s and 1.00 s" in warning and "--per second" in warning
    assert profctl("diff", *sides, "--per", "second").stderr == ""
    assert profctl("diff", *sides, "--phase", "start").stderr == ""


def test_several_runs_count_run_to_run_noise(record):
    before = [record({"noisy": noisy, "steady": 2000}) for noisy in (2000, 5000, 3000)]
    after = [record({"noisy": noisy, "steady": 3000}) for noisy in (6000, 3000, 4000)]
    assert deltas(before[0], after[0])["noisy"] == (4000, True)
    assert deltas("--before", *before, "--after", *after) == {"steady": (1000, True), "noisy": (1000, False)}


def test_the_gate_fails_only_for_significant_growth_beyond_its_limit(record):
    before, after = record({"a": 1000, "b": 9000}), record({"a": 1400, "b": 9000})
    failed = profctl(
        "diff",
        before,
        after,
        "--fail-above",
        "3.9",
        "--limit",
        "1",
        "--sort",
        "before",
        "-f",
        "markdown",
        status=4,
    )
    one_line_error(failed, "a grew by 400 ms")
    assert "Failed for a regression: a grew" in failed.stdout
    profctl("diff", before, after, "--fail-above", "4")
    profctl("diff", after, before, "--fail-above", "0")
    profctl("diff", record({"a": 10}), record({"a": 14}), "--fail-above", "0")
    one_line_error(
        profctl("diff", before, after, "--fail-above", "1", "--comm", "typo", status=1), "nothing to compare"
    )


def test_pairs_from_one_distribution_seldom_raise_an_alarm(record):
    rng = random.Random(1)
    stacks = [f"main;f{rank}" for rank in range(200)]
    weights = [1 / (rank + 1) for rank in range(200)]

    def draw():
        return record(
            collections.Counter(rng.choices(stacks, weights, k=round(rng.gauss(3000, math.sqrt(3000)))))
        )

    assert sum(any(row["significant"] for row in diff(draw(), draw()).values()) for _ in range(100)) <= 10


@pytest.mark.parametrize(
    "args, words",
    [
        (["--by", "file"], ["function, module, line"]),
        (["--column", "self"], ["exclusive, inclusive"]),
        (["--per", "op"], ["second, syscall:NAME"]),
        (["--per", "syscall:send"], ["send", "choose from read"]),
        (["--before-ops", "5"], ["--after-ops"]),
        (["--before-ops", "0"], ["positive"]),
        (["--shares", "--per", "second"], ["keep one"]),
        (["--fail-above", "nan"], ["percentage"]),
        (["--after-phase", "x"], ["after: no mark 'x'", "'start'"]),
        (["-f", "pprof"], ["markdown", "svg"]),
        (["--before", "a.profd"], ["two sides"]),
    ],
)
def test_bad_usage_gets_the_valid_choices(record, args, words):
    path = record({"f": 1}, {"read": 1})
    one_line_error(profctl("diff", path, path, *args, status=2), *words)
