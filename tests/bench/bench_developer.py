"""Importing beside go tool pprof, and disassembly beside perf annotate."""

from bench_analysis import write_profile
from bench_symbols import build_program
from harness import PROFCTL, profctl, run, view
from measure import (
    cost,
    interleave,
    perf,
    print_head,
    print_row,
    ratios,
    scratch_folder,
    spread,
    verdict_at_least,
)

ROUNDS = 3
TARGET = 2


def compare(what, ours, theirs):
    seconds = interleave(lambda: cost(*ours)[0], lambda: cost(*theirs)[0], rounds=ROUNDS)
    faster = ratios(seconds[1], seconds[0])
    judged = f"{spread(faster)}, {verdict_at_least(faster, TARGET)}"
    print_row(what, *(spread(each, 1, " s") for each in seconds), judged)


def compare_importing(folder):
    exported = folder / "big.pb.gz"
    profctl("export", write_profile(folder / "big.profd", 10**6), "-o", exported)
    top = ["go", "tool", "pprof", "-top", exported]
    compare("`import` of 100,000 stacks", [PROFCTL, "import", exported, "-o", folder / "again.profd"], top)
    compare("`report -v functions` of the same file", [PROFCTL, "report", exported, "-v", "functions"], top)


def compare_disassembly(folder):
    """Each shows the hottest function of the program, with its source."""
    program, source, data = build_program(), folder / "run.profd", folder / "perf.data"
    profctl("run", "--socket", folder / "none", "-o", source, "--", program)
    run(*perf(folder, "record", "-N", "-e", "cpu-clock", "-F", 999, "-o", data, "--", program))
    only = ["-i", data, "--stdio", "--dsos", program.name, "--no-demangle"]
    rows = run(*perf(folder, "report", *only, "--quiet", "--fields", "overhead,sym")).stdout
    theirs = perf(folder, "annotate", *only, "--symbol", rows.split()[2])
    flags = ["--module", program.name, "--no-inline", "--focus", hottest_function(source, program)]
    assert "ret" in run(*theirs).stdout and view(source, "disassembly", *flags)
    compare(
        "Disassembly in a 100 MB binary", [PROFCTL, "report", source, "-v", "disassembly", *flags], theirs
    )


def hottest_function(source, program):
    rows = view(source, "functions", "--no-inline")
    return next(row["unique_name"] or row["function"] for row in rows if row["module"] == program.name)


def main():
    print_head("CPU time", "Task", "profd", "Peer", f"Faster by (target {TARGET})")
    with scratch_folder() as folder:
        compare_importing(folder)
        compare_disassembly(folder)


if __name__ == "__main__":
    main()
