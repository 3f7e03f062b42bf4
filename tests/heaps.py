"""What the tests of -e alloc share: allocators, and the known totals of tests/programs/heap.cpp."""

import os

from harness import summary, view

LIBRARIES = f"/usr/lib/{os.uname().machine}-linux-gnu"
JEMALLOC = f"{LIBRARIES}/libjemalloc.so.2"
TCMALLOC = f"{LIBRARIES}/libtcmalloc_minimal.so.4"
MIMALLOC = f"{LIBRARIES}/libmimalloc.so"
MALLOC_DEBUG = f"{LIBRARIES}/libc_malloc_debug.so.0"
# What each of 8 threads does in "threads 1000": blocks, bytes, and the bytes that it never frees.
EACH_THREAD = {
    "churn": (1000, 100_000, 0),
    "leak": (100, 100_000, 100_000),
    "hand_over": (1, 300, 0),
    "aligned": (4, 640 + 64 + 4096 + 1280, 0),
    "objects": (4, 8 + 200 + 512 + 4, 0),
    "grow": (2, 5010, 5000),
}


def build_heap(build, *flags):
    return build("heap.cpp", "-g", "-std=c++17", *flags, compiler="g++")


def allocations(source, *flags):
    return {
        row["function"]: (row["allocations"], row["bytes"], row["live_bytes"])
        for row in view(source, "allocations", "--no-inline", *flags)
    }


def check_threads(source):
    found = allocations(source)
    assert {name: found[name] for name in EACH_THREAD} == {
        name: tuple(8 * value for value in values) for name, values in EACH_THREAD.items()
    }
    totals = summary(source, "-e", "alloc")
    assert totals["lost_samples"] == 0 and totals["whole_pct"] == 100
