"""Generated code, named by perf maps and jitdumps of a JIT of our own."""

import os
import random
import re
import struct
from pathlib import Path

import pytest
from harness import NOBODY, view
from profiles import TRUNCATED, about, samples_in, whole_share
from runtimes import advice, chains_to, in_order, own_perf_maps

UNNAMED = "[anonymous]"
SIZE = 256


@pytest.fixture(autouse=True)
def perf_maps():
    with own_perf_maps():
        yield


class Jit:
    """tests/programs/jit.c, in a session."""

    def __init__(self, daemon, child):
        self.daemon, self.child = daemon, child
        inner_pid, *addresses = child.read_line().split()
        self.outer, self.inner = (int(address, 16) for address in addresses)
        self.map = Path(f"/tmp/perf-{inner_pid}.map")
        self.session = daemon.attach(child.pid)

    def lines(self, outer="outer", inner="inner"):
        return f"{self.outer:x} {SIZE:x} {outer}\n{self.inner:x} {SIZE:x} {inner}\n"

    def append(self, text):
        with open(self.map, "ab") as file:
            file.write(text if isinstance(text, bytes) else text.encode())

    def read_files(self):
        """Saving a session looks at them."""
        self.daemon.ctl("save", self.session, "-o", self.daemon.folder / "so-far.profd")

    def run(self, command="run 100"):
        assert self.child.ask(command) == "done"

    def end(self):
        return self.daemon.detach(self.session)


@pytest.fixture
def start_jit(daemon, build, spawn):
    program = build("jit.c", "-O0", "-fno-omit-frame-pointer", "-fcf-protection=none")
    return lambda *wrapper, **options: Jit(daemon, spawn(*wrapper, program, **options))


def between(source, *args):
    """The generated frames of the stacks that reach `work`."""
    chains = chains_to(source, "work", *args)
    assert sum(chains.values()) >= 40
    return {stack[stack.index("compare") + 1 : -1] if "compare" in stack else stack[:-1] for stack in chains}


def problem(source):
    return {row["module"]: row["problem"] for row in view(source, "symbols")}[UNNAMED]


def test_the_walk_crosses_generated_code_and_returns_to_rules(start_jit):
    jit = start_jit()
    jit.append(jit.lines())
    jit.run()
    jit.run("calls 600")
    source = jit.end()
    assert between(source) == {("outer", "inner")}
    assert whole_share(source) == 1
    # How many of the 600 ticks land in so short a function depends on the processor.
    assert samples_in(source, "inner") - samples_in(source, "work") > 30
    for stack in chains_to(source, "inner"):
        assert in_order(stack, "_start", "main", "compare") and stack[-3:] == ("compare", "outer", "inner")


def test_without_a_map_generated_code_is_not_crossed_and_advice_says_why(start_jit):
    jit = start_jit()
    jit.run()
    source = jit.end()
    assert between(source) == {(TRUNCATED, UNNAMED)}
    assert str(jit.map) in problem(source) and "perf map" in advice(source)["jit_names"]["finding"]


def test_the_newest_entry_wins_and_earlier_samples_keep_their_names(start_jit):
    jit = start_jit()
    jit.append(jit.lines("dead", "dead") + f"{jit.outer - 64:x} 1000 region\n" + jit.lines())
    jit.run()
    jit.read_files()
    jit.append(f"0x{jit.inner:X} 0x{SIZE:X} second  \r\n")
    jit.read_files()
    jit.run()
    jit.read_files()
    jit.map.write_text(jit.lines("a longer name than before" * 9, "third"))
    jit.read_files()
    jit.run()
    source = jit.end()
    for name in ("inner", "second", "third"):
        assert samples_in(source, name) in about(100)
    assert not samples_in(source, "dead") and not samples_in(source, "region")


def test_a_line_that_is_half_written_waits_for_its_end(start_jit):
    jit = start_jit()
    text = jit.lines(inner="inner_function")
    jit.append(text[:-9])
    jit.run()
    jit.read_files()
    assert between(jit.daemon.folder / "so-far.profd") == {("outer", UNNAMED)}
    jit.append(text[-9:])
    jit.read_files()
    jit.map.unlink()
    jit.run()
    assert between(jit.end()) == {("outer", "inner_function")}


def test_garbled_lines_name_nothing_and_are_counted(start_jit):
    jit = start_jit()
    at = f"{jit.inner:x}"
    garbled = [at, f"{at} 100", f"{at} 100 ", f"{at} -1 bad", f"{at}g 100 bad", f"1{at:0>16} 100 bad"]
    garbled += ["1 ffffffffffff bad", f"{at} 100 b\0d", f"{at} 100 " + "bad" * 50_000]
    jit.append(jit.lines(inner="in;n\x1ber") + "\n".join(garbled) + "\n")
    jit.append(random.Random(1).randbytes(200_000))
    jit.run()
    source = jit.end()
    names = {row["function"] for row in view(source, "functions") if row["module"] == UNNAMED}
    assert names == {"outer", "in;n\x1ber"}
    assert int(re.match(r"(\d+) garbled entries", problem(source))[1]) > len(garbled)


@pytest.mark.parametrize("fault", ["another user", "not a regular file", "a FIFO", "older", "unreadable"])
def test_a_map_that_is_not_the_process_s_own_is_not_read(start_jit, scratch, fault):
    jit = start_jit(user=NOBODY)
    if fault == "a FIFO":
        os.mkfifo(jit.map)
    elif fault == "not a regular file":
        (scratch / "secret").write_text(jit.lines())
        jit.map.symlink_to(scratch / "secret")
    else:
        jit.append(jit.lines())
        jit.map.chmod(0o600)
    os.lchown(jit.map, {"another user": 1234, "unreadable": 0}.get(fault, NOBODY), -1)
    if fault == "older":
        os.utime(jit.map, (1e9, 1e9))
    jit.run()
    source = jit.end()
    assert between(source) == {(TRUNCATED, UNNAMED)}
    assert {"a FIFO": "not a regular file", "unreadable": "another user"}.get(fault, fault) in problem(source)


def test_a_container_s_map_is_found_in_its_own_root_under_its_inner_pid(start_jit, build):
    # The program lies under /tmp, so it is run through a descriptor.
    start = 'exec 9<"$0" && mount -t tmpfs none /tmp && exec /proc/self/fd/9'
    jit = start_jit(
        "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", start
    )
    assert jit.map.name == "perf-1.map"
    jit.map = Path(f"/proc/{jit.child.pid}/root{jit.map}")
    jit.append(jit.lines())
    jit.run()
    assert between(jit.end()) == {("outer", "inner")}


def dump_record(kind, body):
    return struct.pack("<IIQ", kind, 16 + len(body), 0) + body


def dump_load(address, name):
    return dump_record(
        0, struct.pack("<IIQQQQ", 1, 1, address, address, SIZE, 0) + name + b"\0" + bytes(SIZE)
    )


def test_a_jitdump_gives_names_and_lines_as_it_grows(start_jit, scratch):
    jit = start_jit()
    jit.map = scratch / "jit-77.dump"
    lines = struct.pack("<QQ", jit.inner, 1) + struct.pack("<QII", jit.inner, 42, 0) + b"/src/inner.lua\0"
    records = [
        struct.pack("<IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0),
        dump_load(jit.inner, b"dead"),
        dump_load(0x1000, b"outer"),
        dump_record(9, bytes(100_000)),
        dump_record(1, struct.pack("<IIQQQQQ", 1, 1, jit.outer, 0x1000, jit.outer, SIZE, 0)),
        dump_record(2, lines),
        dump_load(jit.inner, b"inner"),
    ]
    last = dump_load(jit.inner, b"unfinished")
    jit.append(records[0] + records[1][:30])
    jit.run(f"map {jit.map}")
    jit.run()
    jit.read_files()
    jit.append(b"".join(records[1:])[30:] + last[:-1])
    source = jit.end()
    assert between(source) == {("outer", "inner")}
    rows = [(row["file"], row["line"]) for row in view(source, "lines") if row["function"] == "inner"]
    assert rows == [("/src/inner.lua", 42)]
