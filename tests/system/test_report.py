"""Each view of a small profile, against values worked out by hand."""

import json
import os
import shlex

import pytest
from harness import one_line_error, profctl, view
from synthetic import MS, SECOND, Profile, two_phases


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return two_phases().save(tmp_path_factory.mktemp("report") / "known.profd")


def pick(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def costs(rows, *keys):
    """Each row's keys, and then its exclusive and inclusive milliseconds."""
    return [(*(row[key] for key in keys), row["exclusive"] / MS, row["inclusive"] / MS) for row in rows]


def report(*args, **options):
    return json.loads(profctl("report", *args, "--json", **options).stdout)


def test_functions_count_recursion_once(known):
    rows = view(known, "functions")
    assert costs(rows, "function", "module")[:5] == [
        ("lex", "app", 470, 470),
        ("memcpy", "libc.so.6", 250, 250),
        ("libc.so.6+0x500", "libc.so.6", 130, 130),
        ("peek", "app", 100, 100),
        ("vfs_read", "[kernel]", 50, 50),
    ]
    assert {("walk", 0, 150), ("main", 0, 730), ("[truncated]", 0, 20)} <= set(costs(rows, "function"))
    assert pick(rows, "exclusive_pct", "inclusive_pct", "samples")[0] == (47, 47, 470)
    assert [row["function"] for row in rows if row["inlined"]] == ["peek"]


def test_an_unnamed_function_shows_its_nearest_named_caller(scratch):
    profile = Profile().sample("main;rare;libc!0x500", 1).sample("main;libc!qsort;libc!0x400;libc!0x500", 9)
    path = profile.save(scratch / "a.profd")
    assert pick(view(path, "functions"), "function", "named_caller")[:2] == [
        ("libc.so.6+0x500", "qsort"),
        ("main", None),
    ]
    text = profctl("report", path, "-v", "functions").stdout
    assert "libc.so.6+0x500 [under qsort]" in text
    assert "No symbols for 100.0% of samples in libc.so.6" in text
    assert f"profctl symbolize {path} --debuginfod https://" in text
    Profile().sample("main;0x40").save(path)
    assert f"profctl symbolize {path} --symbol-path DIR" in profctl("report", path, "-v", "functions").stdout


def test_symbols_gives_each_module_s_share_and_problem(scratch):
    profile = Profile()
    profile.module("libc", level=1, problem="its debug file is of another build")
    path = profile.sample("main;libc!0x500", 3).sample("libc!0x100;main", 7).save(scratch / "a.profd")
    assert pick(
        view(path, "symbols"), "module", "symbols", "unnamed_pct", "unnamed_inclusive_pct", "problem"
    ) == [
        ("libc.so.6", "exported", 30, 100, "its debug file is of another build"),
        ("app", "lines", 0, 0, ""),
    ]


@pytest.mark.parametrize(
    "level, leaf, problem",
    [(0, "0x40", "has no symbols"), (2, "0x40", "does not cover all of its code"), (2, "work", "")],
)
def test_symbols_tells_a_missing_perf_map_from_a_gap_in_one(scratch, level, leaf, problem):
    profile = Profile()
    profile.module("[node]", level=level, anonymous=True)
    (row,) = view(profile.sample(f"[node]!{leaf}").save(scratch / "a.profd"), "symbols")
    assert row["problem"].endswith(problem) and bool(row["problem"]) == bool(problem)


def test_samples_without_frames_are_kept_under_stand_ins(scratch):
    profile = Profile().sample("main", 4, kernel=True).sample("", 3, end="no_user_stack")
    path = profile.sample("", 2, end="no_mapping").sample("main", 1).save(scratch / "a.profd")
    assert costs(view(path, "functions"), "function") == [
        ("[kernel]", 4, 4),
        ("[no stack]", 3, 3),
        ("[truncated]", 2, 2),
        ("main", 1, 5),
    ]


def test_call_tree(known):
    assert costs(view(known, "call-tree", "--phase", "start"), "depth", "function", "hot", "folded") == [
        (0, "main", True, 0, 0, 600),
        (1, "parse", True, 0, 0, 400),
        (2, "lex", True, 0, 300, 300),
        (2, "peek", False, 0, 100, 100),
        (1, "walk", False, 0, 0, 150),
        (2, "lex", False, 0, 150, 150),
        (1, "read", False, 0, 0, 50),
        (2, "vfs_read", False, 1, 50, 50),
    ]
    full = pick(view(known, "call-tree", "--full"), "depth", "function")
    assert {(1, "walk"), (2, "walk"), (3, "walk"), (4, "lex"), (2, "do_syscall"), (0, "[truncated]")} <= set(
        full
    )


def test_trimming_is_said(known):
    tree = report(known, "-v", "call-tree", "--min-percent", "20")
    assert [row["function"] for row in tree["rows"]] == [
        "main",
        "parse",
        "lex",
        "start_thread",
        "serve",
        "memcpy",
    ]
    assert "under 20% are trimmed" in tree["notes"][0]
    assert "notes" not in report(known, "-v", "call-tree", "--full")


def test_inverted_call_tree(known):
    assert costs(view(known, "call-tree", "--inverted"), "depth", "function")[:7] == [
        (0, "lex", 470, 470),
        (1, "parse", 0, 300),
        (2, "main", 0, 300),
        (1, "walk", 0, 150),
        (2, "main", 0, 150),
        (1, "[truncated]", 0, 20),
        (0, "memcpy", 250, 250),
    ]


def test_root_starts_the_tree_either_way(known, scratch):
    assert costs(view(known, "call-tree", "--root", "^pa"), "depth", "function") == [
        (0, "parse", 0, 400),
        (1, "lex", 300, 300),
        (1, "peek", 100, 100),
    ]
    assert costs(view(known, "call-tree", "--root", "walk", "--inverted"), "depth", "function") == [
        (0, "walk", 0, 150),
        (1, "main", 0, 150),
    ]
    assert (
        "No sampled function matches" in profctl("report", known, "-v", "call-tree", "--root", "nil").stdout
    )
    path = Profile().sample("libc!__libc_start_main;main;work").save(scratch / "a.profd")
    assert view(path, "call-tree", "--root", "main")[0]["function"] == "main"


def test_sorting_a_tree_keeps_children_under_their_parents(known):
    rows = view(known, "call-tree", "--phase", "start", "--sort", "function:desc")
    assert [row["function"] for row in rows] == "main walk lex read vfs_read parse peek lex".split()


def test_hot_path_stops_where_a_function_outweighs_its_callees(known, scratch):
    assert [row["function"] for row in view(known, "hot-path")] == ["main", "parse", "lex"]
    path = Profile().sample("main;work", 6).sample("main;work;little", 4).save(scratch / "a.profd")
    assert [row["function"] for row in view(path, "hot-path")] == ["main", "work"]
    flat = Profile()
    for n in range(36):
        flat.sample(f"main;part{n // 6};leaf{n}")
    assert [row["function"] for row in view(flat.save(path), "hot-path")] == ["main", "part0"]


def test_caller_callee(known):
    assert costs(view(known, "caller-callee", "--focus", "walk"), "relation", "function") == [
        ("caller", "main", 0, 150),
        ("caller", "walk", 0, 150),
        ("self", "walk", 0, 150),
        ("callee", "lex", 150, 150),
        ("callee", "walk", 0, 150),
    ]
    hottest = costs(view(known, "caller-callee"), "function")
    assert hottest == [("parse", 300, 300), ("walk", 150, 150), ("[truncated]", 20, 20), ("lex", 470, 470)]


def test_focus_prefers_a_whole_name_to_a_costlier_match(scratch):
    path = Profile().sample("main;work_hard", 9).sample("main;work", 1).save(scratch / "a.profd")
    assert report(path, "-v", "caller-callee", "--focus", "work")["function"] == "work"
    assert report(path, "-v", "caller-callee", "--focus", "wor")["function"] == "work_hard"


def test_function_details_annotates_source(known, scratch):
    (scratch / "src").mkdir()
    (scratch / "src/lex.c").write_bytes(
        b"\xef\xbb\xbf" + b"".join(b"\tline %d\r\n" % n for n in range(1, 41))
    )
    details = report(known, "-v", "function-details", "--focus", "lex", cwd=scratch)
    assert [row["line"] for row in details["rows"]] == list(range(17, 25))
    assert pick(details["rows"], "line", "source", "samples", "hot")[2:5] == [
        (19, "    line 19", None, False),
        (20, "    line 20", 320, True),
        (21, "    line 21", 150, False),
    ]
    assert [row["function"] for row in details["calls"]] == ["parse", "walk", "[truncated]", "lex"]
    assert any("changed after the recording" in note for note in details["notes"])


@pytest.mark.parametrize("named", ["{}/secret.c", "../secret.c", "link.c", ".ssh/key", "fifo.c"])
def test_source_is_read_only_from_plain_files_under_the_source_folder(scratch, named):
    tree = scratch / "tree"
    (tree / ".ssh").mkdir(parents=True)
    for secret in (scratch / "secret.c", tree / ".ssh/key"):
        secret.write_text("PASSWORD\n")
    (tree / "link.c").symlink_to(scratch / "secret.c")
    os.mkfifo(tree / "fifo.c")
    profile = Profile()
    path = profile.sample([profile.frame(("f", named.format(scratch), 1))]).save(scratch / "a.profd")
    text = profctl("report", path, "-v", "function-details", "--source-dir", tree).stdout
    assert "PASSWORD" not in text and "--source-dir" in text


def test_modules_hold_functions_that_hold_lines(known):
    rows = view(known, "modules")
    assert costs(rows, "depth", "name", "hot")[:4] == [
        (0, "app", True, 570, 1000),
        (1, "lex", True, 470, 470),
        (2, "lex.c:20", False, 320, 320),
        (2, "lex.c:21", False, 150, 150),
    ]
    assert [cost[1:] for cost in costs(rows, "depth", "module") if cost[0] == 0][1:3] == [
        ("libc.so.6", 380, 430),
        ("[kernel]", 50, 50),
    ]


def test_lines_and_inlining(known):
    rows = costs(view(known, "lines"), "file", "line", "function", "inlined")
    assert rows[0] == ("/src/lex.c", 20, "lex", False, 320, 320)
    assert {("/src/peek.c", 2, "peek", True, 100, 100), ("/src/walk.c", 31, "walk", False, 0, 150)} <= set(
        rows
    )
    assert "peek [inlined]" in profctl("report", known, "-v", "call-tree").stdout
    flat = costs(view(known, "lines", "--no-inline"), "function", "line")
    assert ("parse", 11, 100, 100) in flat and all(row[0] != "peek" for row in flat)


def test_instructions(scratch):
    profile = Profile()
    inner = profile.frame(("f", "f.c", 3), ("g", "g.h", 9), address=0x1234, entry=0x1200)
    other = profile.frame(("f", "f.c", 4), address=0x1240, entry=0x1200)
    path = profile.sample(["main", inner], 5).sample(["main", other], 2).save(scratch / "a.profd")
    assert pick(view(path, "instructions"), "address", "offset", "function", "source", "samples") == [
        ("0x1234", "0x34", "f", "g.h:9", 5),
        ("0x1240", "0x40", "f", "f.c:4", 2),
    ]


def test_processes_and_threads(known):
    keys = "pid", "comm", "cpu_ns", "samples", "syscalls", "minor_faults", "major_faults"
    assert pick(view(known, "processes"), *keys, "threads") == [
        (100, "app", 850 * MS, 850, 640, 70, 3, 2),
        (200, "child", 150 * MS, 150, 60, 30, 0, 1),
    ]
    assert pick(view(known, "threads"), "tid", "process", *keys)[1] == (
        101,
        "app",
        100,
        "helper",
        250 * MS,
        250,
        40,
        10,
        0,
    )
    by_name = view(known, "threads", "--group-by", "comm")
    assert pick(by_name, "comm", "samples") == [("app", 600), ("helper", 250), ("child", 150)]


def test_a_process_keeps_its_row_through_exec_and_a_reused_pid_does_not(scratch):
    profile = Profile()
    for task, count in [
        (profile.task(comm="sh"), 1),
        (profile.task(comm="cc1"), 6),
        (profile.task(comm="ld", born=9), 3),
    ]:
        profile.sample("main", count, task)
    path = profile.save(scratch / "a.profd")
    assert pick(view(path, "processes"), "pid", "comm", "samples") == [(100, "cc1", 7), (100, "ld", 3)]
    assert pick(view(path, "processes", "--comm", "sh"), "comm", "samples") == [("cc1", 1)]


@pytest.mark.parametrize(
    "key, labels",
    [
        ("comm", ["cc1", "ld"]),
        ("exe", ["/bin/cc1", "/bin/ld"]),
        ("parent", ["gcc (7)", "make (8)"]),
        ("unit", ["build.service", "(none)"]),
        ("cgroup", ["/a", "/b"]),
        ("container", ["c0ffee", "(none)"]),
        ("cmdline", ["cc1 -O2", "ld -r"]),
    ],
)
def test_grouping(scratch, key, labels):
    profile = Profile()
    for pid in range(1000, 1600):
        compiler = dict(comm="cc1", exe="/bin/cc1", parent=(7, "gcc"), cgroup="/a", cmdline="cc1 -O2")
        profile.counts(profile.task(pid, unit="build.service", container="c0ffee", **compiler), cpu_ns=MS)
    profile.counts(
        profile.task(9, comm="ld", exe="/bin/ld", parent=(8, "make"), cgroup="/b", cmdline="ld -r"), cpu_ns=5
    )
    rows = view(profile.save(scratch / "a.profd"), "processes", "--group-by", key)
    assert pick(rows, key, "processes", "cpu_ns") == [(labels[0], 600, 600 * MS), (labels[1], 1, 5)]


def test_marks(known):
    marks = report(known, "-v", "marks")
    assert pick(
        marks["rows"], "text", "time_ns", "time", "duration_ns", "recorded_ns", "samples", "syscalls"
    ) == [
        ("start", 0, "2023-11-14T22:13:20.000Z", 600 * MS, 600 * MS, 600, 600),
        ("load", 600 * MS, "2023-11-14T22:13:20.600Z", 1400 * MS, 400 * MS, 400, 100),
    ]
    assert pick(marks["pauses"], "action", "time_ns", "who") == [
        ("pause", 850 * MS, "bob"),
        ("resume", 1850 * MS, "bob"),
    ]


def test_syscall_rates_leave_out_paused_time(known):
    assert pick(view(known, "syscalls"), "syscall", "count", "per_second") == [
        ("read", 560, 560),
        ("mmap", 100, 100),
        ("write", 40, 40),
    ]


def test_timeline(known):
    rows = view(known, "timeline", "--interval", "500ms")
    assert pick(rows, "time_ns", "samples", "cores", "function", "phase", "paused") == [
        (0, 500, 1, "lex", "start", False),
        (500 * MS, 350, 1, "memcpy", "load", False),
        (1000 * MS, 0, None, None, "load", True),
        (1500 * MS, 150, 1, "libc.so.6+0x500", "load", False),
    ]


def test_counters_share_a_count_among_the_seconds_that_it_covers(scratch):
    profile = Profile().sample("main", 500).counts(cpu_ns=500 * MS, read_bytes=7)
    profile.sample("main", 500)
    for kind, value in {
        "resident": 4096,
        "machine_cpu": 250,
        "machine_memory": 10**9,
        "machine_load": 1500,
    }.items():
        profile.gauge(kind, value)
    profile.sample("main", 500).counts(cpu_ns=SECOND, minor_faults=101).sample("main", 500)
    profile.gauge("resident", 8192)
    rows = view(profile.save(scratch / "a.profd"), "counters")
    assert pick(rows, "cpu_ns", "minor_faults", "read_bytes", "resident_bytes") == [
        (SECOND, 50, 7, 4096),
        (500 * MS, 51, 0, 8192),
    ]
    assert pick(rows, "machine_cpu_pct", "machine_memory_bytes", "machine_load")[0] == (25, 10**9, 1.5)


@pytest.mark.parametrize("scope, id", [("session", 0), ("process", 100)])
def test_counters_put_nothing_into_a_pause(scratch, scope, id):
    profile = Profile().sample("main", 200).counts(cpu_ns=200 * MS)
    profile.pause(400 * MS, scope, id)
    path = profile.sample("main", 200).counts(cpu_ns=200 * MS).save(scratch / "a.profd")
    rows = view(path, "counters", "--interval", "200ms")
    assert [row["cpu_ns"] for row in rows] == [200 * MS, 0, 0, 200 * MS]


def test_counters_tell_a_thread_that_was_counted_seldom_from_an_idle_one(scratch):
    profile = Profile(period=100 * MS).sample("main", 10).counts(minor_faults=5)
    profile.sample("main", 20).counts(minor_faults=60)
    profile.now += 2 * SECOND
    path = profile.sample("main", 10).counts(minor_faults=7).save(scratch / "a.profd")
    assert [row["minor_faults"] for row in view(path, "counters")] == [5, 30, 30, 0, 0, 7]


def test_limit_reaches_the_lists_below_a_view(scratch):
    profile = Profile()
    for n in range(1, 5):
        profile.sample(f"from{n};work;to{n}", n).pause(MS)
    path = profile.save(scratch / "a.profd")
    calls = report(path, "-v", "function-details", "--focus", "work", "-n", 2)["calls"]
    assert [row["function"] for row in calls] == ["from4", "from3", "work", "to4", "to3"]
    assert len(report(path, "-v", "marks", "-n", 2)["pauses"]) == 2
    assert profctl("report", path, "-v", "advice", "-n", 1).stdout.count("Next: ") == 1


@pytest.mark.parametrize("kind, is_exact", [("mappings", True), ("skipped_events", False)])
def test_counts_are_not_called_exact_once_the_kernel_has_skipped_events(scratch, kind, is_exact):
    path = two_phases().loss(3, kind).save(scratch / "a.profd")
    assert report(path)["syscalls_exact"] == report(path, "-v", "syscalls")["syscalls_exact"] == is_exact
    assert ("counted exactly" in profctl("report", path, "-v", "syscalls").stdout) == is_exact


def test_summary_totals(scratch):
    summary = report(two_phases().loss(250).loss(2, "mappings").save(scratch / "a.profd"))
    totals = dict(
        view="summary",
        duration_ns=2 * SECOND,
        recorded_ns=SECOND,
        cpu_ns=SECOND,
        samples=1000,
        lost_samples=250,
        lost_pct=20,
    )
    totals.update(
        whole_pct=98, truncated_pct=2, truncated_no_rule=20, unnamed_pct=13, lost_mappings=2, kernel_pct=5
    )
    assert {key: summary[key] for key in totals} == totals
    assert pick(summary["rows"], "phase", "cores", "faults_per_second", "syscalls_per_second") == [
        ("start", 1, 105, 1000),
        ("load", 1, 100, 250),
    ]
    assert summary["functions"][0]["function"] == "lex"


def test_summary_fits_a_screen(scratch):
    path = two_phases().mark("drain").sample("main", 5).save(scratch / "a.profd")
    text = profctl("report", "a.profd", cwd=path.parent).stdout
    assert len(text.splitlines()) <= 24 and max(map(len, text.splitlines())) <= 80
    for part in (
        "app (100)",
        "Hot path: main > parse > lex",
        "Paused: from 850 ms to 1.85 s by bob",
        "98.0% whole",
        "Next: profctl",
    ):
        assert part in text


def test_summary_cuts_names_only_to_fit_a_terminal(scratch):
    name, library = "a_function_with_" + "a_very_" * 6 + "long_name", "libwith-a-long-name.so.1.2.3"
    path = Profile().sample(f"main;{library}!{name}", 500).save(scratch / "a.profd")
    whole = profctl("report", path).stdout
    assert whole.count(name) == 2 and f"{name}  {library}" in whole
    fitted = profctl("report", path, "--width", 80).stdout.split("Next: ")[0]
    assert max(map(len, fitted.splitlines())) <= 80


def test_summary_of_nothing_claims_no_whole_stacks_and_blames_no_recording(known):
    done = profctl("report", known, "--comm", "absent")
    assert "whole" not in done.stdout and "Record" not in done.stdout and "--comm absent" in done.stderr


def test_a_command_that_ends_within_a_second_has_memory_and_machine_readings(record):
    script = "import time; held = bytearray(b'x') * 2**25; time.sleep(0.3)"
    path = record("/usr/bin/python3", "-S", "-c", script)
    first = view(path, "counters")[0]
    assert all(first[key] is not None for key in ("resident_bytes", "machine_cpu_pct", "machine_load"))
    assert 2**25 < view(path, "processes")[0]["peak_resident_bytes"] < 2**26


ADVICE = {
    "too_few_samples": lambda p: p.sample("main", 30),
    "mostly_kernel": lambda p: p.sample("main;kernel!sys_read", 600).sample("main", 400),
    "heavy_paging": lambda p: p.sample("main", 1000).counts(cpu_ns=SECOND, major_faults=900),
    "mostly_waiting": lambda p: p.sample("main", 1000, weight=MS // 10),
    "missing_symbols": lambda p: p.sample("main;0x40", 1000),
    "lost_samples": lambda p: p.sample("main", 1000).loss(100),
    "lost_records": lambda p: p.sample("main", 1000).loss(1, "task_records"),
    "truncated_stacks": lambda p: p.sample("main", 1000, end="no_rule"),
    "many_processes": lambda p: [p.sample("main", 20, p.task(pid)) for pid in range(1, 51)],
    "hot_function": lambda p: p.sample("main;it's:3", 1000),
}


@pytest.mark.parametrize("rule", ADVICE)
def test_each_rule_of_advice_fires_alone_and_names_a_command_that_works(scratch, rule):
    profile = Profile()
    ADVICE[rule](profile)
    rows = {row["rule"]: row for row in view(profile.save(scratch / "a b.profd"), "advice")}
    assert set(rows) | {"hot_function"} == {rule, "hot_function"}
    words = shlex.split(rows[rule]["command"])
    assert words[0] == "profctl"
    profctl(*(words[1:] if words[1] == "report" else ["help", words[1]]))


def test_several_views_make_one_report(known):
    both = report(known, "-v", "marks, Functions", "--sort", "inclusive", "--limit", "1")
    assert [(one["view"], len(one["rows"])) for one in both] == [("marks", 1), ("functions", 1)]
    assert both[1]["rows"][0]["function"] == "main"
    assert view(known, "functions", "--columns", "function,samples")[0] == {"function": "lex", "samples": 470}


def test_a_cut_file_gives_its_data_and_one_warning(scratch):
    path = two_phases().save(scratch / "a.profd", finished=False)
    done = profctl("report", path, "--json")
    assert json.loads(done.stdout)["samples"] == 1000
    assert len(done.stderr.splitlines()) == 1 and "cut short" in done.stderr


@pytest.mark.parametrize(
    "args, words",
    [
        (["-v", "funcs"], ["funcs", "functions", "call-tree", "counters"]),
        (["-f", "yaml"], ["yaml", "markdown", "csv"]),
        (["--phase", "lod"], ["lod", "'start', 'load'"]),
        (["--from", "soon"], ["soon", "1.5s", "'load'"]),
        (["--from", "2s", "--to", "load"], ["not after"]),
        (["-v", "functions", "--sort", "speed"], ["speed", "exclusive_pct", "module"]),
        (["-v", "syscalls", "--columns", "count,x"], ["'x'", "syscall"]),
        (["--focus", "a(b"], ["a(b", "POSIX extended"]),
        (["--ignore", "((a{999}){999}){999}"], ["repeats too much"]),
        (["--group-by", "user"], ["user", "comm", "cmdline"]),
        (["-e", "alloc"], ["alloc", "cpu"]),
        (["--pid", "1x"], ["--pid", "1x"]),
        (["--limit", "-1"], ["--limit"]),
        (["--json", "-f", "csv"], ["keep one"]),
        (["-o", "flame.svg"], ["'flame.svg'", "-f"]),
        (["-o", "copy.profd"], ["profctl save"]),
        (["--source-dir", "/nonexistent"], ["not a directory"]),
    ],
)
def test_bad_usage_gets_the_valid_choices(known, args, words):
    one_line_error(profctl("report", known, *args, status=2), *words)
