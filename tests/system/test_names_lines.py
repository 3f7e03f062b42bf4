"""Source lines and inlined functions, wherever the debug info is kept."""

import os
import shutil

import pytest
from binaries import LIBC, addr2line, ask, build_id, by_build_id, functions, instructions, split, symbols
from harness import PROGRAMS, run

NOBODY = 65534


def own_code(program):
    """The address of each instruction that was compiled from our source."""
    skipped = ("_start", "frame_dummy", "__do_global_dtors_aux", "register_tm_clones", "deregister_tm_clones")
    skipped += ("_Z7droppedv",)
    return [address for address, label in instructions(program, "-j", ".text") if label not in skipped]


def places(frames):
    return [[(os.path.normpath(file), line) for _, file, line in lines if line] for lines in frames]


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", "-gdwarf-5"),
        ("g++", "-gdwarf-2"),
        ("g++", "-gdwarf-4 -flto"),
        ("g++", "-gdwarf-5 -gdwarf64 -fdebug-types-section"),
        ("clang++", "-gdwarf-5"),
        ("clang++", "-gdwarf-4 -fuse-ld=lld -ffunction-sections"),
    ],
)
def test_lines_and_inlined_functions_agree_with_addr2line(build, compiler, flags):
    program = build("names.cpp", *flags.split(), compiler=compiler)
    addresses = own_code(program)
    ours = [frame["lines"] for frame in ask("lines", program, addresses)["frames"]]
    theirs = addr2line(program, addresses, "llvm-addr2line")
    assert len(ours) > 500 and max(map(len, ours)) > 5
    assert places(ours) == places(theirs)

    pairs = {(a[0], b[0]) for x, y in zip(ours, theirs) for a, b in zip(x[1:], y[1:], strict=True)}
    demangled = run("c++filt", "-p", "-i", input="".join(f"{symbol}\n" for _, symbol in pairs)).stdout
    for (name, symbol), expected in zip(pairs, demangled.splitlines()):
        assert name == expected if symbol.startswith("_Z") else name.endswith(expected)
    assert "shapes::(anonymous namespace)::Ruler::twice" in {name for name, _ in pairs}


def test_lines_of_c_agree_with_binutils_also_in_debians_libc(build):
    exported = sorted(address for name, address in symbols(LIBC, "-D").items() if name.startswith("pthread_"))
    program = build("names.c", "-g")
    for path, addresses in ((program, own_code(program)), (LIBC, [address + 9 for address in exported])):
        answer = ask("lines", path, addresses)
        ours, theirs = [frame["lines"] for frame in answer["frames"]], addr2line(path, addresses)
        assert answer["level"] == "lines"
        assert [[line for _, line in place] for place in places(ours)] == [
            [line for _, line in place] for place in places(theirs)
        ]


@pytest.mark.parametrize("linker", ["bfd", "gold"])
def test_a_function_that_the_linker_dropped_lends_its_lines_to_nothing(build, linker):
    program = build(
        "names.cpp", "-g", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}", compiler="g++"
    )
    source = (PROGRAMS / "names.cpp").read_text().split("\n")
    dropped = range(source.index("void dropped()") + 1, source.index("int main(int argc, char **)"))
    frames = ask("lines", program, [address for address, _ in instructions(program, "-j", ".text")])["frames"]
    lines = {line for frame in frames for _, file, line in frame["lines"] if file.endswith("names.cpp")}
    assert lines and not lines & set(dropped)


@pytest.fixture
def whole(build):
    return build("names.c", "-g")


@pytest.fixture
def answer_for(whole):
    """Asks about the code of `whole` in another file."""
    addresses = own_code(whole)
    return lambda path, *options, **more: ask("lines", path, addresses, *options, **more)


def test_without_lines_only_the_real_function_is_given(whole):
    answer = ask("names", whole, [address for address, _ in instructions(whole, "--disassemble=hidden")])
    assert {str(frame["lines"]) for frame in answer["frames"]} == {"[['hidden', '', 0]]"}
    assert answer["level"] == "full"


@pytest.mark.parametrize("kind", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(whole, answer_for, scratch, kind):
    run("objcopy", f"--compress-debug-sections={kind}", whole, scratch / "names")
    assert answer_for(scratch / "names") == answer_for(whole)


@pytest.mark.parametrize("folder", ["opt/app", "opt/app/.debug", "usr/lib/debug/opt/app", "search"])
@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["by build id", "by checksum"])
def test_a_debug_link_is_followed_in_the_targets_root_and_the_search_path(
    build, answer_for, scratch, folder, flags
):
    program = build("names.c", "-g", *flags)
    split(program, scratch / "opt/app/names", scratch / folder / "linked.dbg", link=True)
    addresses = own_code(program)
    found = ask("lines", "/opt/app/names", addresses, f"search={scratch}/search", root=scratch)
    assert found == ask("lines", program, addresses) and found["level"] == "lines"


@pytest.mark.parametrize("folder", ["usr/lib/debug", "search"])
def test_a_build_id_folder(whole, answer_for, scratch, folder):
    split(whole, scratch / "names", scratch / "kept.debug", "--compress-debug-sections=zstd")
    # An absolute link means one thing in the target's root, and another in a folder of ours.
    by_build_id(scratch / folder, whole).symlink_to(
        scratch / "kept.debug" if folder == "search" else "/kept.debug"
    )
    assert answer_for("/names", f"search={scratch}/search", root=scratch) == answer_for(whole)


def test_the_hosts_debug_files_serve_a_target_in_another_root(scratch):
    shutil.copy(LIBC, scratch / "libc.so")
    assert ask("lines", "/libc.so", [], root=scratch)["level"] == "lines"


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["by build id", "by checksum"])
def test_a_debug_file_from_another_build_is_refused_with_the_reason(build, scratch, flags):
    program = build("names.c", "-g", *flags)
    split(program, scratch / "names", scratch / "names.debug", link=True)
    run("objcopy", "--only-keep-debug", build("names.c", "-g", "-O1", *flags), scratch / "names.debug")
    answer = ask("lines", scratch / "names", own_code(program))
    assert set(functions(answer)) == {None}
    assert f"'{scratch}/names.debug': it is from another build" in answer["problem"]


def test_a_refused_file_does_not_hide_a_later_match(build, whole, answer_for, scratch):
    split(whole, scratch / "names", scratch / ".debug/names.debug", link=True)
    shutil.copy(build("names.c", "-g", "-O1"), scratch / "names.debug")
    assert answer_for(scratch / "names") == answer_for(whole)


@pytest.mark.parametrize("mode, readable", [(0o644, True), (0o640, False)])
def test_a_debug_file_is_read_only_if_the_programs_user_may(whole, answer_for, scratch, mode, readable):
    split(whole, scratch / "names", scratch / "names.debug", link=True)
    (scratch / "names.debug").chmod(mode)
    answer = answer_for(scratch / "names", f"user={NOBODY}")
    assert (answer["level"] == "lines", "may not read it" in answer["problem"]) == (readable, not readable)
    assert answer_for(scratch / "names")["level"] == "lines"


def test_a_link_cannot_lead_out_of_the_targets_root(whole, answer_for, scratch):
    split(whole, scratch / "root/names", scratch / "names.debug", link=True)
    (scratch / "root/names.debug").symlink_to(scratch / "names.debug")
    (scratch / "root/.debug").symlink_to("..")
    assert answer_for("/names", root=scratch / "root")["level"] == "none"


def test_a_fifo_in_place_of_a_debug_file_blocks_nothing(whole, answer_for, scratch):
    split(whole, scratch / "names", scratch / "names.debug", link=True)
    (scratch / "names.debug").unlink()
    os.mkfifo(scratch / "names.debug")
    assert "names.debug': it is not an ELF file" in answer_for(scratch / "names")["problem"]


def test_mini_debug_info(whole, answer_for, scratch):
    split(whole, scratch / "names", scratch / "symbols")
    run("strip", "--strip-debug", scratch / "symbols")
    run("xz", scratch / "symbols")
    run("objcopy", f"--add-section=.gnu_debugdata={scratch}/symbols.xz", scratch / "names")
    answer = answer_for(scratch / "names")
    assert (functions(answer), answer["level"]) == (functions(answer_for(whole)), "full")


@pytest.mark.parametrize("link", ["shared.debug", "/usr/lib/debug/.dwz/shared.debug"])
def test_debug_info_that_dwz_has_shared_out(build, scratch, link):
    program = build("names.cpp", "-gdwarf-5", compiler="g++")
    addresses = own_code(program)[:2000]
    expected = ask("lines", program, addresses)
    shared = scratch / link.lstrip("/")
    shared.parent.mkdir(parents=True, exist_ok=True)
    run("dwz", "-m", shared, "-M", link, *(shutil.copy(program, scratch / name) for name in ("one", "two")))
    assert ask("lines", "/one", addresses, root=scratch) == expected

    shared.rename(by_build_id(scratch / "search", shared))
    assert ask("lines", "/one", addresses, f"search={scratch}/search", root=scratch) == expected

    without = ask("lines", "/one", addresses, root=scratch)
    assert f"cannot find '{link}'" in without["problem"]
    for frame, full in zip(without["frames"], expected["frames"]):
        assert [line[2] for line in frame["lines"]] == [line[2] for line in full["lines"]][
            : len(frame["lines"])
        ]


@pytest.mark.parametrize("compiler, version", [("gcc", 5), ("gcc", 4), ("clang", 5)])
def test_split_dwarf(build, scratch, compiler, version):
    program = build("names.c", f"-gdwarf-{version}", compiler=compiler)
    flags = [
        "-O2",
        "-fomit-frame-pointer",
        "-D_GNU_SOURCE",
        "-pthread",
        f"-gdwarf-{version}",
        "-gsplit-dwarf",
    ]
    run(compiler, *flags, "-c", PROGRAMS / "names.c", cwd=scratch)
    run(compiler, "names.o", "-o", "names", cwd=scratch)
    addresses = own_code(program)
    answer = ask("lines", scratch / "names", addresses)
    assert (answer["frames"], answer["problem"]) == (ask("lines", program, addresses)["frames"], "")

    (scratch / "names.dwo").unlink()
    answer = ask("lines", scratch / "names", addresses)
    assert f"cannot find '{scratch}/names.dwo'" in answer["problem"]
    assert answer["build_id"] == build_id(scratch / "names")
