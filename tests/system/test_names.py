"""Names and lines in real recordings."""

import re
from collections import Counter

import pytest
from binaries import LINKERS, by_build_id, split, symbols
from harness import PROGRAMS, folded, run, view
from profiles import the_stack_of, whole_share

HOT_CHAIN = ["main", "exported", "hidden", "middle_[i]", "innermost_[i]"]


def hottest_stack(source, *args):
    return max(folded(source, *args), key=lambda row: row[1])[0]


@pytest.mark.parametrize(
    "flags",
    [f"-fuse-ld={linker} {kind}" for linker in LINKERS for kind in ("-pie", "-no-pie")]
    + ["-static", "-static-pie", "-fuse-ld=lld -static", "-Wl,-Ttext-segment=0x7000000 -no-pie"],
)
def test_every_way_of_linking_gives_the_same_stack(record, build, flags):
    stack = hottest_stack(record(build("names.c", "-g", *flags.split()), 100))
    assert (stack[1], stack[-5:]) == ("_start", HOT_CHAIN)


def test_the_hot_line_is_the_one_in_the_source(record, build):
    source = (PROGRAMS / "names.c").read_text().split("\n")
    hot = 1 + next(i for i, line in enumerate(source) if "the hot line" in line)
    row = view(record(build("names.c", "-g", compiler="clang"), 200), "lines")[0]
    assert (row["file"], row["function"]) == (str(PROGRAMS / "names.c"), "innermost")
    assert row["line"] in (hot - 1, hot)


def test_a_stripped_function_is_one_row_under_its_own_address(record, build, scratch):
    program = build("names.c", "-rdynamic", "-fno-toplevel-reorder")
    run("strip", "-o", scratch / "names", program)
    stack = the_stack_of(record(scratch / "names", 150), f"names+{symbols(program)['hidden']:#x}")
    assert stack[-3:-1] == ["main", "exported"]


def test_the_daemon_finds_debug_files_in_its_symbol_path(start_daemon, spawn, build, scratch):
    program = build("names.c", "-g")
    split(program, scratch / "names", by_build_id(scratch / "symbols", program))
    daemon = start_daemon("--symbol-path", scratch / "symbols")
    daemon.ctl("run", "-o", scratch / "out.profd", "--", scratch / "names", 100)
    assert hottest_stack(scratch / "out.profd")[-5:] == HOT_CHAIN


@pytest.mark.parametrize("flags, prefix", [((), "_ZN5names"), (("-Csymbol-mangling-version=v0",), "_R")])
def test_rust_in_both_manglings(record, scratch, flags, prefix):
    run("/usr/bin/rustc", "-g", "-O", *flags, "-o", scratch / "names", PROGRAMS / "names.rs")
    assert [name.startswith(prefix) for name in symbols(scratch / "names") if "4stir" in name] == [True]
    recording = record(scratch / "names")
    frames = Counter(frame for stack, _ in folded(recording) for frame in stack)
    assert {"names::main", "names::work::square_[i]"} <= set(frames)
    assert {"names::work::Mixer::stir", "<names::work::Mixer>::stir"} & set(frames)
    assert not [frame for frame in frames if re.search(r"^_ZN|^_R|::h[0-9a-f]{16}|\$LT\$", frame)]
    assert whole_share(recording) >= 0.99
