"""-v disassembly, beside objdump."""

import json
import re
import shutil

import pytest
from binaries import addr2line
from browser import Opened
from harness import PROGRAMS, profctl, run, view
from synthetic import Profile

LOOP = """
long other(long);
static inline long step(long x) { return x * 31 + 7; }
long spin(long n) {
    long sum = 0;
    while (n--)
        sum = other(step(sum));
    return sum;
}
"""


def listed(program, function):
    """objdump's mnemonics, by address."""
    text = run("llvm-objdump", f"--disassemble-symbols={function}", "--no-show-raw-insn", program).stdout
    return {int(address, 16): word for address, word in re.findall(r"^ +(\w+):\s+(\S+)", text, re.M)}


@pytest.fixture(params=["x86_64", "aarch64"])
def sampled(request, scratch):
    """A library, and a profile of it: 30 samples in spin's second instruction, and 10 under its call."""
    (scratch / "loop.c").write_text(
        LOOP + "__attribute__((noinline)) long other(long x) { return x ^ x >> 3; }"
    )
    library = scratch / "libloop.so"
    link = ["-shared", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id,-Bsymbolic,-z,separate-loadable-segments"]
    run("clang", f"--target={request.param}-linux-gnu", "-O1", "-g", *link, "-o", library, scratch / "loop.c")
    code, profile = listed(library, "spin"), Profile()
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", library).stdout)[1]
    profile.module("loop", str(library), build_id)
    call = next(address for address, word in code.items() if word in ("callq", "bl"))
    hot, caller, callee = (
        profile.frame((name, "", address), module="loop", address=address)
        for name, address in [
            ("spin", list(code)[1]),
            ("spin", call + 3),
            ("other", min(listed(library, "other"))),
        ]
    )
    return library, profile.sample([hot], 30).sample([caller, callee], 10).save(scratch / "loop.profd")


def test_each_instruction_has_its_cost_its_line_and_its_jump(sampled, scratch):
    library, source = sampled
    rows, code = view(source, "disassembly", "--focus", "spin", "--source-dir", scratch), listed(
        library, "spin"
    )
    assert [int(row["address"], 16) for row in rows] == list(code)[: len(rows)]
    assert set(list(code.values())[len(rows) :]) <= {"int3", "nop", "nopw", "nopl"}
    assert [(row["exclusive_pct"], row["hot"]) for row in rows if row["exclusive"]] == [(75, True)]
    assert rows[1]["hot"] and any(row["instruction"] == "ret" for row in rows)

    [call] = [row for row in rows if row["instruction"].endswith(" <other>")]
    assert (call["inclusive_pct"], call["exclusive"], call["line"]) == (25, 0, 7)
    assert "loop.c:7  sum = other(step(sum));" in [row["source"] for row in rows]
    inlined = [row for row in rows if row["function"] == "step"]
    expected = addr2line(library, [int(row["address"], 16) for row in inlined], "llvm-addr2line")
    assert [("step", row["line"]) for row in inlined] == [(at[-1][0], at[-1][2]) for at in expected]
    assert 3 in {row["line"] for row in inlined}
    back = next(row for row in rows if row["target"] and row["target"] < row["address"] and row is not call)
    [top] = [row for row in rows if row["address"] == back["target"]]
    assert "'" in back["jumps"] and "," in top["jumps"] and top["jumps"].endswith(">")


def test_only_the_binary_with_that_build_id_is_used(sampled, scratch):
    library, source = sampled
    (scratch / "old").mkdir()
    shutil.move(library, scratch / "old")

    def report(*flags):
        assert not view(source, "disassembly", *flags)
        return " ".join(profctl("report", source, "-v", "disassembly", *flags).stdout.split())

    assert re.search(r"needs '.*libloop.so' with build id \w+, which is not there.*--symbol-path", report())
    shutil.copy("/bin/true", library)
    assert "it is from another build" in report()
    run("llvm-objcopy", "--only-keep-debug", scratch / "old/libloop.so", library)
    assert "only its debug file" in report()
    assert view(source, "disassembly", "--symbol-path", scratch / "old")[1]["hot"]


def test_a_real_recording_adds_up_also_when_stripped_and_shows_in_the_page(record, build, browser):
    stripped = record(build("workload.c", "-s"), "split 100")
    hottest = view(stripped, "functions")[0]
    assert sum(row["exclusive"] for row in view(stripped, "disassembly")) == hottest["exclusive"]

    source = record(build("workload.c", "-g"), "split 100")
    [sixty] = [row for row in view(source, "functions", "--no-inline") if row["function"] == "sixty"]
    rows = view(source, "disassembly", "--focus", "sixty")
    assert sum(row["exclusive"] for row in rows) == sixty["exclusive"]
    with Opened(source, "--source-dir", PROGRAMS) as opened:
        browser.visit(opened.url)
        browser.click("sixty")
        browser.click("Disassembly")
        browser.shows(".code .cell", next(row["instruction"] for row in rows if row["hot"]))
        assert browser.is_in_sight(".code .grid") and browser.is_in_sight(".source:not(.code) .grid")


def test_the_kernel_s_code_is_not_shown(scratch):
    source = Profile().sample("main;kernel!vfs_read", 5).save(scratch / "a.profd")
    assert json.loads(profctl("report", source, "-v", "disassembly", "--json").stdout)["rows"] == []
    assert "it is in [kernel]" in profctl("report", source, "-v", "disassembly").stdout
