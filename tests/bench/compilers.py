"""A costly load for the daemon: a compiler, interpreters and many short processes, in turn."""

import contextlib
import itertools
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from real_programs import COMMANDS

LANES = 2
SLEEPERS = 200


def last_pid():
    return int(Path("/proc/sys/kernel/ns_last_pid").read_text())


def processes_since(pid):
    """In this PID namespace. Ids may wrap, but only once."""
    return (last_pid() - pid) % int(Path("/proc/sys/kernel/pid_max").read_text())


@contextlib.contextmanager
def sleeping(count):
    sleepers = [subprocess.Popen(["sleep", "infinity"]) for _ in range(count)]
    try:
        yield
    finally:
        for sleeper in sleepers:
            sleeper.kill()


@contextlib.contextmanager
def compiling():
    """It keeps two cores busy, at the lowest priority."""
    commands, done = itertools.cycle(COMMANDS.values()), threading.Event()

    def keep_busy():
        while not done.is_set():
            subprocess.run(["nice", "-n", "19", *next(commands)], stdout=subprocess.DEVNULL, check=True)

    with sleeping(SLEEPERS), ThreadPoolExecutor(LANES) as pool:
        lanes = [pool.submit(keep_busy) for _ in range(LANES)]
        try:
            yield
        finally:
            done.set()
        for lane in lanes:
            lane.result()
