"""Names a profile of a program with 100 MB of debug info, with lines and inlined functions, beside perf."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, PROFCTL, PROGRAMS, folded, run, view
from measure import (
    MEMORY_TARGET,
    MIB,
    cost,
    daemon_memory,
    daemon_seconds,
    mib,
    perf,
    perf_record,
    print_head,
    print_row,
    running_daemon,
    scratch_folder,
    verdict,
)

FOLDER = BUILD / "bench" / "symbols"
DEBUG_BYTES = 100 * 10**6
ROUNDS = 4000  # in all, shared among the units
TARGET_RATIO = 5
SETTLING_SECONDS = 15
HISTORY_SECONDS = int(os.environ.get("HISTORY_SECONDS", 120))  # a fifth of a segment's life


def debug_sections(path):
    return {
        name: int(size)
        for name, size in re.findall(r"^(\.debug_\w+) +(\d+)", run("size", "-A", path).stdout, re.M)
    }


def build_program():
    """Compiles one unit, and links enough copies of it."""
    program, source = FOLDER / "program", PROGRAMS / "much_debug_info.cpp"
    if program.exists() and program.stat().st_mtime > source.stat().st_mtime:
        return program
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:

        def step(*command, **options):
            run(*command, cwd=scratch, **options)

        step("g++", "-O2", "-g", "-fno-gnu-unique", "-c", source, "-o", "compiled.o")
        step("ld", "-r", "--force-group-allocation", "compiled.o", "-o", "unit.o")
        # The linker merges the units' strings, so those do not add up.
        each = sum(size for name, size in debug_sections(f"{scratch}/unit.o").items() if "_str" not in name)
        units = [f"unit{i}" for i in range(DEBUG_BYTES // each + 1)]
        for name in units:
            step("objcopy", f"--redefine-sym=unit={name}", "-G", name, "unit.o", f"{name}.o")
        calls = "".join(f"long {name}(int); {name}({ROUNDS // len(units)});\n" for name in units)
        step("gcc", "-g", "-x", "c", "-c", "-", "-o", "main.o", input=f"int main(void) {{\n{calls}}}\n")
        step("g++", "main.o", *(f"{name}.o" for name in units), "-o", "program")
        Path(scratch, "program").rename(program)
    return program


def check_named(recording):
    assert any("/regex_" in row["file"] for row in view(recording, "lines"))
    assert any(frame.endswith("_[i]") for frames, _ in folded(recording) for frame in frames)


def name_with_profctl(program, daemon):
    """The recording is of a stripped copy, so all the naming is left to be done."""
    stripped, recording = daemon.folder / "program", daemon.folder / "bare.profd"
    run("strip", "-o", stripped, program)
    daemon.ctl("run", "-o", recording, "--", stripped)
    seconds = cost(PROFCTL, "symbolize", recording, "--symbol-path", program.parent)[0]
    seconds += cost(PROFCTL, "report", recording, "-v", "lines,call-tree")[0]
    check_named(recording)
    return seconds


def name_with_perf(program, folder):
    """perf shows inlined functions only in stacks that it has unwound itself."""
    data = perf_record(folder, "dwarf,16384", program)
    options = ("--stdio", "--inline", "--no-children", "--sort", "symbol,srcline", "-g", "caller")
    with open(folder / "report", "w+") as report:
        seconds = cost(*perf(folder, "report", "-i", data, *options), stdout=report)[0]
        report.seek(0)
        text = report.read()
    assert "regex_compiler.tcc:" in text and "(inlined)" in text, text[:1000]
    return seconds


def memory_after_a_session(program, daemon):
    """Just after the daemon has named the program itself, and a little later."""
    recording = daemon.folder / "live.profd"
    daemon.ctl("run", "-o", recording, "--", program)
    at_end = sum(daemon_memory(daemon))
    check_named(recording)
    time.sleep(SETTLING_SECONDS)
    return at_end, sum(daemon_memory(daemon))


def history_of(program):
    """The default daemon's CPU share, memory and history while the program runs again and again."""
    with running_daemon("--history-waits", "no") as daemon:
        before, end, memory = daemon_seconds(daemon), time.monotonic() + HISTORY_SECONDS, []
        while time.monotonic() < end:
            with subprocess.Popen([program]) as child:
                while child.poll() is None:
                    memory.append(sum(daemon_memory(daemon)))
                    time.sleep(0.05)
        # This adds the lines that were put off, as the end of the segment would.
        daemon.ctl("report", "--since", "1s")
        cores, status = (daemon_seconds(daemon) - before) / HISTORY_SECONDS, daemon.json("status")
    size = status["history"]["size_bytes"] / status["samples"]
    return f"{cores:.2%}", mib(statistics.median(memory)), mib(max(memory)), f"{size:.1f}"


def compare_history(program):
    columns = ("Program", "CPU of one core", "Median memory", "Peak memory", "Bytes a sample")
    print_head(f"History of that program for {HISTORY_SECONDS} s", *columns)
    with scratch_folder() as folder:
        run("strip", "-g", "-o", folder / "program", program)
        print_row("With symbols only", *history_of(folder / "program"))
    print_row("With debug info", *history_of(program))


def main():
    program = build_program()
    with running_daemon() as daemon:
        ours = name_with_profctl(program, daemon)
        at_end, settled = memory_after_a_session(program, daemon)
    with scratch_folder() as folder:
        theirs = name_with_perf(program, folder)

    title = f"Naming a program with {sum(debug_sections(program).values()) / 1e6:.0f} MB of debug info"
    print_head(title, "Measure", "profd", "perf", "Ratio", "Target", "Result")
    speed = (f"{ours:.2f} s", f"{theirs:.1f} s", f"{theirs / ours:.0f}x", f"{TARGET_RATIO}x")
    print_row(
        "CPU time to a report with lines and inlined functions",
        *speed,
        verdict(theirs / ours >= TARGET_RATIO),
    )
    print_row("The daemon's memory as the session ends", mib(at_end), "", "", "", "")
    memory = (mib(settled), "", "", f"{MEMORY_TARGET // MIB} MiB")
    print_row(f"The same, {SETTLING_SECONDS} s later", *memory, verdict(settled <= MEMORY_TARGET))
    compare_history(program)


if __name__ == "__main__":
    main()
