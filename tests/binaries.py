"""Ways to question the symbol worker about a file without a daemon, and to ask binutils the same."""

import json
import re
from pathlib import Path

from harness import BUILD, run

ASK_WORKER = BUILD / "ask-worker"
LIBC = Path("/usr/lib/x86_64-linux-gnu/libc.so.6")
LINKERS = ["bfd", "gold", "lld", "mold"]


def segments(path):
    """(offset, address, size) of each part that is loaded."""
    rows = re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+)", run("readelf", "-lW", path).stdout)
    return [tuple(int(field, 16) for field in row) for row in rows]


def question(path, addresses):
    """A line for ask-worker, which takes file offsets."""
    loaded = segments(path)
    offsets = [
        at - start + offset for at in addresses for offset, start, size in loaded if 0 <= at - start < size
    ]
    assert len(offsets) == len(addresses)
    return " ".join(f"{offset:x}" for offset in offsets)


def ask(what, path, addresses, *options, root=""):
    line = question(f"{root}{path}", addresses) + "\n"
    return json.loads(run(ASK_WORKER, what, path, f"root={root}", *options, input=line).stdout)


def functions(answer):
    """The real function of each frame, or None."""
    return [frame["lines"][0][0] or None if frame["lines"] else None for frame in answer["frames"]]


def symbols(path, *flags):
    """The address of each symbol."""
    rows = (line.split(" ", 2) for line in run("nm", "--defined-only", *flags, path).stdout.splitlines())
    return {name: int(address, 16) for address, _, name in rows}


def instructions(path, *flags):
    """(address, objdump's label) of each instruction that is not padding."""
    found, label = [], None
    for line in run("objdump", "-d", "--no-show-raw-insn", *flags, path).stdout.splitlines():
        if match := re.fullmatch(r"\w+ <(.*)>:", line):
            label = match[1]
        elif (match := re.match(r" +(\w+):\t(.*)", line)) and not re.search(r"nop|int3|xchg +%ax", match[2]):
            found.append((int(match[1], 16), label))
    return found


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def by_build_id(folder, path):
    """Where a folder of debug files keeps the one for `path`. Its own folder is made."""
    digits = build_id(path)
    place = Path(folder) / ".build-id" / digits[:2] / f"{digits[2:]}.debug"
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def split(program, stripped, debug_file, *flags, link=False):
    """Makes a stripped copy and a debug file of a program."""
    for path in (stripped, debug_file):
        path.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", *flags, program, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] if link else []), program, stripped)
    return stripped


def addr2line(path, addresses, tool="addr2line"):
    """For each address a list of [symbol, file, line], the real function first."""
    text = run(tool, "-aif", "-e", path, input="".join(f"{address:x}\n" for address in addresses)).stdout
    places = []
    for block in re.split(r"^0x\w+\n", text, flags=re.M)[1:]:
        rows = re.findall(r"(.*)\n(.*):(\d+|\?).*\n", block)
        places.append([[name, file, int(line.replace("?", "0"))] for name, file, line in reversed(rows)])
    return places
