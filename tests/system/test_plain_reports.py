"""Reports name the process, keep rows in order, refuse what they would ignore, and shorten long names."""

import json

import pytest
from harness import one_line_error, profctl, view
from synthetic import Profile

STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
MAP = f"std::map<{STRING}, int, std::less<{STRING} >, std::allocator<std::pair<{STRING} const, int> > >"


@pytest.fixture
def history(scratch):
    """Two seconds, in which xz and then the database is the busier."""
    profile = Profile("History")
    xz, database = profile.task(200, comm="xz"), profile.task(300, comm="postgres")
    profile.sample("liblzma!0x15ae0", 900, xz).sample("query", 100, database)
    profile.sample("liblzma!0x15ae0", 300, xz).sample("query", 700, database)
    profile.counts(xz, cpu_ns=1200 * 10**6)
    return profile.save(scratch / "history.profd")


def test_with_several_programs_each_function_has_its_process(history):
    assert [(row["function"], row["comm"]) for row in view(history, "functions")] == [
        ("liblzma+0x15ae0", "xz"),
        ("query", "postgres"),
    ]
    assert "Busiest: xz 60.0%, postgres 40.0%" in profctl("report", history).stdout
    assert [row["comm"] for row in view(history, "timeline", "--interval", "1s")] == ["xz", "postgres"]
    assert "MOSTLY IN" not in profctl("report", history, "--comm", "xz").stdout


def test_the_timeline_has_a_row_for_each_group(history):
    rows = view(history, "timeline", "--interval", "1s", "--group-by", "comm")
    assert [(row["time_ns"] / 1e9, row["comm"], row["samples"]) for row in rows] == [
        (0, "xz", 900),
        (0, "postgres", 100),
        (1, "postgres", 700),
        (1, "xz", 300),
    ]


def test_history_has_clock_times_and_says_what_it_lacks(history, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    for name in ("timeline", "counters"):
        text = profctl("report", history, "-v", name, "--interval", "1s").stdout
        assert "22:13:20" in text and "22:13:21" in text
    assert "RSS" not in text and "Not recorded" in text


@pytest.mark.parametrize("flags", [["--group-by", "comm"], ["--root", "query"]])
def test_an_option_that_no_chosen_view_obeys_is_refused(history, flags):
    one_line_error(
        profctl("report", history, "-v", "functions", *flags, status=2), flags[0], "use it with -v"
    )
    profctl("report", history, "-v", "functions,call-tree,timeline", *flags)


def test_a_folded_tree_is_in_the_order_of_what_it_shows(scratch):
    profile = Profile()
    # The first caller is the heavier by a few stray samples, which go when it is folded away.
    profile.sample("one;libc!a2;libc!a1;libc!leaf", 498).sample("libc!stray;libc!a1;libc!leaf", 4)
    profile.sample("two;libc!b1;libc!leaf", 500)
    rows = view(profile.save(scratch / "a.profd"), "call-tree", "--inverted")
    assert [(row["function"], row["inclusive_samples"], row["hot"]) for row in rows if row["depth"] == 1] == [
        ("b1", 500, True),
        ("a2", 498, False),
    ]


def test_the_standard_library_s_names_are_short_in_text_and_whole_in_json(scratch):
    profile = Profile()
    names = [f"{MAP}::operator[]", f"index<{STRING} >", f"std::_Rb_tree<{', '.join([MAP] * 4)} >::_M_erase"]
    for name in names:
        profile.sample([profile.frame((name, "", 0))], 10)
    source = profile.save(scratch / "a.profd")
    text = profctl("report", source, "-v", "functions,call-tree").stdout
    for short in ("std::map<std::string, int>::operator[]", "index<std::string>", "std::_Rb_tree<"):
        assert short in text
    assert max(map(len, text.splitlines())) < 120
    assert {row["function"] for row in view(source, "functions")} == set(names)
    assert [row["function"] for row in view(source, "functions", "--focus", "index<std::string>")] == [
        names[1]
    ]


def test_the_user_s_own_python_is_not_coloured_as_a_library(record, scratch):
    # The import comes last, when profd has found the interpreter.
    (scratch / "own.py").write_text("import time\nwhile time.thread_time() < 0.3: pass\nimport argparse\n")
    source = record("/usr/bin/python3", scratch / "own.py", flags=["-F", 4999])
    labels = json.loads(profctl("report", source, "-v", "flame", "--json").stdout)["labels"]
    kinds = {label["module"]: label["kind"] for label in labels if label["function"] == "<module>"}
    assert (kinds.pop("own.py"), kinds.pop("argparse.py")) == ("own", "library")
