"""The worker is contained, and a bad file costs only that file."""

import json
import os
import random
import re
import shutil
import signal
from pathlib import Path

import pytest
from binaries import ASK_WORKER, LIBC, functions, instructions, question, symbols
from harness import BUILD, one_line_error, run, wait_until


class Client:
    """One ask-worker, with the same question ready to be put again and again."""

    def __init__(self, spawn, path, *options, what="lines"):
        self.line = question(path, [symbols(path)["hidden"] + 40])
        self.child = spawn(ASK_WORKER, what, path, *options)

    def ask(self):
        return json.loads(self.child.ask(self.line))

    def workers(self):
        return [
            int(pid)
            for pid in Path(f"/proc/{self.child.pid}/task/{self.child.pid}/children").read_text().split()
        ]


@pytest.fixture
def program(build, scratch):
    return Path(shutil.copy(build("names.c", "-g"), scratch))


def status(pid):
    return dict(re.findall(r"(\w+):\s+(.*)", Path(f"/proc/{pid}/status").read_text()))


def test_the_worker_has_no_privilege_a_filter_and_limits(spawn, program):
    client = Client(spawn, program)
    client.ask()
    [pid] = client.workers()
    fields, limits = status(pid), Path(f"/proc/{pid}/limits").read_text()
    assert "0" not in fields["Uid"].split() + fields["Gid"].split()
    assert (int(fields["CapPrm"], 16), fields["NoNewPrivs"], fields["Seccomp"]) == (0, "1", "2")
    assert re.search(r"core file size +0 +0", limits) and re.search(r"data size +4294967296 ", limits)
    assert sorted(os.listdir(f"/proc/{pid}/fd")) == ["0", "1", "2", "3"]


def test_the_worker_explains_itself_when_started_by_hand():
    one_line_error(run(BUILD / "profd-worker", status=2), "profctl --help")


def test_a_killed_worker_is_replaced_and_reaped(spawn, program):
    client = Client(spawn, program)
    expected = client.ask()
    for _ in range(3):
        [pid] = client.workers()
        os.kill(pid, signal.SIGKILL)
        assert client.ask() == expected
        assert pid not in client.workers()


def test_a_stalled_worker_is_given_up_at_the_deadline(spawn, program):
    client = Client(spawn, program, "deadline=1", what="names")
    expected = client.ask()
    os.kill(*client.workers(), signal.SIGSTOP)
    assert client.ask() == {"error": "reading it took more than 1 s", "errno": "ETIMEDOUT"}
    assert client.workers() == []
    assert client.ask() == expected


def test_debug_info_that_stalls_the_worker_costs_only_the_lines(spawn, program):
    client = Client(spawn, program, "deadline=1")
    client.ask()
    os.kill(*client.workers(), signal.SIGSTOP)
    answer = client.ask()
    assert (functions(answer), answer["level"]) == (["hidden"], "full")
    assert "took too long" in answer["problem"]


def test_even_a_stalled_worker_ends_with_its_parent(spawn, program):
    client = Client(spawn, program)
    client.ask()
    [pid] = client.workers()
    os.kill(pid, signal.SIGSTOP)
    client.child.kill()
    wait_until(lambda: not Path(f"/proc/{pid}").exists(), "the worker to end")


def test_an_idle_worker_lets_go_of_files_and_memory(spawn):
    child = spawn(ASK_WORKER, "lines", LIBC)
    assert (
        json.loads(child.ask(question(LIBC, [symbols(LIBC, "-D")["malloc@@GLIBC_2.2.5"]])))["level"]
        == "lines"
    )
    pid = int(Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text())

    def kilobytes():
        return int(status(pid)["RssAnon"].split()[0])

    assert kilobytes() > 5000 and "/usr/lib/debug" in Path(f"/proc/{pid}/maps").read_text()
    wait_until(lambda: kilobytes() < 1000, "the memory to be given back")
    assert "/usr/lib/debug" not in Path(f"/proc/{pid}/maps").read_text()


def test_a_file_that_is_truncated_while_it_is_mapped(spawn, program):
    client, contents = Client(spawn, program), program.read_bytes()
    expected = client.ask()
    os.truncate(program, 1024)
    assert client.ask() == {"error": "it is cut short", "errno": "ENOEXEC"}
    program.write_bytes(contents)
    assert client.ask() == expected


def test_a_file_that_lost_its_end_still_unwinds_and_says_why_it_has_no_names(spawn, program):
    names, rules = Client(spawn, program), Client(spawn, program, what="rules")
    os.truncate(program, program.stat().st_size - 3000)
    assert (functions(names.ask()), names.ask()["problem"]) == ([None], "it is cut short")
    assert rules.ask()["rules"][0]["kind"] == "step"


def test_a_huge_file_costs_nothing(spawn, program):
    client = Client(spawn, program)
    os.truncate(program, 2**40)
    assert functions(client.ask()) == ["hidden"]


@pytest.mark.parametrize("contents", [b"", b"#!/bin/sh\n", b"\x7fELF" + bytes(100)])
def test_a_file_that_is_not_elf(scratch, contents):
    (scratch / "file").write_bytes(contents)
    answer = json.loads(run(ASK_WORKER, "rules", scratch / "file", input="0\n").stdout)
    assert answer == {"error": "it is not an ELF file", "errno": "ENOEXEC"}


@pytest.mark.parametrize("kind", ["zlib", "zstd"])
@pytest.mark.parametrize("size", [1, 2**20, 2**40])
def test_a_section_that_lies_about_its_unpacked_size_costs_only_the_lines(spawn, program, kind, size):
    run("objcopy", f"--compress-debug-sections={kind}", program)
    offset = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", run("readelf", "-SW", program).stdout)[1], 16)
    client = Client(spawn, program)
    with open(program, "r+b") as file:
        file.seek(offset + 8)
        file.write(size.to_bytes(8, "little"))
    answer = client.ask()
    assert functions(answer) == ["hidden"] and ".debug_info is corrupt, or too large" in answer["problem"]


def test_corrupt_files_get_an_answer_or_a_reason(program):
    original, chance = program.read_bytes(), random.Random(3)
    line = question(program, [address for address, _ in instructions(program)]) + "\n"
    used = [offset for offset, byte in enumerate(original) if byte]
    outcomes = set()
    for _ in range(100):
        damaged = bytearray(original)
        for offset in chance.sample(used, 30):
            damaged[offset] = chance.choice([0, 0x7F, 0xFF, chance.randrange(256)])
        program.write_bytes(damaged)
        for what in ("rules", "lines"):
            answer = json.loads(run(ASK_WORKER, what, program, input=line, errors="replace").stdout)
            outcomes.add(answer.get("errno", "answered"))
            assert "died" not in answer.get("problem", "")
    assert outcomes == {"answered", "ENOEXEC"}
