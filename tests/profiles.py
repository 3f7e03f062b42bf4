"""Ways to read a profile in a test."""

from collections import Counter

from harness import folded, view

TRUNCATED = "[truncated]"


def by_key(source, name, key, *args):
    """A view's rows by one of their columns, which must tell them apart."""
    rows = view(source, name, *args)
    keyed = {row[key]: row for row in rows}
    assert len(keyed) == len(rows), rows
    return keyed


def calls(source, *args):
    return Counter({row["syscall"]: row["count"] for row in view(source, "syscalls", *args)})


def user_stacks(source, *args):
    """Samples by their user frames, outermost first, without the process's name or inlined frames."""
    stacks = Counter()
    for frames, samples in folded(source, *args):
        stacks[tuple(frame for frame in frames[1:] if not frame.endswith(("_[k]", "_[i]")))] += samples
    return stacks


def samples_in(source, function, *args):
    return sum(samples for stack, samples in user_stacks(source, *args).items() if function in stack)


def the_stack_of(source, leaf, *args, at_least=20):
    """The one stack that every sample in `leaf` has."""
    stacks = {stack: n for stack, n in user_stacks(source, *args).items() if stack[-1:] == (leaf,)}
    assert len(stacks) == 1 and sum(stacks.values()) >= at_least, user_stacks(source, *args)
    return list(*stacks)


def whole_share(source, *args):
    """Of the samples that have a user stack, counted from the folded stacks."""
    stacks = {stack: samples for stack, samples in user_stacks(source, *args).items() if stack}
    return sum(samples for stack, samples in stacks.items() if stack[0] != TRUNCATED) / sum(stacks.values())


def about(expected, share=0.15, slack=8):
    """Samples for milliseconds. Allows for the timer running on while a virtual CPU is stolen."""
    return range(int(expected * (1 - share) - slack), int(expected * (1 + 2 * share) + slack) + 1)
