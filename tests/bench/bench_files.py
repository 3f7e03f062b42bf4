"""The size of a recording and the cost of its report, beside perf with whole stacks on the same work."""

from harness import PROFCTL, profctl
from measure import cost, medians, perf, perf_record, print_head, print_row, scratch_folder, verdict
from real_programs import COMMANDS

SIZE_TARGET = 500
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
    sizes = ["File", "perf's", f"Ratio (target {SIZE_TARGET})"]
    print_head(title, "Program", *sizes, "Report's CPU", "perf's", f"Ratio (target {REPORT_TARGET})")
    for name, command in COMMANDS.items():
        with scratch_folder() as folder:
            size, perf_size, seconds, perf_seconds = medians(
                [measure(folder, command) for _ in range(ROUNDS)]
            )
        smaller, faster = perf_size / size, perf_seconds / seconds
        print_row(
            name,
            f"{size / 1024:,.0f} KiB",
            f"{perf_size / 2**20:,.0f} MiB",
            f"{smaller:,.0f}, {verdict(smaller >= SIZE_TARGET)}",
            f"{seconds * 1000:,.0f} ms",
            f"{perf_seconds * 1000:,.0f} ms",
            f"{faster:,.0f}, {verdict(faster >= REPORT_TARGET)}",
        )


if __name__ == "__main__":
    main()
