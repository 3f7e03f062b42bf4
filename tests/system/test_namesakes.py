"""Different functions of one name stay apart, and one function stays one, in a build and across builds."""

import json
import os
import re
from collections import Counter

import pytest
from binaries import ASK_WORKER, question, symbols
from browser import Opened
from harness import PROGRAMS, folded, profctl, run, summary, view
from pprof import read_pprof
from profiles import about
from synthetic import Profile

SOURCES = PROGRAMS / "namesakes"
PYTHONS = os.environ.get("PROFD_PYTHONS", "/usr/bin/python3").split(":")
MORE, LESS = 240, 80  # milliseconds, and so samples
NO_DAEMON = ("--socket", "/nonexistent/profd.sock")


def record_to(path, *command, flags=()):
    profctl("run", *NO_DAEMON, "-o", path, *flags, "--", *command)
    return path


def copy_source(name, to, above=""):
    to.parent.mkdir(parents=True, exist_ok=True)
    to.write_text(above + (SOURCES / name).read_text())
    return to


def build_parts(folder, *flags, files=("a.c", "b.c"), compiler="gcc", above=""):
    """A program with a static parse in each of two files."""
    parts = [
        copy_source("part.c", folder / file, f"{above}#define ENTRY {entry}\n")
        for file, entry in zip(files, ("first", "second"))
    ]
    run(compiler, "-O2", f"-I{PROGRAMS}", *flags, "-o", folder / "app", SOURCES / "main.c", *parts)
    return folder / "app"


def build_pairs(folder, *flags, compiler="g++", above=""):
    source = copy_source("pairs.cpp", folder / "pairs.cpp", above)
    run(compiler, "-O2", f"-I{PROGRAMS}", *flags, "-o", folder / "pairs", source)
    return folder / "pairs"


def rows_of(source, pattern, *args, name="functions"):
    return [row for row in view(source, name, *args) if re.search(pattern, row["function"] or "")]


def the_pair(source, pattern, *args, key="inclusive_samples"):
    """The two rows that match: the one with MORE samples, and the one with LESS."""
    rows = sorted(rows_of(source, pattern, *args), key=lambda row: -row[key])
    assert len(rows) == 2 and rows[0][key] in about(MORE) and rows[1][key] in about(LESS), rows
    return rows


def diff_rows(before, after, name, *args):
    rows = json.loads(profctl("diff", before, after, "--json", *args).stdout)["rows"]
    return [row for row in rows if re.search(name, row["name"])]


def the_swap(before, after, name, *args):
    """The row that went from MORE to LESS, and the one that went the other way."""
    rows = sorted(diff_rows(before, after, name, *args), key=lambda row: row["delta"])
    costs = [round(row[side] / 1e6) for row in rows for side in ("before", "after")]
    assert len(rows) == 2 and all(ms in about(due) for ms, due in zip(costs, (MORE, LESS, LESS, MORE))), rows
    return rows


@pytest.fixture(scope="module")
def statics(tmp_path_factory):
    folder = tmp_path_factory.mktemp("statics")
    return record_to(folder / "app.profd", build_parts(folder, "-g"), MORE, LESS)


def test_two_static_functions_are_two_rows(statics):
    rows = the_pair(statics, "^parse$")
    assert [(row["module"], row["file"], row["unique_name"]) for row in rows] == [
        ("app", str(statics.parent / file), f"parse [{file}]") for file in ("a.c", "b.c")
    ]
    assert [(row["variant"], row["unique_name"]) for row in rows_of(statics, "^main$")] == [(None, None)]
    for name in ("functions", "call-tree", "lines", "modules", "instructions", "timeline", "summary"):
        for format in ("text", "markdown"):
            text = profctl("report", statics, "-v", name, "-f", format).stdout.replace("\\", "")
            assert "parse [a.c]" in text and "parse [b.c]" in text, text


def test_the_summary_and_the_advice_name_the_hot_one(statics):
    assert "> parse [a.c] (" in summary(statics)["hot_path"]
    commands = [row["command"] for row in view(statics, "advice")]
    assert any(command.endswith("--focus 'parse [a.c]'") for command in commands), commands


def test_a_name_means_both_and_a_unique_name_means_one(statics):
    def files(*args, name="functions"):
        return [row["variant"] for row in rows_of(statics, "^parse$", *args, name=name)]

    assert files("--focus", "parse") == files("--root", "parse", name="call-tree") == ["[a.c]", "[b.c]"]
    for one in ("parse [b.c]", r"^parse \[b\.c]$", f"parse [{statics.parent}/b.c]", "parse [b.c in app]"):
        assert files("--focus", one) == files("--root", one, name="call-tree") == ["[b.c]"]
    assert files("--ignore", "parse [b.c]") == ["[a.c]"]
    assert files("--focus", r"b\.c") == files("--focus", "parse [c.c]") == []
    assert rows_of(statics, "^main$", "--focus", "main [main.c]")

    details = json.loads(
        profctl("report", statics, "-v", "function-details", "--focus", "parse", "--json").stdout
    )
    assert details["unique_name"] == "parse [a.c]" and "--focus 'parse [b.c]'" in details["notes"][0]
    callers = view(statics, "caller-callee", "--focus", "parse [b.c]", "--no-inline")
    assert [row["function"] for row in callers if row["relation"] == "caller"] == ["second"]


def test_exports_keep_them_apart(statics, scratch):
    leaves = Counter()
    for frames, samples in folded(statics):
        leaves.update({frame: samples for frame in frames})
    assert leaves["parse [a.c]"] in about(MORE) and leaves["parse [b.c]"] in about(LESS)
    profctl("export", statics, "-o", scratch / "app.pb.gz")
    cpu_ns = read_pprof((scratch / "app.pb.gz").read_bytes()).cpu_ns
    assert cpu_ns["parse [a.c]"] // 10**6 in about(MORE) and cpu_ns["parse [b.c]"] // 10**6 in about(LESS)
    for format in ("svg", "speedscope", "firefox"):
        text = profctl("export", statics, "-f", format).stdout
        assert "parse [a.c]" in text and "parse [b.c]" in text


def panel(browser):
    """The open function's name, its samples' time in ms, and its source file."""
    (name,), (total, _) = browser.texts(".panel h2"), browser.texts(".panel .card b")
    (source,) = [line for line in browser.texts(".panel p") if line.startswith("Source:")]
    return name, round(float(total.split()[0])), source


@pytest.mark.parametrize("saved", [False, True], ids=["open", "report"])
def test_the_page_leads_to_the_one_that_was_clicked(statics, browser, scratch, saved):
    profctl("report", statics, "-o", scratch / "report.html", "--source-dir", statics.parent)
    with Opened(statics, cwd=statics.parent) as opened:
        browser.visit((scratch / "report.html").as_uri() if saved else opened.url)
        for tab, within in (("Overview", ".panel"), ("Functions", ".listing"), ("Lines", ".listing")):
            for file, ms in (("a.c", MORE), ("b.c", LESS)):
                browser.click(tab)
                browser.click(f"parse [{file}]", f"{within} .link")
                name, total, source = panel(browser)
                assert name == f"parse [{file}]" and total in about(ms) and f"/{file}" in source
                browser.click("×", ".close")
        browser.click("parse [b.c]", ".listing .link")
        browser.click("Find in the flame graph")
        browser.shows(".matched", "in 1 place")


def test_the_page_tells_one_name_in_two_libraries_apart(browser, scratch):
    def save(name, a, b):
        return Profile().sample("main;liba.so!run", a).sample("main;libb.so!run", b).save(scratch / name)

    def opened_function():
        return browser.texts(".panel h2") + browser.texts(".panel .card b")[:1]

    second_run = ".listing > .column .row:nth-child(2) .link"
    with Opened(save("old.profd", 300, 100), save("new.profd", 100, 700)) as opened:
        browser.visit(opened.url + "&source=file:0")
        assert browser.point_at_box(0.9, 3)[0] == "run"
        browser.click_box(0.9, 3)
        browser.click("Callers and source")
        assert opened_function() == ["run [libb.so]", "100 ms · 25.0%"]
        browser.click("×", ".close")
        browser.click("Functions")
        assert [row["function"] for row in browser.rows()][:2] == ["run", "run"]
        browser.click(None, second_run)
        assert opened_function() == ["run [libb.so]", "100 ms · 25.0%"]
        browser.click("Only these stacks")
        assert [row["module"] for row in browser.rows() if row["function"] == "run"] == ["libb.so"]
    profctl("diff", scratch / "old.profd", scratch / "new.profd", "-o", scratch / "diff.html")
    browser.visit((scratch / "diff.html").as_uri())
    browser.click(None, second_run)
    browser.shows(".matched", "in 1 place")


@pytest.mark.parametrize(
    "flags, files, variants",
    [
        ("", ("a.c", "b.c"), ["[a.c]", "[b.c]"]),
        ("-g", ("x/util.c", "y/util.c"), ["[x/util.c]", "[y/util.c]"]),
        ("", ("x/util.c", "y/util.c"), ["[util.c #1]", "[util.c #2]"]),
        ("-g -flto", ("a.c", "b.c"), ["[a.c]", "[b.c]"]),
        ("-g -gsplit-dwarf", ("a.c", "b.c"), ["[a.c]", "[b.c]"]),
        ("-flto", ("a.c", "b.c"), None),
    ],
)
def test_every_way_of_building_keeps_them_apart(scratch, flags, files, variants):
    rows = the_pair(
        record_to(scratch / "app.profd", build_parts(scratch, *flags.split(), files=files), MORE, LESS),
        "^parse$",
    )
    assert (
        [row["variant"] for row in rows] == variants
        or not variants
        and rows[0]["variant"] != rows[1]["variant"]
    )


def test_symbols_without_their_files_are_apart_until_a_debug_file_names_them(scratch):
    program = build_parts(scratch / "build", "-g")
    run("strip", "-g", "-o", scratch / "app", program)
    path = record_to(scratch / "app.profd", scratch / "app", MORE, LESS)
    assert [row["variant"] for row in the_pair(path, "^parse$")] == ["[#1]", "[#2]"]
    profctl("symbolize", path, "--symbol-path", scratch / "build")
    assert [row["variant"] for row in the_pair(path, "^parse$")] == ["[a.c]", "[b.c]"]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_overloads_lambdas_and_their_templates(scratch, compiler):
    path = record_to(scratch / "pairs.profd", build_pairs(scratch, "-g", compiler=compiler), MORE, LESS)
    assert [row["unique_name"] for row in the_pair(path, "^scale$")] == [
        "scale(unsigned long)",
        "scale(char const*)",
    ]
    assert [row["variant"] for row in the_pair(path, "Table::find")] == [
        "(unsigned long)",
        "(unsigned long) const",
    ]
    lambdas = [row["function"] for row in the_pair(path, r"^main::.*operator\(\)")]
    templates = [row["function"] for row in the_pair(path, "^repeat<")]
    assert templates == [f"repeat<{name.removesuffix('::operator()')}>" for name in lambdas]
    assert compiler != "g++" or lambdas == [
        f"main::{{lambda(unsigned long)#{n}}}::operator()" for n in (1, 2)
    ]
    (shared,) = rows_of(path, "^shared<")
    assert shared["samples"] in about(MORE) and not shared["inlined"]
    assert [row["variant"] for row in rows_of(path, "scale", "--focus", "scale(char const*)")] == [
        "(char const*)"
    ]


@pytest.mark.parametrize("flags", [(), ("-g",)])
def test_rust_closures(scratch, flags):
    run("/usr/bin/rustc", "-O", *flags, "-o", scratch / "closures", SOURCES / "closures.rs")
    rows = rows_of(
        record_to(scratch / "app.profd", scratch / "closures"), r"^closures::main::\{\{closure\}\}$"
    )
    more, less = sorted((row["inclusive"] for row in rows), reverse=True)
    assert 2 < more / less < 4.5 and rows[0]["unique_name"] != rows[1]["unique_name"]


def definitions(program, what, names):
    """What the worker says of each symbol's function."""
    addresses = symbols(program)
    line = question(program, [addresses[name] for name in names]) + "\n"
    frames = json.loads(run(ASK_WORKER, what, program, input=line).stdout)["frames"]
    return [frame["definition"] for frame in frames]


@pytest.mark.parametrize("what", ["names", "lines"])
@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("linkage", ["", "static", '__attribute__((visibility("hidden")))'])
@pytest.mark.parametrize("source", ["parts.c", "parts.cpp"])
def test_a_compilers_copies_and_parts_are_one_function(scratch, source, linkage, linker, what):
    (scratch / source).write_text(
        f"""#include <stdlib.h>
        {linkage} __attribute__((noinline)) int work(int mode, int n) {{
            if (n == 99) abort();
            int sum = 0;
            for (int i = 0; i < n; i++) sum += mode ? rand() : i * i;
            return sum;
        }}
        int (*volatile pointer)(int, int) = work;
        int again(int n) {{ int sum = 0; while (n--) sum += work(0, n); return sum; }}"""
    )
    program = scratch / "parts.so"
    flags = ["-O3", "-g", "-shared", "-fPIC", "-fno-semantic-interposition", f"-fuse-ld={linker}"]
    run("gcc", *flags, "-o", program, scratch / source)
    names = [name for name in symbols(program) if "work" in name and "localalias" not in name]
    assert {"cold", "constprop"} <= {part for name in names for part in name.split(".")}, names
    found = definitions(program, what, names)
    assert found == found[:1] * len(names) and found[0]["is_local"] == (linkage == "static")


@pytest.mark.parametrize("python", PYTHONS)
def test_python_methods_lambdas_and_generators_also_when_lines_move(scratch, python):
    """The lines move by as many as lie between the two methods."""
    paths = [
        record_to(
            scratch / f"{side}.profd", python, copy_source("pairs.py", scratch / side / "app.py", above), *ms
        )
        for side, above, ms in (("old", "", (MORE, LESS)), ("new", "\n" * 6, (LESS, MORE)))
    ]
    for name in (r"\brun$", "<lambda>$"):
        the_pair(paths[0], name)
        the_swap(*paths, name, "--column", "inclusive")
    # Python's own start runs some too.
    for rows in rows_of(paths[0], "<genexpr>$"), diff_rows(*paths, "<genexpr>$", "--column", "inclusive"):
        assert [row["module"] for row in rows].count("app.py") == 2
    assert [row["variant"] for row in the_pair(paths[0], "<lambda>$")] == ["[app.py:28]", "[app.py:29]"]


@pytest.mark.parametrize("flags", [("-g", "-g"), ("", ""), ("", "-g")])
def test_statics_match_across_builds(scratch, flags):
    old = build_parts(scratch / "old", *flags[0].split())
    new = build_parts(scratch / "new", *flags[1].split(), above="int pad(void);\n" * 9)
    paths = record_to(scratch / "a.profd", old, MORE, LESS), record_to(scratch / "b.profd", new, LESS, MORE)
    assert [row["unique_name"] for row in the_swap(*paths, "^parse$")] == ["parse [a.c]", "parse [b.c]"]
    gate = profctl("diff", *paths, "--fail-above", "10", status=4)
    assert "parse [b.c] grew" in gate.stderr and "parse [a.c]" in gate.stdout
    assert "parse [b.c]" in profctl("diff", *paths, "-f", "svg").stdout


def test_one_static_is_not_taken_for_the_other_when_only_one_ran(scratch):
    old = record_to(scratch / "a.profd", build_parts(scratch / "old", "-g"), LESS, 0)
    new = record_to(scratch / "b.profd", build_parts(scratch / "new", "-g", above="\n"), 0, LESS)
    rows = {row["variant"]: (row["gone"], row["new"]) for row in diff_rows(old, new, "^parse$")}
    assert rows == {"[a.c]": (True, False), "[b.c]": (False, True)}


def test_cpp_matches_across_builds_and_a_changed_signature_is_the_same_function(scratch):
    old = record_to(scratch / "a.profd", build_pairs(scratch / "old", "-g"), MORE, LESS)
    new = record_to(scratch / "b.profd", build_pairs(scratch / "new", "-g", above="\n" * 5), LESS, MORE)
    for name in ("^scale$", "Table::find", r"^main::.*operator\(\)", "^repeat<"):
        the_swap(old, new, name, "--column", "inclusive")

    for side, parameter in (("old", "int"), ("new", "long")):
        source = scratch / side / "work.cpp"
        source.write_text(
            '#include "spin.h"\nSPINNER(spin)\n'
            f"OWN_FUNCTION void work({parameter} ms) {{ spin_for(spin, ms); }}\n"
            f"int main() {{ work({LESS}); KEEP_FRAME(); }}"
        )
        run("g++", "-O2", "-g", f"-I{PROGRAMS}", "-o", scratch / side / "work", source)
        record_to(scratch / f"{side}.profd", scratch / side / "work")
    (row,) = diff_rows(scratch / "old.profd", scratch / "new.profd", "^work$", "--column", "inclusive")
    assert not row["new"] and not row["gone"]


def test_libraries_are_apart_in_a_diff_and_in_a_flame_graph(scratch):
    old = (
        Profile().sample("main;liba.so!work", MORE).sample("main;libb.so!work", LESS).sample("main;moved", 50)
    )
    new = (
        Profile()
        .sample("main;liba.so!work", LESS)
        .sample("main;libb.so!work", MORE)
        .sample("main;libc!moved", 50)
    )
    paths = old.save(scratch / "old.profd"), new.save(scratch / "new.profd")
    assert [row["module"] for row in the_swap(*paths, "^work$")] == ["liba.so", "libb.so"]
    assert [row["delta"] for row in diff_rows(*paths, "^moved$")] == [0]
    assert (["app", "main", "work [libb.so]"], LESS) in [(list(stack), n) for stack, n in folded(paths[0])]
    assert [row["module"] for row in rows_of(paths[0], "work", "--focus", "work [libb.so]")] == ["libb.so"]
    assert "work [" not in profctl("report", paths[0], "-v", "functions").stdout


def test_a_sample_in_the_loader_does_not_rename_the_root_of_folded_stacks(scratch):
    path = Profile().sample("_start;main", 50).sample("ld.so!_start;_dl_start", 1).save(scratch / "app.profd")
    assert sorted(";".join(stack) for stack, _ in folded(path)) == ["app;_start;_dl_start", "app;_start;main"]


def test_a_recording_without_definitions_is_compared_with_their_sum(statics, scratch):
    old = Profile().sample("main;parse:4", MORE + LESS).save(scratch / "old.profd")
    (row,) = diff_rows(old, statics, "^parse$")
    assert round(row["after"] / 1e6) in about(MORE + LESS) and row["before"] == (MORE + LESS) * 1e6
    assert "1 row sums several functions" in profctl("diff", old, statics).stdout


def test_history_keeps_them_apart_and_joins_a_session(start_daemon, scratch):
    daemon = start_daemon("--frequency", 999)
    program = build_parts(scratch, "-g")
    run(program, MORE, LESS)
    daemon.ctl("mark", "ran")
    daemon.ctl("save", "--since", "1m", "--comm", "app", "-o", scratch / "history.profd")
    files = [row["file"] for row in the_pair(scratch / "history.profd", "^parse$")]
    assert files == [str(scratch / "a.c"), str(scratch / "b.c")]

    session = record_to(scratch / "session.profd", program, LESS, MORE)
    the_swap(scratch / "history.profd", session, "^parse$")
    profctl("merge", scratch / "history.profd", session, "-o", scratch / "both.profd")
    rows = rows_of(scratch / "both.profd", "^parse$")
    assert len(rows) == 2 and all(row["samples"] in about(MORE + LESS) for row in rows), rows


def test_traced_namesakes_are_counted_apart(scratch):
    path = record_to(scratch / "calls.profd", build_parts(scratch), 20, 0, flags=["--trace", "parse"])
    calls = {row["function"]: row["calls"] for row in view(path, "calls")}
    assert set(calls) == {"parse [a.c]", "parse [b.c]"} and calls["parse [a.c]"] > calls["parse [b.c]"] == 0


@pytest.mark.parametrize("name", ["allocations", "leaks", "lifetimes", "waits"])
def test_the_views_of_other_events_keep_them_apart(scratch, name):
    parts = [
        copy_source("holder.c", scratch / file, f"#define ENTRY {entry}\n")
        for file, entry in (("a.c", "first"), ("b.c", "second"))
    ]
    run("gcc", "-g", "-o", scratch / "app", SOURCES / "main.c", *parts)
    event = "waits" if name == "waits" else "alloc"
    path = record_to(scratch / "app.profd", scratch / "app", 30, 10, flags=["-e", event])
    assert {row["unique_name"] for row in rows_of(path, "^hold$", name=name)} == {"hold [a.c]", "hold [b.c]"}
    text = profctl("report", path, "-v", name).stdout
    assert "hold [a.c]" in text and "hold [b.c]" in text
