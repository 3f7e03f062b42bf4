"""Names of the kernel's code, checked against its own list."""

import bisect
from collections import defaultdict
from pathlib import Path

from file_reader import ProfileFile


def kallsyms():
    """The names at each offset from the start of the kernel's text."""
    rows = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    base = next(int(address, 16) for address, _, name, *_ in rows if name == "_stext")
    names = defaultdict(set)
    for address, _, name, *_ in rows:
        names[(int(address, 16) - base) % 2**64].add(name)
    return names


def test_each_kernel_frame_has_the_name_that_kallsyms_gives_it(daemon, start_workload):
    child = start_workload()
    session = daemon.attach(child.pid, "-F", 10000, "-e", "cpu,syscalls:1000")
    for command in ("getppid 1000000", "touch 20000", "threads 100 ready"):
        child.ask(command)
    listed = kallsyms()
    file = ProfileFile(daemon.detach(session))
    starts, found = sorted(listed), set()
    for frame in {frame for sample in file.samples for frame in sample.frames if frame.path == "[kernel]"}:
        for function, _, _ in file.names[frame].lines:
            if function in listed[starts[bisect.bisect(starts, frame.offset) - 1]]:
                found.add(function)
            else:
                # Other daemons' programs run in the target's system calls too, and may have gone since.
                assert function.startswith("bpf_prog_")
    assert len(found) > 20 and "handle_mm_fault" in found and "__ia32_sys_getppid" not in found
    # Our own agree, although one of them was loaded for the session and has gone.
    assert len({function for function in found if function.startswith("bpf_prog_")}) >= 2
