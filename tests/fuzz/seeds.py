"""The first inputs of each fuzzer. Each function takes a scratch folder, and yields bytes."""

import gzip
import json
import os
import random
import struct

from file_reader import chunks
from fuzz import small_jvm, small_scripts, small_v8
from harness import PROGRAMS, ROOT, profctl, run
from imports import TEXTS
from synthetic import two_phases


def profile(folder):
    for path in [two_phases().save(folder / "seed.profd"), *sorted((ROOT / "tests" / "formats").iterdir())]:
        parts = [
            struct.pack("<BH", kind, len(records)) + records for kind, records in chunks(path.read_bytes())
        ]
        for what in range(0, 256, 6):
            yield bytes([what, what // 6, what * 7 % 256]) + b"".join(parts)


def foreign(folder):
    profctl("export", two_phases().save(folder / "seed.profd"), "-o", folder / "seed.pb.gz")
    for data in [*map(str.encode, TEXTS.values()), gzip.decompress((folder / "seed.pb.gz").read_bytes())]:
        yield from (bytes([choice]) + data for choice in range(5))


def unwind(folder):
    def value(kind, target=0, base=0, op_count=0, offset=0):
        return struct.pack("<4Bi", kind, target, base, op_count, offset)

    plain = struct.pack("<4BI", 1, 16, 1, 0, 0) + value(1, base=7, offset=16) + value(3, 16, offset=-8)
    computed = struct.pack("<4BI", 1, 16, 1, 2, 0) + value(4, op_count=2) + value(3, 16, offset=-8)
    computed += struct.pack("<IIq", 0x92, 7, 8) + struct.pack("<IIq", 0x06, 0, 0)
    names = b"\x10\x08\x01\x00main\0\x01main.c\0\x07" + b"\x01\x02()\0\x01\x05\x01\0\x01\0" + b"abcd\0\x03\0"
    stack = bytes(4) + bytes(range(0, 33 * 4, 4)) + struct.pack("<32Q", *range(0x7020, 0x7120, 8))
    for answer in (bytes([0, 0, len(plain)]) + plain, bytes([1, 2, len(computed)]) + computed, names):
        yield struct.pack("<BH", 1, len(answer)) + answer + stack


def small_programs(folder):
    for compiler, version in (("gcc", 5), ("clang", 4), ("gcc", 2)):
        output = folder / f"{compiler}{version}"
        run(compiler, "-O2", f"-gdwarf-{version}", "-o", output, PROGRAMS / "names.c")
        yield output


def elf(folder):
    for path in small_programs(folder):
        yield path.read_bytes()


def lines(folder):
    for path in small_programs(folder):
        sections = [folder / "line", folder / "strings"]
        sections[1].write_bytes(b"")
        run(
            "objcopy",
            f"--dump-section=.debug_line={sections[0]}",
            f"--dump-section=.debug_line_str={sections[1]}",
            path,
            status=None,
        )
        table, strings = (section.read_bytes() for section in sections)
        yield struct.pack("<H", len(table)) + table + strings


def go(folder):
    source, program = folder / "main.go", folder / "program"
    source.write_text("package main\n\nfunc main() {}\n")
    run(
        "go",
        "build",
        "-ldflags=-s -w",
        "-o",
        program,
        source,
        env={**os.environ, "GOCACHE": str(folder / "cache"), "GOPROXY": "off"},
    )
    os.environ["FUZZ_GO"] = str(program)
    yield b""
    for seed in range(20):
        yield random.Random(seed).randbytes(5 * 40 * seed)


def hotspot(folder):
    return small_jvm.requests()


def scripts(folder):
    return small_scripts.php(), small_scripts.ruby(), small_scripts.perl()


def runtime(folder):
    yield b"1000 40 JS:*parse /app/main.js:3:9\n1020 100 int Main.run(java.lang.String)\n0x1200 0x20 Stub\n"

    def record(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), 1) + body

    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 1, 0)
    lines_of = record(2, struct.pack("<QQQII", 0x1000, 1, 0x1040, 12, 0) + b"main.js\0")
    load = record(
        0, struct.pack("<2I4Q", 7, 7, 0x1000, 0x1000, 0x80, 1) + b"JS:~work main.js:1\0" + bytes(0x80)
    )
    yield header + lines_of + load + record(1, struct.pack("<2I5Q", 7, 7, 0x1200, 0x1000, 0x1200, 0x80, 1))
    table = compile("a = 1\nfor b in c:\n  d(b)\n", "main.py", "exec").co_linetable
    for minor in (9, 10, 11):
        yield bytes([minor, 1]) + b"work\0main.py\0" + bytes([len(table)]) + table


def go_heap(folder):
    """The rate and the list's head, and then two buckets. An address is an offset."""

    def bucket(following, size, stack, *cycles):
        counts = [
            number for allocs, frees in cycles for number in (allocs, frees, allocs * size, frees * size)
        ]
        return struct.pack(f"<{6 + len(stack) + 16}Q", 0, following, 1, 0, size, len(stack), *stack, *counts)

    for frees in (0, 3):
        oldest = bucket(0, 64, [0x1001, 0x2001], (9, 4), (0, 0), (5, frees), (2, 0))
        newest = bucket(16, 4096, [0x3001], (1, 0), (0, 0), (1, 0), (0, 0))
        yield struct.pack("<2Q", 512 << 10, 16 + len(oldest)) + oldest + newest


def v8(folder):
    return small_v8.samples()


def typed(folder):
    texts = "now,10m ago,-1h30m,03:10,today 23:50,2026-12-25T03:10:00.5+01:00,@1798168200,512KiB,1.5s,no,42"
    yield from (text.encode() for text in texts.split(","))
    yield from (b"deploy-1h,mark:10m+30s", b"00000001-17-0000abcd-5.profd", b"a::b<c<d>>::operator<<(e->f)")
    yield b"\xef\xbb\xbf[trigger a]\r\n  Lead_Up = '1m # x' ; why\n"


def request(folder):
    attach = {
        "pids": [1],
        "names": ["a"],
        "events": ["cpu", "faults:10"],
        "trace": ["main"],
        "duration": "1s",
        "paused": True,
    }
    bodies = [
        attach,
        {"all": True, "frequency": 99, "since": "5m"},
        {"text": "deploy", "session": "s1"},
        {"pid": 4, "duration": 1.5},
    ]
    for route in range(16):
        yield from (bytes([route]) + json.dumps(body).encode() for body in bodies)
        yield bytes(
            [route]
        ) + b"view=functions,lines&format=csv&phase=a&pid=1,2&limit=5&from=1s&by=line&group_by=comm"


def reply(folder):
    for pieces in (b"\0", b"\5"):
        yield pieces + b'HTTP/1.1 200 OK\r\nContent-Length: 11\r\nX: y\r\n\r\n{"id":"s1"}'
        yield pieces + b"HTTP/1.0 404 Not Found\r\n\r\nuntil it is closed"
