"""What the tests of Python and of JITs share."""

import contextlib
import random
import sysconfig
from collections import Counter
from pathlib import Path

from harness import in_own_pid_namespace, view
from profiles import samples_in, user_stacks

LIBPYTHON = sysconfig.get_config_var("INSTSONAME")


def split_error(source, names=("sixty", "thirty", "ten")):
    """How many points the worst of three functions is from 60, 30 and 10%."""
    samples = [samples_in(source, name) for name in names]
    assert sum(samples) > 500, samples
    return max(abs(100 * count / sum(samples) - share) for count, share in zip(samples, (60, 30, 10)))


def chains_to(source, function, *args):
    """Samples by their frames from the outermost down to `function`."""
    chains = Counter()
    for stack, samples in user_stacks(source, *args).items():
        if function in stack:
            chains[stack[: stack.index(function) + 1]] += samples
    return chains


def in_order(stack, *frames):
    rest = iter(stack)
    return all(frame in rest for frame in frames)


def advice(source):
    return {row["rule"]: row for row in view(source, "advice")}


@contextlib.contextmanager
def own_perf_maps():
    """PID namespaces share /tmp. So ours moves on to pids of its own, and removes their maps."""
    assert in_own_pid_namespace(), "start this through tests/isolate"
    last = Path("/proc/sys/kernel/ns_last_pid")
    first = random.randrange(10_000, int(Path("/proc/sys/kernel/pid_max").read_text()) - 5000)
    last.write_text(str(first))
    yield
    for pid in range(first, int(last.read_text()) + 1):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
