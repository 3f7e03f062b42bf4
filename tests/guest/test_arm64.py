"""The main job on arm64, with programs that were cross-compiled."""

import pytest
from arm64 import cross_build, recorder, start_guest
from harness import ROOT
from methods import PROGRAMS, each_method
from profiles import (
    OUTSIDE_COPY_ON_WRITE,
    TRUNCATED,
    by_key,
    calls,
    samples_in,
    the_stack_of,
    user_stacks,
    whole_share,
)


@pytest.fixture(scope="module")
def guest(tmp_path_factory, build):
    files = [*(cross_build(build, name) for name in PROGRAMS), ROOT / "docs/demo.sql"]
    with start_guest(tmp_path_factory.mktemp("guest"), files) as guest:
        yield guest


@pytest.fixture
def record(guest, scratch):
    return recorder(guest, scratch)


def test_debian_s_own_program_has_whole_stacks_in_each_phase(record):
    profile = record("sh -c 'sed s/1000000/30000/ /opt/demo.sql | sqlite3 :memory:'")
    assert whole_share(profile, in_guest=True) >= 0.99
    assert all(samples_in(profile, "sqlite3VdbeExec", "--phase", phase) > 10 for phase in ("load", "query"))
    assert "el0t_64_sync" in by_key(profile, "functions", "function", "--module", "kernel")


def test_system_calls_are_counted_by_name(record):
    assert calls(record("/opt/workload 'getppid 2000'"))["getppid"] == 2000


def test_new_threads_and_processes_are_whole(record):
    """Each child binds its first calls lazily, in code whose own rules are wrong."""
    profile = record("/opt/workload 'threads 200 ready' 'processes 200 ready'")
    assert whole_share(profile, *OUTSIDE_COPY_ON_WRITE, in_guest=True) >= 0.99, [
        stack for stack in user_stacks(profile) if TRUNCATED in stack
    ]
    lazy = [s for s in user_stacks(profile) if "run_command" in s and s[-1].startswith("ld-linux")]
    assert lazy and all(stack[0] == "_start" for stack in lazy)


@pytest.mark.parametrize(
    "shape, size, root, through",
    [
        ("sort", 0, "_start", "compare"),
        ("deep", 1000, "_start", "recurse"),
        ("big_frame", 200 * 1024, "_start", "big_frame"),
        ("nested_signals", 0, "_start", "outer_handler"),
        ("on_altstack", 0, "_start", "outer_handler"),
        ("thread_altstack", 0, "libc.so.6", "thread_entry"),
    ],
)
def test_awkward_chains_are_whole(record, shape, size, root, through):
    stack = the_stack_of(record(f"/opt/stacks {shape} 400 {size}"), "leaf")
    assert stack[0].startswith(root) and through in stack


def test_the_vdso_is_walked_through(record):
    inside = user_stacks(record("/opt/stacks in_vdso 400 0"), "--module", "[vdso]")
    assert inside and all(stack[0] == "_start" for stack in inside)


@each_method
def test_each_method(record, method):
    method(record)
