"""Python's own frames. PROFD_PYTHONS lists other interpreters to try, with colons between them."""

import json
import os
import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import PROGRAMS, folded, profctl, run, view, wait_until
from profiles import TRUNCATED, about, samples_in, user_stacks, whole_share
from runtimes import LIBPYTHON, advice, chains_to, in_order, split_error

DEBIAN = "/usr/bin/python3"
PYTHONS = os.environ.get("PROFD_PYTHONS", DEBIAN).split(":")
SCRIPT = PROGRAMS / "pythonic.py"
SCENES = """split read_zeros native callback lines threads generators coroutines names deep too_deep fork
library spoil fresh_code""".split()
LOOP = "_PyEval_EvalFrameDefault"
UNREAD = "[unread Python frames]"


@pytest.fixture(scope="module", params=PYTHONS)
def python(request):
    return request.param


@pytest.fixture(scope="module")
def minor(python):
    return int(run(python, "-c", "import sys; print(sys.version_info.minor)").stdout)


@pytest.fixture(scope="module")
def scenes(python, tmp_path_factory):
    path = tmp_path_factory.mktemp("python") / "scenes.profd"
    profctl("run", "--socket", "/nonexistent/profd.sock", "-o", path, "--", python, SCRIPT, *SCENES)
    return path


def the_chain_to(source, function, at_least=15, flag="--runtime-only"):
    chains = chains_to(source, function, flag)
    assert len(chains) == 1 and sum(chains.values()) >= at_least, chains
    return list(*chains)


def line_with(text):
    (number,) = [n for n, line in enumerate(SCRIPT.read_text().split("\n"), 1) if text in line]
    return number


def test_a_known_split_is_reported_within_three_points(scenes):
    assert split_error(scenes) < 3
    assert the_chain_to(scenes, "thirty") == ["<module>", "split", "thirty"]
    assert whole_share(scenes, "--focus", "^split$") == 1


def test_python_frames_lie_in_order_among_native_and_kernel_ones(scenes):
    into_zlib = chains_to(scenes, "deflate")
    assert sum(into_zlib.values()) >= 50
    for stack in into_zlib:
        assert in_order(stack, "Py_RunMain", "<module>", "native", "squeeze", "deflate") and LOOP not in stack

    for stack in chains_to(scenes, "sort_key"):
        assert in_order(stack, "Py_RunMain", "<module>", "callback", "sort_key") and LOOP not in stack
        assert stack.index("sort_key") - stack.index("callback") > 2, "the native sort lies between them"
    assert samples_in(scenes, "sort_key") in about(80)
    assert any(
        in_order(frames, "<module>", "read_zeros", frames[-1]) and frames[-1].endswith("_[k]")
        for frames, _ in folded(scenes)
    )


def test_frames_have_their_file_and_line(scenes):
    rows = [row for row in view(scenes, "lines", "--runtime-only") if row["function"] == "lines"]
    assert {row["file"] for row in rows} == {str(SCRIPT)}
    costly = {row["line"]: row["exclusive"] for row in rows}
    first, second = line_with("# the first costly"), line_with("# the second costly")
    assert min(costly[first], costly[second]) > 0.3 * sum(costly.values())
    assert costly[first] + costly[second] > 0.93 * sum(costly.values())

    callers = [row for row in view(scenes, "lines", "--focus", "^thirty$") if row["function"] == "split"]
    assert [row["line"] for row in callers] == [line_with("thirty(0.0207)")]


def test_threads_generators_coroutines_and_forks_have_their_own_chains(scenes, minor):
    run_method = "Thread.run" if minor >= 11 else "run"
    assert the_chain_to(scenes, "in_thread")[-2:] == [run_method, "in_thread"]
    assert samples_in(scenes, "in_thread") in about(150)
    assert the_chain_to(scenes, "inner_generator")[1:] == ["generators", "outer_generator", "inner_generator"]
    chain = the_chain_to(scenes, "inner_coroutine", flag="--just-my-code")
    assert chain == ["<module>", "coroutines", "outer_coroutine", "inner_coroutine"]
    assert samples_in(scenes, "in_child") in about(30, slack=3)


def test_names_are_qualified_and_may_be_in_any_script(scenes, minor):
    method = "Shape.área" if minor >= 11 else "área"
    assert the_chain_to(scenes, "𠀀") == ["<module>", "names", method, "面積", "𠀀"]


def test_deep_recursion_is_whole_up_to_the_limit_and_marked_beyond(scenes):
    stacks = [stack for stack in chains_to(scenes, "spin", "--runtime-only") if "descend" in stack]
    within, beyond = sorted(
        (tuple(frame for frame in stack if frame != TRUNCATED) for stack in stacks), key=len
    )
    assert within == ("<module>", "deep", *["descend"] * 901, "spin")
    assert beyond == (UNREAD, *["descend"] * 1023, "spin")


def test_just_my_code_folds_the_interpreter_and_its_library(scenes):
    assert len(user_stacks(scenes, "--focus", "^library$", "--runtime-only")) > 2
    mine = user_stacks(scenes, "--focus", "^library$", "--just-my-code")
    assert {frame for stack in mine for frame in stack} <= {"<module>", "library", "for_cpu"}
    assert set(user_stacks(scenes, "--focus", "^deflate$", "--just-my-code")) == {
        ("<module>", "native", "squeeze")
    }
    assert "--runtime-only" in advice(scenes)["native_under_runtime"]["command"]
    assert "python_frames" not in advice(scenes)


def test_a_diff_keeps_functions_of_one_name_in_different_files_apart(scenes):
    rows = json.loads(profctl("diff", scenes, scenes, "--column", "inclusive", "--json").stdout)["rows"]
    modules = [row["module"] for row in rows if row["name"] == "<module>"]
    assert "pythonic.py" in modules and len(modules) > 1


def test_a_code_object_that_makes_no_sense_is_shown_as_unread(scenes):
    chains = chains_to(scenes, "spin", "--focus", "^spoil$", "--runtime-only")
    assert set(chains) == {("<module>", "spoil", UNREAD, "spin")}


def test_code_in_reused_memory_has_its_own_name(scenes):
    made = [stack for stack in user_stacks(scenes, "--runtime-only") if re.match(r"inner_\d", stack[-1])]
    assert len(made) > 30
    assert all(stack[-2] == stack[-1].replace("inner", "outer") for stack in made)
    rows = [row for row in view(scenes, "functions") if re.match(r"inner_\d", row["function"])]
    assert all(row["module"] == f"made_{row['function'][6:]}.py" for row in rows)


def test_frames_that_are_half_built_never_give_a_false_caller(record, python):
    stacks = user_stacks(record(python, SCRIPT, "churn", flags=["-F", 9999]), "--runtime-only")
    churning = {stack: samples for stack, samples in stacks.items() if "churn" in stack}
    assert sum(churning.values()) > 3000 and len(churning) > 8
    for stack in stacks:
        for caller, function in zip(("", *stack), stack):
            if re.fullmatch(r"[a-f](_1)*", function):
                assert caller in (function[:-2] or "churn", UNREAD), stack
    # Before 3.11, a generator that passes an exception on is not linked to its caller.
    unread = sum(samples for stack, samples in stacks.items() if UNREAD in stack and "f_1" not in stack)
    assert unread < 0.01 * sum(stacks.values())


def test_faults_system_calls_and_waits_have_python_frames(record, python):
    source = record(python, SCRIPT, "touch", "ask_kernel", "nap", flags=["-e", "faults:10,syscalls:10,waits"])
    assert samples_in(source, "touch", "-e", "faults") >= 15
    assert 2500 < samples_in(source, "ask_kernel", "-e", "syscalls") < 3500
    assert samples_in(source, "nap", "-e", "waits") >= 49_000


def test_threads_that_never_wake_have_their_frames(spawn, scratch, python):
    children = [spawn(python, SCRIPT, "hang") for _ in range(2)]
    for child in children:
        child.read_line()
        wait_until(lambda: "futex" in Path(f"/proc/{child.pid}/wchan").read_text(), "it to hang")
    pids = [child.pid for child in children]
    profctl("attach", *pids, "-e", "waits", "-d", "100ms", "-o", scratch / "hung.profd")
    for pid in pids:
        (stack,) = user_stacks(scratch / "hung.profd", "--runtime-only", "--pid", pid)
        assert [frame.split(".")[-1] for frame in stack] == ["<module>", "hang", "wait", "wait"]


def test_history_has_python_frames_and_lines(start_daemon, spawn, scratch):
    daemon = start_daemon("--frequency", 499)
    assert spawn(DEBIAN, SCRIPT, "callback").finish() == 0
    daemon.ctl("save", "--since", "1m", "-o", scratch / "history.profd")
    check_callback(scratch / "history.profd")
    rows = view(scratch / "history.profd", "lines", "--runtime-only")
    assert {row["line"] for row in rows if row["function"] == "callback"} == {line_with("key=sort_key")}


def check_callback(source):
    assert the_chain_to(source, "sort_key") == ["<module>", "callback", "sort_key"]


def test_a_running_process_is_read_without_being_restarted(daemon, spawn, python):
    child = spawn(python, SCRIPT)
    child.ask("ready")
    session = daemon.attach(child.pid)
    child.ask("callback")
    check_callback(daemon.detach(session))


@pytest.mark.parametrize("name", ["python-shared", "embedder"])
def test_a_shared_library_is_found_whatever_program_loads_it(record, build, name):
    check_callback(record(build("embedder.c", f"-l:{LIBPYTHON}", name=name), SCRIPT, "callback"))


def test_a_virtual_environment_and_its_packages(record, scratch):
    run(DEBIAN, "-m", "venv", "--without-pip", "--copies", scratch / "venv")
    (packages,) = scratch.glob("venv/lib/*/site-packages")
    shutil.copy(SCRIPT, packages)
    (scratch / "mine.py").write_text("def mine():\n    import pythonic\nmine()\n")
    source = record(scratch / "venv/bin/python", scratch / "mine.py", "callback")
    assert the_chain_to(source, "sort_key")[-2:] == ["callback", "sort_key"]
    assert set(user_stacks(source, "--focus", "sort_key", "--just-my-code")) == {("<module>", "mine")}


def test_a_renamed_interpreter_in_a_container(record, scratch):
    (scratch / "own").mkdir()
    start = (
        f'mount -t tmpfs none "$0" && cp {DEBIAN} "$0/server" && exec "$0/server" {SCRIPT} native callback'
    )
    check_callback(record("unshare", "--mount", "--pid", "--fork", "sh", "-c", start, scratch / "own"))


def test_short_processes_have_their_frames(record):
    loop = """
from time import thread_time
def short():
    end = thread_time() + 0.005
    while thread_time() < end: pass
short()"""
    source = record("sh", "-c", 'for i in $(seq 20); do "$0" -SI -c "$1"; done', DEBIAN, loop)
    stacks = user_stacks(source)
    missing = sum(
        samples for stack, samples in stacks.items() if LOOP in stack[:12] and "<module>" not in stack
    )
    assert samples_in(source, "short") > 30 and missing < 0.15 * sum(stacks.values())


def test_an_unknown_version_shows_native_frames_and_says_so(record, scratch):
    program = Path(shutil.copy(DEBIAN, scratch / "python3.99"))
    symbols = run("nm", "-D", program).stdout
    address = int(re.search(r"(\w+) R Py_Version", symbols)[1], 16)
    loads = re.findall(r"LOAD +(\w+) (\w+)", run("readelf", "-lW", program).stdout)
    offset, start = max(((int(a, 16), int(b, 16)) for a, b in loads if int(b, 16) <= address))
    with open(program, "r+b") as file:
        file.seek(address - start + offset)
        file.write(struct.pack("<I", 0x036300F0))

    source = record(program, SCRIPT, "callback")
    assert samples_in(source, LOOP) > 60 and not samples_in(source, "callback")
    assert "CPython 3.99" in advice(source)["python_frames"]["finding"]
    assert "CPython 3.99" in profctl("report", source).stdout
