"""The worker's unwind rules, against readelf and against what the processor really does."""

import itertools
import random
import re
import struct

import pytest
from binaries import LIBC, LINKERS, ask, instructions, segments, symbols
from harness import run

REGISTERS = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 ra".split()
RSP = REGISTERS.index("rsp")


def readelf_rows(path):
    """Each address where a plain rule begins, with its CFA and the registers that it keeps on the stack."""
    rows, columns = {}, None
    for line in run("readelf", "-wNF", path).stdout.splitlines():
        words = re.sub(r" \(\w+\)", "", line).split()
        if " CIE" in line or " FDE " in line:
            end = int(line.split("..")[1], 16) if " FDE " in line else 0
        elif words[:1] == ["LOC"]:
            columns = [str(REGISTERS.index(name)) for name in words[2:]]
        elif re.match(r"\w{16} r\w+\+\d+ .* c-8 *$", line) and int(words[0], 16) < end:
            base, offset = words[1].split("+")
            saves = {name: int(word[1:]) for name, word in zip(columns, words[2:]) if word[0] == "c"}
            rows[int(words[0], 16)] = (["register", REGISTERS.index(base), int(offset)], saves)
    return rows


def assert_agrees_with_readelf(path, rows):
    addresses = random.Random(1).sample(sorted(rows), min(len(rows), 5000))
    for address, rule in zip(addresses, ask("rules", path, addresses)["rules"], strict=True):
        saves = {name: value[2] for name, value in rule["saves"].items() if value[0] == "at_cfa"}
        assert (rule["cfa"], saves) == rows[address], hex(address)


def test_rules_agree_with_readelf(build):
    for path in (LIBC, build("names.c", "-static")):
        rows = readelf_rows(path)
        assert len(rows) > 5000
        assert_agrees_with_readelf(path, rows)


def test_a_rule_holds_wherever_it_is_said_to_reach(build):
    exported = {name.split("@")[0]: address for name, address in symbols(LIBC, "-D").items()}
    starts = [(LIBC, exported[name] - 2000, 6000) for name in ("malloc", "clone", "sigaction")]
    for path, start, size in [*starts, (build("names.c"), 0x1000, 600)]:
        rules = ask("rules", path, range(start, start + size))["rules"]
        reaches = [rule.pop("reach") for rule in rules]
        runs = list(itertools.accumulate(rule != last for rule, last in zip(rules, [None, *rules])))
        for at, (before, after) in enumerate(reaches):
            assert runs[max(at - before, 0)] == runs[min(at + after, len(runs) - 1)], hex(start + at)
        assert max(map(sum, reaches)) > 20


def test_rules_come_from_debug_frame_also_in_a_separate_file(build, scratch):
    # The padding makes it too much code to be quicker to analyse.
    program = build(
        "names.c", "-g", "-gz", "-fno-asynchronous-unwind-tables", "-fpatchable-function-entry=999,999"
    )
    rows = readelf_rows(program)
    assert any(0 < address - symbols(program)["hidden"] < 16 for address in rows)
    run("objcopy", "--only-keep-debug", program, scratch / "names.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={scratch}/names.debug", program, scratch / "names")
    assert_agrees_with_readelf(program, rows)
    assert_agrees_with_readelf(scratch / "names", rows)


def true_frame_sizes(program):
    """For each instruction of its own that single_step.c runs, how far the CFA is above sp."""
    (header, _, _), *steps = struct.iter_unpack("3Q", run(program, text=False).stdout)
    loaded = segments(program)
    bias, end = header - loaded[0][1], loaded[-1][1]
    sizes, frames = {}, []
    for (last_pc, last_sp, _), (pc, sp, top) in zip(steps, steps[1:]):
        while frames and sp >= frames[-1]:
            frames.pop()
        if sp == last_sp - 8 and 1 < top - last_pc < 16 and pc != top:
            frames.append(last_sp)
        if frames and 0 <= pc - bias < end:
            sizes[pc - bias] = frames[-1] - sp
    return sizes


@pytest.mark.parametrize(
    "flags",
    [(f"-fuse-ld={linker}", kind) for linker in LINKERS for kind in ("-pie", "-no-pie")]
    + [("-static",), ("-static-pie",), ("-static", "-fuse-ld=lld"), ("-fcf-protection", "-Wl,-z,ibtplt")],
    ids=" ".join,
)
def test_every_instruction_that_a_stripped_program_runs_has_the_right_rule(build, scratch, flags):
    program = build("single_step.c", *flags)
    run("strip", "-o", scratch / "stripped", program)
    sizes = true_frame_sizes(scratch / "stripped")
    assert {symbols(program)[name] for name in ("_init", "_fini", "register_tm_clones", "main")} <= set(sizes)
    for (address, size), rule in zip(sizes.items(), ask("rules", scratch / "stripped", sizes)["rules"]):
        assert rule["kind"] == "step", hex(address)
        assert rule["cfa"][1] != RSP or rule["cfa"][2] == size, hex(address)


def test_the_instructions_that_both_sides_of_a_clone_run_have_its_rule():
    exported = {name.split("@")[0]: address for name, address in symbols(LIBC, "-D").items()}
    span = (f"--start-address={exported['clone']}", f"--stop-address={exported['clone'] + 80}")
    rules = ask("rules", LIBC, [address for address, _ in instructions(LIBC, *span)])["rules"]
    kinds = " ".join(rule["kind"] for rule in rules)
    assert re.match(r"(step )+(clone ){5}(outermost ?)+", kinds), kinds
    assert {tuple(rule["cfa"]) for rule in rules if rule["kind"] == "clone"} == {("register", RSP, 8)}
