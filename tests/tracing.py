"""What the tests of --trace and of profd.h share."""

from harness import folded, profctl, run, view

MS = 1_000_000


def tracing(*patterns):
    return [word for pattern in patterns for word in ("--trace", pattern)]


def calls(source, *args):
    """The rows of the view, by function. Of several modules' functions with one name, the costliest."""
    return {row["function"]: row for row in reversed(view(source, "calls", *args))}


def counts(source, *args):
    return {name: row["calls"] for name, row in calls(source, *args).items()}


def warnings(source):
    return profctl("report", source, "-v", "calls").stderr


def samples_in(source, function, *args):
    return sum(value for frames, value in folded(source, *args) if function in frames)


def first_byte(pid, program, function):
    """Of a function in a running program that is not position-independent. A probe makes it 0xcc."""
    lines = run("nm", program).stdout.splitlines()
    address = next(int(line.split()[0], 16) for line in lines if line.endswith(f" {function}"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(address)
        return memory.read(1)[0]
