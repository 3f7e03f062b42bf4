"""A costly load for the daemon: a compiler, interpreters and many short processes, in turn."""

import contextlib
import itertools
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from real_programs import COMMANDS, SHELL_LOOP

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
def repeating(step, threads=1):
    done = threading.Event()

    def repeat():
        while not done.is_set():
            step()

    with ThreadPoolExecutor(threads) as pool:
        lanes = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            done.set()
        for lane in lanes:
            lane.result()


def starting_processes(per_second):
    """It adds short processes to those that others start, so that the mean rate is this on any machine."""
    began, started, seen = time.monotonic(), 0, last_pid()

    def top_up():
        nonlocal started, seen
        count = processes_since(seen)
        started, seen = started + count, seen + count
        owed = int(per_second * (time.monotonic() - began)) - started
        if owed > 0:  # together, because one after another they would wait too long for a busy core
            subprocess.run(["/bin/sh", "-c", "/bin/true & " * (owed - 1) + "wait"], check=True)
        time.sleep(0.05)

    return repeating(top_up)


@contextlib.contextmanager
def compiling(shell_loop=True):
    """It keeps two cores busy, at the lowest priority. The shell loop starts processes at no set rate."""
    commands = itertools.cycle(words for words in COMMANDS.values() if shell_loop or SHELL_LOOP not in words)

    def run_next():
        subprocess.run(["nice", "-n", "19", *next(commands)], stdout=subprocess.DEVNULL, check=True)

    with sleeping(SLEEPERS), repeating(run_next, LANES):
        yield
