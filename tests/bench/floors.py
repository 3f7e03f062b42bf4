"""The least that any profiler could cost: a timer with no program, and a program that does nothing."""

import contextlib
import ctypes
import os
import struct

libc = ctypes.CDLL(None, use_errno=True)
PERF_EVENT_OPEN, BPF = {"x86_64": (298, 321), "aarch64": (241, 280)}[os.uname().machine]
PROG_LOAD, RAW_TRACEPOINT_OPEN, RAW_TRACEPOINT = 5, 17, 17


def checked(*arguments):
    result = libc.syscall(*arguments)
    assert result >= 0, os.strerror(ctypes.get_errno())
    return result


@contextlib.contextmanager
def closing(*descriptors):
    try:
        yield
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def bare_timer(frequency):
    """A cpu-clock event on each CPU, with nowhere to write."""
    attributes = struct.pack("<IIQQ", 1, 128, 0, 10**9 // frequency).ljust(128, b"\0")
    return closing(*(checked(PERF_EVENT_OPEN, attributes, -1, cpu, -1, 0) for cpu in os.sched_getaffinity(0)))


def empty_sys_enter():
    code = ctypes.create_string_buffer(struct.pack("<BBhiBBhi", 0xB7, 0, 0, 0, 0x95, 0, 0, 0))
    licence, name = ctypes.create_string_buffer(b"MIT"), ctypes.create_string_buffer(b"sys_enter")
    load = struct.pack("<IIQQ", RAW_TRACEPOINT, 2, ctypes.addressof(code), ctypes.addressof(licence))
    program = checked(BPF, PROG_LOAD, load, len(load))
    attach = struct.pack("<QI4x", ctypes.addressof(name), program)
    return closing(checked(BPF, RAW_TRACEPOINT_OPEN, attach, len(attach)), program)
