"""Go programs, however they were linked, against Go's own tools."""

import os
import random
import re
from collections import Counter

import pytest
from binaries import addr2line, ask, functions, instructions, symbols
from harness import BUILD, PROGRAMS, folded, profctl, run
from profiles import the_stack_of, user_stacks, whole_share

GO = os.environ.get("PROFD_TEST_GO", "/usr/bin/go")
ROOTS = {
    "runtime.goexit",
    "runtime.mstart",
    "runtime.mcall",
    "runtime.morestack",
    "runtime.rt0_go",
    "runtime.clone",
    "gogo",
}
MAIN = ["runtime.goexit", "runtime.main", "main.main"]
BUILDS = {
    "plain": (False, ""),
    "stripped": (False, "-s -w"),
    "cgo": (True, ""),
    "cgo, PIE, lld, stripped": (True, "-buildmode=pie -extldflags=-fuse-ld=lld -s -w"),
}


def go(*args, cgo=False):
    settings = {
        "GOCACHE": BUILD / "go-cache",
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "GOFLAGS": "",
        "CGO_ENABLED": int(cgo),
    }
    return run(
        GO, *args, cwd=PROGRAMS / "gopher", env={**os.environ, **{k: str(v) for k, v in settings.items()}}
    )


@pytest.fixture(scope="session")
def gopher(tmp_path_factory):
    built = {}

    def build(kind):
        if kind not in built:
            cgo, linker_flags = BUILDS[kind]
            built[kind] = tmp_path_factory.mktemp("go") / "gopher"
            go("build", "-buildvcs=false", f"-ldflags={linker_flags}", "-o", built[kind], cgo=cgo)
        return built[kind]

    return build


def test_the_lines_of_a_stripped_program_agree_with_the_dwarf_of_its_twin(gopher, scratch):
    program = gopher("plain")
    run("strip", "-o", scratch / "stripped", program)
    ours = [
        address for address, label in instructions(program) if label.startswith(("main.", "sort.", "time."))
    ]
    addresses = random.Random(1).sample(ours, 3000)
    answer, expected = ask("lines", scratch / "stripped", addresses), addr2line(
        program, addresses, "llvm-addr2line"
    )
    assert answer["level"] == "lines" and max(len(lines) for lines in expected) > 2
    # Go 1.24's DWARF has no line for parts of generated wrappers, though Go's own table has.
    pairs = [pair for pair in zip(answer["frames"], expected, strict=True) if all(at[2] for at in pair[1])]
    assert len(pairs) > 0.98 * len(addresses)
    for frame, lines in pairs:
        assert [(name, line) for name, _, line in frame["lines"]] == [
            (name.removesuffix(".abi0"), line) for name, _, line in lines
        ]
        assert [os.path.basename(file) for _, file, _ in frame["lines"]] == [
            os.path.basename(file) for _, file, _ in lines
        ]


def traces(profile):
    """The share of each stack of our own functions and their lines, as go tool pprof reads it."""
    shares = Counter()
    for block in re.split(
        r"-+\+-+\n", go("tool", "pprof", "-traces", "-lines", "-unit=ms", "-symbolize=none", profile).stdout
    )[1:-1]:
        frames = tuple(re.findall(r"(main\.\S+) \S+/(\w+\.go:\d+)", block))
        shares[frames] += float(re.search(r"([\d.]+)ms ", block)[1])
    return {frames: value / shares.total() for frames, value in shares.items()}


def test_a_stripped_program_agrees_with_gos_own_profiler(record, gopher, scratch, monkeypatch):
    monkeypatch.setenv("GO_PROFILE", str(scratch / "theirs.pb.gz"))
    profctl("export", record(gopher("stripped"), 3000, "compute"), "-o", scratch / "ours.pb.gz")
    ours, theirs = traces(scratch / "ours.pb.gz"), traces(scratch / "theirs.pb.gz")
    assert sum(share for frames, share in theirs.items() if frames in ours) > 0.97
    # Go's shares are no reference: on so regular a loop, they can be 15 points off.
    for function, expected in (("main.viaInlined", 0.75), ("main.viaCall", 0.25)):
        assert abs(sum(share for frames, share in ours.items() if function in dict(frames)) - expected) < 0.05


@pytest.mark.parametrize("kind", ["stripped", "cgo, PIE, lld, stripped"])
def test_stacks_reach_the_goroutines_entry_from_every_corner_of_the_runtime(record, gopher, kind):
    recording = record(
        gopher(kind), 250, "compute", "clock", "allocate", "grow", "switch", "syscall", "signal"
    )
    stacks = user_stacks(recording)
    assert whole_share(recording) >= 0.995
    assert (
        sum(samples for stack, samples in stacks.items() if stack and stack[0] in ROOTS)
        > 0.97 * stacks.total()
    )

    def callers_of(pattern):
        found = (re.match(f"(.*?);{pattern}", ";".join(stack)) for stack in stacks)
        return {match[1] for match in found if match}

    assert ";".join([*MAIN, "main.clock", "time.Now"]) in callers_of("(time.runtimeNow;)?time.now;__vdso_")
    assert any(
        chain.startswith("runtime.goexit;main.grow.func1;main.descend")
        for chain in callers_of("runtime.morestack;runtime.newstack")
    )
    assert any(
        re.match(r"runtime.goexit;.*main.allocate;.*runtime.mallocgc", chain)
        for chain in callers_of("runtime.systemstack;")
    )
    assert any(
        "main.signalSelf;syscall.Tgkill" in chain
        for chain in callers_of(r"[^;]*(sigreturn|restore_rt)[^;]*;runtime.sigtramp")
    )


def test_calls_into_c_and_back(record, gopher):
    recording = record(gopher("cgo"), 200, "c", "callback")
    into_c = [
        *MAIN,
        "main.intoC",
        "main._Cfunc_c_outer",
        "runtime.cgocall",
        "runtime.asmcgocall",
        "c_outer",
        "c_inner",
    ]
    assert [frame for frame in the_stack_of(recording, "c_inner") if "landingpad" not in frame] == into_c
    stack = the_stack_of(recording, "main.leaf")
    assert (
        stack[:5] == [*MAIN, "main.throughC", "main._Cfunc_c_calls_back"] and "runtime.cgocallback" in stack
    )
    assert any(frames[-2:] == ["main.leaf", "main.square_[i]"] for frames, _ in folded(recording))


def test_an_injected_call_returns_to_the_very_instruction_that_it_interrupted(gopher):
    at = symbols(gopher("plain"))
    addresses = [at["runtime.asyncPreempt.abi0"] + 40, at["runtime.sigpanic"] + 40, at["runtime.goexit.abi0"]]
    assert [rule["kind"] for rule in ask("rules", gopher("plain"), addresses)["rules"]] == [
        "signal",
        "signal",
        "outermost",
    ]


def test_the_table_of_an_old_go_is_declined_with_the_reason(gopher, scratch):
    contents = gopher("stripped").read_bytes()
    (scratch / "old").write_bytes(re.sub(rb"[\xf0\xf1](?=\xff\xff\xff\0\0\x01\x08)", b"\xfa", contents))
    answer = ask("names", scratch / "old", [symbols(gopher("plain"))["main.leaf"]])
    assert functions(answer) == [None] and "Go 1.17 or older" in answer["problem"]
