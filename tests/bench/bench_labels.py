"""What setting a label costs a program, beside a plain copy of its value."""

from harness import PROFCTL, PROGRAMS, run
from measure import print_head, print_row, scratch_folder, spread, verdict_at_most

ROUNDS = 9
TARGET = 3
LOOPS = ["strcpy of the value", "profd_label", "profd_label, with a constant value"]


def main(folder):
    program, library = folder / "program", folder / "libloop.so"
    run("gcc", "-O2", "-o", program, PROGRAMS / "label_loop.c")
    run("gcc", "-O2", "-shared", "-fPIC", "-o", library, PROGRAMS / "label_loop.c")
    run("gcc", "-o", folder / "host", library)
    profiled = [PROFCTL, "--socket", folder / "no-daemon", "run", "-o", folder / "loop.profd", "--"]
    print_head("Labels, in CPU time", "Where", "Each", "Time", "Ratio", "Target")
    for where, command in [
        ("A program", [program]),
        ("A shared library", [folder / "host"]),
        ("A program under profctl run", [*profiled, program]),
    ]:
        runs = [[float(line) for line in run(*command).stdout.split()] for _ in range(ROUNDS)]
        for i, name in enumerate(LOOPS):
            paired = [times[i] / times[0] for times in runs]
            judged = f"at most {TARGET}: {verdict_at_most(paired, TARGET)}" if i else ""
            print_row(where, name, spread([times[i] for times in runs], unit=" ns"), spread(paired), judged)


with scratch_folder() as scratch:
    main(scratch)
