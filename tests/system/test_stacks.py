"""Stacks are whole where they can be, and marked where they cannot."""

import pytest
from harness import folded, summary
from profiles import OUTSIDE_COPY_ON_WRITE, TRUNCATED, the_stack_of, user_stacks, whole_share

OURS = """main sort compare work leaf deep recurse big_frame aligned_frame nested_signals on_altstack
interrupted outer_handler inner_handler thread_entry no_return work_and_exit with_expression without_rules
fibre_entry""".split()
SIGNALS = ["interrupted", "outer_handler", "interrupted", "inner_handler"]
SS_AUTODISARM = 1 << 31


@pytest.fixture
def stacks(record, build):
    def record_shape(shape, size=0, *flags):
        return record(build("stacks.c", *flags), shape, 150, size)

    return record_shape


def ours(stack):
    return [frame for frame in stack if frame in OURS]


@pytest.mark.parametrize(
    "shape, size, expected",
    [
        ("sort", 0, ["main", "sort", "compare"]),
        ("thread_sort", 0, ["thread_entry", "sort", "compare"]),
        ("deep", 5000, ["main", "deep"] + ["recurse"] * 5000),
        ("big_frame", 200 * 1024, ["main", "big_frame"]),
        ("big_frame", 9000, ["main", "big_frame"]),
        ("aligned_frame", 100, ["main", "aligned_frame"]),
        ("nested_signals", 0, ["main", "nested_signals", *SIGNALS]),
        ("on_altstack", 0, ["main", "on_altstack", *SIGNALS]),
        ("on_altstack", SS_AUTODISARM, ["main", "on_altstack", *SIGNALS]),
        ("thread_altstack", 0, ["thread_entry", "on_altstack", *SIGNALS]),
        ("no_return", 0, ["main", "no_return", "work_and_exit"]),
        ("with_expression", 0, ["main", "with_expression"]),
    ],
    ids=lambda value: "" if isinstance(value, list) else None,
)
def test_awkward_chains_are_whole(stacks, shape, size, expected):
    stack = the_stack_of(stacks(shape, size), "leaf")
    assert stack[0] != TRUNCATED
    assert ours(stack) == [*expected, "work", "leaf"]
    assert (stack[0] == "_start") == (expected[0] == "main")


@pytest.mark.parametrize("flags", [["-static"], ["-O0"], ["-fno-omit-frame-pointer"]], ids=str)
def test_signal_frames_are_crossed_however_the_program_was_built(stacks, flags):
    stack = the_stack_of(stacks("on_altstack", 0, *flags), "leaf")
    assert stack[0] == "_start" and ours(stack) == ["main", "on_altstack", *SIGNALS, "work", "leaf"]


def test_a_fibre_is_walked_to_its_own_start(stacks):
    stack = the_stack_of(stacks("fibre"), "leaf")
    assert ours(stack) == ["fibre_entry", "work", "leaf"]
    assert not any("context" in frame and frame != "__start_context" for frame in stack)


@pytest.mark.parametrize(
    "shape, size, expected, reason",
    [
        ("without_rules", 0, ["without_rules", "work", "leaf"], "no_rule"),
        ("big_frame", 1 << 20, ["big_frame", "work", "leaf"], "beyond_copy"),
        ("deep", 9000, ["recurse"] * 8190 + ["work", "leaf"], "too_deep"),
    ],
    ids=["no rules", "beyond the copy", "too deep"],
)
def test_beyond_the_limits_a_stack_is_marked_and_nothing_is_invented(stacks, shape, size, expected, reason):
    profile = stacks(shape, size)
    in_leaf = {stack: count for stack, count in user_stacks(profile).items() if stack[-1:] == ("leaf",)}
    # A page that the kernel is moving cannot be copied, so a very deep stack may now and then end sooner.
    assert all(list(stack) == [TRUNCATED, *expected[1 - len(stack) :]] for stack in in_leaf)
    assert in_leaf[(TRUNCATED, *expected)] >= 0.9 * sum(in_leaf.values())
    assert summary(profile)[f"truncated_{reason}"] >= 20


def test_generated_code_is_marked_and_has_no_callers(stacks):
    assert the_stack_of(stacks("generated"), "[anonymous]") == [TRUNCATED, "[anonymous]"]


def test_the_vdso_is_walked_through(stacks):
    profile = stacks("in_vdso")
    inside = user_stacks(profile, "--module", "[vdso]")
    assert sum(inside.values()) > 50
    assert all(stack[0] == "_start" for stack in inside) and any("in_vdso" in stack for stack in inside)


def test_kernel_frames_follow_the_user_frames_that_led_to_them(record, workload):
    profile = record(workload, "getppid 2000000")
    in_kernel = [
        frames for frames, _ in folded(profile) if "do_syscall_64_[k]" in frames and "syscall" in frames
    ]
    assert in_kernel and summary(profile)["kernel_pct"] > 5
    for frames in in_kernel:
        user = frames.index("syscall")
        assert frames[1] == "_start" and frames[user + 1].startswith("entry_SYSCALL_64")
        assert all(frame.endswith("_[k]") for frame in frames[user + 1 :])


def test_new_threads_and_processes_are_whole_from_their_first_instruction(record, workload):
    profile = record(workload, "threads 8000 ready", "processes 1500 ready")
    assert whole_share(profile, *OUTSIDE_COPY_ON_WRITE) >= 0.995


def test_a_forked_child_s_first_samples_have_its_parent_s_callers(record, workload):
    stacks = user_stacks(record(workload, "processes 3000 ready"), *OUTSIDE_COPY_ON_WRITE)
    forking = {stack: samples for stack, samples in stacks.items() if "_Fork" in stack}
    assert sum(forking.values()) > 50 and all(stack[0] == "_start" and "main" in stack for stack in forking)


def test_without_stack_copies_samples_keep_their_leaf_and_say_so(start_daemon, start_workload):
    daemon, child = start_daemon("--copy-stacks", "no"), start_workload()
    session = daemon.attach(child.pid)
    child.ask("alpha 100")
    profile = daemon.detach(session)
    assert the_stack_of(profile, "alpha") == [TRUNCATED, "alpha"]
    assert summary(profile)["truncated_not_copied"] > 50
    assert "copy-stacks" in daemon.json("status")["warning"]
