"""The share of stacks that are whole, of those that have user frames, beside perf's on the same work."""

import re
from pathlib import Path

from file_reader import WHOLE, ProfileFile
from harness import profctl, run
from measure import perf, perf_record, print_head, print_row, scratch_folder, verdict
from profiles import whole_share
from real_programs import COMMANDS, SERVERS_AND_TOOLS

CALL_GRAPHS = ["fp", "dwarf,8192", "dwarf,65528"]
NEAR = 64  # bytes
FIRST_FUNCTIONS = {"_start", "_dl_start_user", "clone3", "__clone3", "runtime.goexit.abi0", "runtime.mcall"}
# perf often stops in the start-up code just short of those, which costs its reader nothing.
FIRST_FUNCTIONS |= {"main", "__libc_start_call_main", "start_thread"}


def roots_of(profile):
    """Where whole stacks begin, as the module's name with its offset and its address. perf prints either."""
    file = ProfileFile(profile)
    frames = {sample.frames[0] for sample in file.samples if sample.end == WHOLE}
    return {(Path(f.path).name, place) for f in frames for place in (f.offset, file.names[f].address)}


def perf_whole_share(folder, data, comm, roots):
    """perf's stack is whole if it reaches a first function: by name or, in a stripped file, by address."""

    def is_root(address, function, path):
        near = (name == Path(path).name and abs(int(address, 16) - place) < NEAR for name, place in roots)
        return function in FIRST_FUNCTIONS or any(near)

    options = [
        "-F",
        "comm,ip,sym,dso",
        "--no-inline",
        "--max-stack",
        4096,
        *(["--comm", comm] if comm else []),
    ]
    listing = run(*perf(folder, "script", "-i", data, *options), errors="replace", timeout=3600).stdout
    whole = total = 0
    for sample in listing.split("\n\n"):
        frames = re.findall(r"^\t +(\w+) (.*) \((.*)\)$", sample, re.M)
        user = [frame for frame in frames if not re.fullmatch("ffff[0-9a-f]{12}", frame[0])]
        total += bool(user)
        # Past the first function, perf may go on to garbage.
        whole += any(is_root(*frame) for frame in user[-3:])
    return whole / total


def measure(prepare):
    with scratch_folder() as folder, scratch_folder() as work:
        comm, command = prepare(work)
        profctl("run", "-o", folder / "ours.profd", "--", *command)
        shares = [whole_share(folder / "ours.profd", *(["--comm", comm] if comm else []))]
        roots = roots_of(folder / "ours.profd")
        for call_graph in CALL_GRAPHS:
            shares.append(perf_whole_share(folder, perf_record(folder, call_graph, *command), comm, roots))
    return shares


def main():
    cases = [(name, 0.99, lambda _, command=command: (None, command)) for name, command in COMMANDS.items()]
    cases += [(name, 0.995, prepare) for name, prepare in SERVERS_AND_TOOLS.items()]
    print_head(
        "Whole stacks at 999 Hz", "Program", "profd", "Target", *(f"perf {way}" for way in CALL_GRAPHS)
    )
    for name, target, prepare in cases:
        ours, *theirs = measure(prepare)
        print_row(
            name, f"{ours:.2%}", f"{target:.1%}, {verdict(ours >= target)}", *(f"{s:.1%}" for s in theirs)
        )


if __name__ == "__main__":
    main()
