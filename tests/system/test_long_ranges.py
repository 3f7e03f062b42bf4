"""Long ranges of history come from sums. Each answer is compared with that of the samples themselves."""

import json
import os
import shutil
from collections import Counter
from datetime import datetime

import pytest
from harness import PATIENCE, ROOT, Daemon, parse_folded, profctl, summary, view, wait_until
from synthetic import SECOND, History, wait_for_sums

HOURS = 7
RAGGED = (13.31, 407.77)  # minutes
SUMMED = "is summed in steps of"
QUIET = ["--frequency", 0]
COUNTS = ["cpu_ns", "syscalls", "minor_faults", "voluntary_switches", "read_bytes"]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return History(tmp_path_factory.mktemp("history") / "made", HOURS)


@pytest.fixture(scope="module")
def summed(history):
    """A daemon that has that history and its sums. No test changes it."""
    folder = history.folder.parent / "daemon"
    folder.mkdir()
    daemon = Daemon(folder, *QUIET)
    daemon.segments = history.give_to(daemon)
    wait_for_sums(daemon.segments)
    yield daemon
    daemon.stop()


@pytest.fixture(scope="module")
def whole(history, summed):
    """Every sample of the ragged range."""
    path = summed.folder / "whole.profd"
    summed.ctl("save", *history.between(*RAGGED), "-o", path)
    assert SUMMED not in profctl("report", path).stderr
    return path


def rows(daemon, name, *args, is_summed=True):
    done = daemon.ctl("report", "-v", name, "--json", *args)
    assert (SUMMED in done.stderr) == is_summed, done.stderr
    return json.loads(done.stdout)["rows"]


def by(key, listed, *fields):
    return {row[key]: [row[field] for field in fields] for row in listed if row[fields[0]]}


def totals(report):
    return [report[key] for key in ["duration_ns", "samples", "total", *COUNTS]]


def test_totals_and_self_costs_equal_those_of_the_samples(history, summed, whole):
    bounds = history.between(*RAGGED)
    assert totals(summed.json("report", *bounds)) == totals(summary(whole))
    for name, key, fields, more in [
        ("functions", "function", ["exclusive", "samples"], []),
        ("functions", "function", ["exclusive"], ["-e", "waits"]),
        ("functions", "function", ["exclusive"], ["-e", "waits:lock"]),
        ("functions", "function", ["exclusive", "samples"], ["--phase", "deploy"]),
        ("processes", "comm", ["cpu_ns", "samples", "syscalls"], ["--group-by", "comm"]),
        ("syscalls", "syscall", ["count"], ["--phase", "start"]),
        ("marks", "time_ns", ["duration_ns", "recorded_ns", "samples", "cpu_ns"], []),
    ]:
        expected = by(key, view(whole, name, *more), *fields)
        assert expected and by(key, rows(summed, name, *bounds, *more), *fields) == expected, (name, more)


def test_pauses_and_gaps_are_kept(history, summed, whole):
    pauses = [
        json.loads(done.stdout)["pauses"]
        for done in (
            summed.ctl("report", "-v", "lanes", "--json", *history.between(*RAGGED)),
            profctl("report", whole, "-v", "lanes", "--json"),
        )
    ]
    assert pauses[0] == pauses[1] and [pause["who"] for pause in pauses[0]] == ["bob", "a gap in recording"]


@pytest.mark.parametrize(
    "chosen", [("--comm", "cc"), ("--unit", "service0"), ("--pid", 1009), ("--pid", 14000), ("--tid", 1003)]
)
def test_a_filter_is_exact_and_brings_back_the_detail(history, summed, whole, chosen):
    found = summed.ctl("report", "--json", *history.between(*RAGGED), *chosen)
    assert SUMMED not in found.stderr
    assert totals(json.loads(found.stdout)) == totals(summary(whole, *chosen))


def test_a_filter_is_exact_in_sums_too(history, start_daemon):
    """Padding makes the segments too large on disk to be read in detail."""
    daemon = start_daemon(*QUIET)

    def padded(source, target):
        shutil.copy(source, target)
        if source.suffix == ".profd":
            os.truncate(target, 2 << 20)

    wait_for_sums(history.give_to(daemon, padded))
    bounds, path = history.between(*RAGGED), daemon.folder / "part.profd"
    for chosen in ("--comm", "cc"), ("--pid", 1009), ("--pid", 14000), ("--tid", 1003), ("--thread", "*-2"):
        daemon.ctl("save", *bounds, *chosen, "-o", path)
        found = daemon.ctl("report", "--json", *bounds, *chosen)
        assert SUMMED in found.stderr and summary(path)["syscalls"]
        assert totals(json.loads(found.stdout)) == totals(summary(path)), chosen


@pytest.mark.thorough
def test_a_cut_stack_is_stated_and_no_cost_is_too_high(start_daemon, scratch):
    history, summed = History(scratch / "varied", 4, hz=49), start_daemon(*QUIET)
    wait_for_sums(history.give_to(summed))
    bounds, whole = history.between(0, 240), scratch / "whole.profd"
    summed.ctl("save", *bounds, "-o", whole)
    done = summed.ctl("export", "-f", "folded", *bounds)
    stacks = parse_folded(done.stdout)
    cut = sum(value for frames, value in stacks if "[rare calls]" in frames) / sum(v for _, v in stacks)
    assert 0 < cut < 0.3 and f"{100 * cut:.1f}% of the cost is in rare stacks" in done.stderr
    exact = by("function", view(whole, "functions"), "inclusive", "exclusive")
    total = summary(whole)["total"]
    for row in rows(summed, "functions", *bounds):
        inclusive, exclusive = exact.get(row["function"], [row["inclusive"], 0])
        assert row["exclusive"] == exclusive and 0 <= inclusive - row["inclusive"] <= cut * total
    lines = summed.ctl("report", "-v", "lines", *bounds).stdout
    assert "Sums have no lines" in lines and "steps.c" not in lines


@pytest.mark.parametrize("event, function", [("cpu", "slow_path"), ("waits", "row_lock")])
def test_an_incident_keeps_its_minutes(history, summed, event, function):
    chosen = ["-e", event, "--focus", function, "--interval", "1m"]
    timeline = rows(summed, "timeline", *history.between(0, 400), *chosen)
    expected = 30 * SECOND if event == "cpu" else 60 * SECOND
    assert {row["time_ns"] // (60 * SECOND): row["value"] for row in timeline if row["value"]} == {
        minute: expected for minute in range(100, 105)
    }


def test_counts_and_memory_keep_their_minutes(history, summed):
    path = summed.folder / "minutes.profd"
    summed.ctl("save", *history.between(0, 400), "-o", path)
    fields = [*COUNTS, "resident_bytes"]
    found = rows(summed, "counters", *history.between(0, 400), "--interval", "1m")
    assert by("time_ns", found, *fields) == by("time_ns", view(path, "counters", "--interval", "1m"), *fields)
    exact = view(path, "timeline", "--interval", "1m")
    for row, truth in zip(rows(summed, "timeline", *history.between(0, 400), "--interval", "1m"), exact):
        assert row["value"] == pytest.approx(truth["value"], rel=0.05)


def test_a_range_inside_sums_is_widened_and_says_so(history, summed):
    done = summed.ctl("report", "--json", *history.between(0, 400), "--from", "50m", "--to", "60m")
    assert "sums cannot be divided" in done.stderr
    report = json.loads(done.stdout)
    assert report["samples"] == summed.json("report", *history.between(50, 110))["samples"]


def test_exports_keep_the_total(history, summed, whole):
    bounds, exact = history.between(*RAGGED), summary(whole)
    firefox = json.loads(summed.ctl("export", "-f", "firefox", *bounds).stdout)
    times = [[sample[1] for sample in thread["samples"]["data"]] for thread in firefox["threads"]]
    assert all(each == sorted(each) for each in times)
    assert sum(map(len, times)) * firefox["meta"]["interval"] * 1e6 == pytest.approx(
        exact["total"], rel=0.001
    )
    speedscope = json.loads(summed.ctl("export", "-f", "speedscope", *bounds).stdout)
    assert sum(sum(each["weights"]) for each in speedscope["profiles"]) == exact["total"]


def test_diff_of_summed_ranges(history, summed):
    sides = [
        "--before-since",
        history.at(0),
        "--before-until",
        history.at(195),
        "--after-until",
        history.at(390),
    ]
    done = summed.ctl("diff", "--json", "--focus", "slow_path", *sides)
    [row] = [row for row in json.loads(done.stdout)["rows"] if row["name"] == "slow_path"]
    assert row["before"] > 0 == row["after"] and done.stderr.count(SUMMED) == 1


def test_save_says_when_it_holds_sums(history, whole, start_daemon):
    daemon = start_daemon(*QUIET)
    history.give_to(daemon, lambda source, target: os.truncate(shutil.copy(source, target), 8 << 20))
    path = daemon.folder / "sums.profd"
    assert "holds sums in steps of 60" in daemon.ctl("save", *history.between(*RAGGED), "-o", path).stderr
    assert totals(summary(path)) == totals(summary(whole)) and SUMMED in profctl("report", path).stderr
    profctl("merge", path, "-o", daemon.folder / "again.profd", "--comm", "cc")
    assert totals(summary(daemon.folder / "again.profd")) == totals(summary(whole, "--comm", "cc"))


def test_bad_sums_are_ignored_and_made_again(history, summed, whole, start_daemon):
    daemon = start_daemon(*QUIET)
    segments = history.give_to(daemon)
    wait_for_sums(segments)
    sums = sorted(segments.glob("*.sum1h"))
    good = {path: path.read_bytes() for path in sums}
    sums[1].write_bytes(good[sums[1]][:999] + b"junk" + good[sums[1]][1003:])
    os.truncate(sums[2], len(good[sums[2]]) // 2)
    shutil.copy(sums[4], sums[3])
    sums[5].unlink()
    assert totals(daemon.json("report", *history.between(*RAGGED))) == totals(summary(whole))

    daemon.process.kill()
    daemon.process.wait()
    (segments / "sum.tmp").write_bytes(b"half")
    daemon.start()
    wait_until(
        lambda: all(path.exists() and path.read_bytes() == good[path] for path in sums),
        "new sums",
        5 * PATIENCE,
    )
    assert "3 of history's sums are damaged" in daemon.log.read_text()
    assert not (segments / "sum.tmp").exists()


@pytest.mark.thorough
def test_a_sum_does_not_outlive_its_segments(history, start_daemon):
    daemon = start_daemon(*QUIET)
    segments = history.give_to(daemon)
    wait_for_sums(segments)
    size = sum(path.stat().st_size for path in segments.iterdir())
    assert size <= daemon.json("status")["history"]["size_bytes"]

    sorted(segments.glob("*.profd"))[14].unlink()
    bounds = history.between(*RAGGED)
    daemon.ctl("save", *bounds, "-o", daemon.folder / "rest.profd")
    assert totals(daemon.json("report", *bounds)) == totals(summary(daemon.folder / "rest.profd"))

    daemon.stop()
    daemon.flags += ["--history-age", "200m"]
    daemon.start()
    wait_until(lambda: len(list(segments.glob("*.profd"))) < 25, "old segments to go")
    assert Counter(path.stem for path in segments.glob("*.sum*")).keys() <= {
        p.stem for p in segments.glob("*.profd")
    }


def test_the_released_format_is_summed(start_daemon, history):
    """Its segment is repeated every ten minutes, with gaps between."""
    daemon, old = start_daemon(*QUIET), ROOT / "tests" / "formats" / "v1-history.profd"
    daemon.stop()
    segments = daemon.state / "history" / "segments"
    for path in segments.iterdir():
        path.unlink()
    for i in range(30):
        shutil.copy(
            old,
            segments / f"{i + 1:08}-{(history.start + 600 * i) * SECOND}-00000000-{600 * i * SECOND}.profd",
        )
    daemon.start()
    wait_for_sums(segments)
    once = by("function", view(old, "functions"), "samples", "inclusive")
    found = by("function", rows(daemon, "functions", *history.between(0, 300)), "samples", "inclusive")
    assert found == {name: [30 * value for value in values] for name, values in once.items()}


def test_explain_finds_when_in_the_sums(history, summed):
    rows = summed.json("explain", *history.between(*RAGGED))["rows"]
    assert {(row["comm"], row["kind"], row["function"]) for row in rows} == {
        ("service0", "cpu", "slow_path"),
        ("service0", "wait", "row_lock"),
        ("service0", "throttled", None),
    }
    for row in rows:
        times = [datetime.fromisoformat(row[key]).timestamp() - history.start for key in ("since", "until")]
        assert times == pytest.approx([100 * 60, 105 * 60], abs=61)


@pytest.mark.thorough
def test_several_hosts(history, whole, listening, start_daemon):
    history.give_to(listening)
    hosts = ["-H", listening.origin, "-H", listening.origin.replace("127.0.0.1", "localhost")]
    done = profctl(
        "report", "--json", *hosts, "--token-file", listening.token_file, *history.between(*RAGGED)
    )
    assert SUMMED in done.stderr and json.loads(done.stdout)["samples"] == 2 * summary(whole)["samples"]


@pytest.mark.thorough
def test_the_page_zooms_from_a_week_to_a_second(history, listening, browser):
    wait_for_sums(history.give_to(listening))
    browser.sign_in(listening)
    browser.visit(
        f"{listening.origin}/#source=history&view=functions&since={history.at(0)}&until={history.at(400)}"
    )
    browser.shows(".warning", SUMMED)
    browser.drag_timeline(101 / 400, 104 / 400)
    browser.shows(".rows", "slow_path")
    assert not browser.texts(".warning")
    browser.click("Zoom to range")
    assert "from" not in browser.state() and "worker-3 1003" in browser.texts(".lane .name")

    for _ in range(4):
        browser.pointer(".overlay", 0.5, 10)[0].double_click().perform()
        browser.settle()
    assert browser.texts('select[aria-label="Length"] :checked') == ["1 second"]
    second = ["--since", browser.state()["since"], "--until", browser.state()["until"]]
    shown = {row["function"] for row in browser.rows()}
    assert rows(listening, "functions", *second, is_summed=False)[0]["function"] in shown
    browser.click("Zoom out")
    assert browser.texts('select[aria-label="Length"] :checked') != ["1 second"]

    browser.choose("Length", "10080")
    browser.click("Now")
    browser.shows(".warning", SUMMED)
    assert "worker-* merged" in browser.texts(".lane .name")


def test_sums_keep_labels_and_refuse_to_filter_by_ids(history, summed, whole):
    bounds, grouped = history.between(*RAGGED), ["--group-by", "label:tenant"]
    expected = by("label:tenant", view(whole, "labels", *grouped), "total", "samples")
    assert len(expected) == 3
    assert by("label:tenant", rows(summed, "labels", *bounds, *grouped), "total", "samples") == expected
    assert summed.json("report", *bounds, "--label", "tenant=acme")["total"] == expected["acme"][0]

    one = "trace_id=" + view(whole, "labels", "--group-by", "label:trace_id")[-1]["label:trace_id"]
    assert "ask for less time" in summed.ctl("report", *bounds, "--label", one, status=None).stderr
    assert summed.json("report", *history.between(99, 106), "--label", one)["samples"] > 0
