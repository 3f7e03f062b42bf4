"""The size of a recording and the cost of its report, beside perf with whole stacks on the same work."""

from harness import PROFCTL, profctl
from measure import (
    cost,
    perf,
    perf_record,
    print_head,
    print_row,
    ratios,
    scratch_folder,
    spread,
    verdict_at_least,
)
from real_programs import COMMANDS

SIZE_TARGET = 500
SIZE_TARGETS = {"1,500 short processes": 150}  # perf gets few samples of those, and no counts
REPORT_TARGET = 20
ROUNDS = 3


def measure(folder, command):
    ours = folder / "ours.profd"
    profctl("run", "-o", ours, "--", *command)
    theirs = perf_record(folder, "dwarf,65528", *command)
    # Looking for inlined frames would make perf slower still, for programs that have no debug information.
    perf_report = perf(folder, "report", "-i", theirs, "--stdio", "--no-inline")
    our_report = [PROFCTL, "report", ours, "-v", "functions,call-tree", "--limit", 0]
    return ours.stat().st_size, theirs.stat().st_size, cost(*our_report)[0], cost(*perf_report)[0]


def main():
    title = f"File and report at 999 Hz, beside perf record --call-graph dwarf,65528 (median of {ROUNDS})"
    print_head(title, "Program", "File", "perf's", "Smaller by", "Report's CPU", "perf's", "Faster by")
    for name, command in COMMANDS.items():
        with scratch_folder() as folder:
            sizes, perf_sizes, seconds, perf_seconds = zip(*(measure(folder, command) for _ in range(ROUNDS)))
        smaller, faster = ratios(perf_sizes, sizes), ratios(perf_seconds, seconds)
        target = SIZE_TARGETS.get(name, SIZE_TARGET)
        print_row(
            name,
            spread(sizes, 1 / 1024, " KiB"),
            spread(perf_sizes, 1 / 2**20, " MiB"),
            f"{spread(smaller)}; {target}: {verdict_at_least(smaller, target)}",
            spread(seconds, 1000, " ms"),
            spread(perf_seconds, 1000, " ms"),
            f"{spread(faster)}; {REPORT_TARGET}: {verdict_at_least(faster, REPORT_TARGET)}",
        )


if __name__ == "__main__":
    main()
