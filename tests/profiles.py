"""Ways to read a profile in a test."""

import functools
import re
from collections import Counter
from pathlib import Path

from binaries import segments
from file_reader import WHOLE, ProfileFile
from harness import folded, view

TRUNCATED = "[truncated]"
# A stack cannot be read at the moment that the kernel swaps in a forked process's own copy of its page.
OUTSIDE_COPY_ON_WRITE = ("--ignore", "^do_wp_page$")
OVERHEAD = "[profd overhead]_[k]"
FIRST_FUNCTIONS = re.compile(
    r"_start|_dl_start_user|_dlstart|_*clone3?|thread_start|_rt0_\w+(\.abi0)?"
    r"|(runtime\.(goexit|mstart|rt0_go|clone|mcall|morestack)|gogo)(\.abi0)?"
)
# In glibc and musl on x86-64, and on arm64.
CLONE_CALL = re.compile(
    rb"\xb8(\x38\0|\xb3\x01)\0\0\x0f\x05|\xb0\x38.{30,40}\x0f\x05|\x88\x1b\x80\xd2\x01\0\0\xd4", re.S
)


def by_key(source, name, key, *args):
    """A view's rows by one of their columns, which must tell them apart."""
    rows = view(source, name, *args)
    keyed = {row[key]: row for row in rows}
    assert len(keyed) == len(rows), rows
    return keyed


def calls(source, *args):
    return Counter({row["syscall"]: row["count"] for row in view(source, "syscalls", *args)})


def user_stacks(source, *args):
    """Samples by their user frames, outermost first. It leaves out inlined frames, and profd's own cost."""
    stacks = Counter()
    for frames, samples in folded(source, *args):
        if frames[1:] == [OVERHEAD]:
            continue
        stacks[tuple(frame for frame in frames[1:] if not frame.endswith(("_[k]", "_[i]")))] += samples
    return stacks


def samples_in(source, function, *args):
    return sum(samples for stack, samples in user_stacks(source, *args).items() if function in stack)


def the_stack_of(source, leaf, *args, at_least=20):
    """The one stack that every sample in `leaf` has."""
    stacks = {stack: n for stack, n in user_stacks(source, *args).items() if stack[-1:] == (leaf,)}
    assert len(stacks) == 1 and sum(stacks.values()) >= at_least, user_stacks(source, *args)
    return list(*stacks)


@functools.cache
def starting_places(path):
    """The offsets at which a stripped file's threads begin: near its entry point, and just after clone."""
    code = Path(path).read_bytes()
    loaded = segments(path)
    entry = int.from_bytes(code[24:32], "little")
    starts = [entry - address + offset for offset, address, size in loaded if 0 <= entry - address < size]
    return starts + [found.end() for found in CLONE_CALL.finditer(code)]


def is_first_function(file, frame, in_guest):
    """By the name, or without one by the place. profd's own verdict on the walk does not count."""
    lines = file.names[frame].lines
    if lines and lines[0][0]:
        return bool(FIRST_FUNCTIONS.fullmatch(lines[0][0]))
    return (
        in_guest
        or Path(frame.path).is_file()
        and any(0 <= frame.offset - at < 96 for at in starting_places(frame.path))
    )


def whole_share(source, *args, in_guest=False):
    """
    Of the samples that have a user stack, those that begin in a thread's first function. A guest's files
    are not at hand, so there only named roots are judged.
    """
    file = ProfileFile(source)
    false_roots = {
        (frame.path, frame.offset, str(file.names[frame].lines))
        for frame in {sample.frames[0] for sample in file.samples if sample.end == WHOLE}
        if not is_first_function(file, frame, in_guest)
    }
    assert not false_roots, f"stacks that begin at {false_roots} are called whole"
    stacks = {stack: samples for stack, samples in user_stacks(source, *args).items() if stack}
    return sum(samples for stack, samples in stacks.items() if stack[0] != TRUNCATED) / sum(stacks.values())


def about(expected, share=0.15, slack=8):
    """Samples for milliseconds. Allows for the timer running on while a virtual CPU is stolen."""
    return range(int(expected * (1 - share) - slack), int(expected * (1 + 2 * share) + slack) + 1)
