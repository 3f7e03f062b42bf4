"""Under -e alloc a program behaves as it does alone, whatever its allocators, and each block counts once."""

import os
import subprocess

import pytest
from harness import PROGRAMS, folded, profctl, run, summary, view, wait_until
from heaps import JEMALLOC, MALLOC_DEBUG, MIMALLOC, TCMALLOC, allocations, build_heap, check_threads
from runtimes import LIBPYTHON

MIB = 1 << 20
PYTHON = "/usr/bin/python3"
# jemalloc needs more thread-local storage than glibc leaves for dlopen.
ROOMY = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}


@pytest.fixture
def unchanged(record):
    """Records a command, and checks that it printed what it does alone and that reports warn of nothing."""

    def run_both(*command, period="", **variables):
        command = ["env", *(f"{name}={value}" for name, value in variables.items()), *command]
        source = record(*command, flags=["-e", f"alloc{period}"])
        assert record.output == run(*command).stdout
        assert profctl("report", source, "-v", "leaks").stderr == ""
        return source

    return run_both


@pytest.fixture
def heap(build):
    return build_heap(build)


@pytest.fixture
def host(build):
    return build("heap_host.c", "-g")


def plugin(build, *flags):
    return build("heap_plugin.c", "-g", "-shared", "-fPIC", "-Wl,--no-as-needed", *flags, name="plugin.so")


def wrapper(build):
    return build("heap_wrapper.c", "-fno-builtin", "-shared", "-fPIC", name="wrapper.so")


@pytest.mark.parametrize(
    "allocator", [JEMALLOC, TCMALLOC, MIMALLOC, MALLOC_DEBUG, wrapper], ids="je tc mi debug wrapper".split()
)
def test_every_block_counts_once_with_another_allocator(record, build, heap, allocator):
    library = allocator(build) if callable(allocator) else allocator
    command = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{library}" exec "$@"', "sh", heap, "threads 1000"]
    check_threads(record(*command, flags=["-e", "alloc:1"]))
    assert record.output == "done\n"


def test_an_allocator_that_is_preloaded_before_the_sampler_is_covered_too(record, heap):
    command = ["sh", "-c", f'LD_PRELOAD="{JEMALLOC}:$LD_PRELOAD" exec "$@"', "sh", heap, "threads 1000"]
    check_threads(record(*command, flags=["-e", "alloc:1"]))


def test_and_so_are_the_plugins_that_its_program_loads(record, build, host):
    command = ["sh", "-c", f'LD_PRELOAD="{JEMALLOC}:$LD_PRELOAD" exec "$@"', "sh", host]
    found = allocations(record(*command, "dlmopen", plugin(build), "forget", flags=["-e", "alloc:1"]))
    assert found["forget"] == (21, 20 * MIB + 1, 20 * MIB + 1)


def test_glibcs_checking_allocator_stays_in_use(record, build, host):
    """It answers malloc_usable_size with the size that was asked for."""
    script = f'MALLOC_CHECK_=3 LD_PRELOAD="$LD_PRELOAD:{MALLOC_DEBUG}" exec "$@"'
    record("sh", "-c", script, "sh", host, "dlopen", plugin(build), "forget", flags=["-e", "alloc"])
    assert record.output.endswith("forget 1\n")


def test_a_wrapper_in_the_program_is_seen_through_and_named(record, build):
    program = build(
        "heap.cpp", "-std=c++17", "-fno-builtin", "-xc", PROGRAMS / "heap_wrapper.c", compiler="g++"
    )
    source = record(program, "leak 100", "churn 1000", flags=["-e", "alloc:1"])
    totals = [summary(source, "-v", "allocations", "--focus", name) for name in ("^leak$", "^churn$")]
    assert [(each["total"], each["live_bytes"]) for each in totals] == [(101_600, 101_600), (116_000, 0)]
    assert "a malloc of its own" in profctl("report", source, "-v", "leaks").stderr


@pytest.mark.parametrize("how", ["dlopen", "deepbind", "dlmopen"])
def test_a_plugins_frees_and_leaks_are_seen(unchanged, build, host, how):
    found = allocations(unchanged(host, how, plugin(build), "consume", "forget"))
    assert found["make_messages"] == (50, 50 * MIB, 0) and found["make_batch"] == (10, 10 * MIB, 0)
    assert found["at_load"] == (1, 3 * MIB, 3 * MIB)
    assert found["forget"][2] in (20 * MIB, 20.5 * MIB)  # its last, small block is seldom sampled


@pytest.mark.parametrize("how", ["dlopen", "deepbind"])
def test_a_plugin_keeps_its_own_allocator(unchanged, build, host, how):
    library = plugin(build, "-l:libjemalloc.so.2")
    found = allocations(unchanged(host, how, library, "use_jemalloc", "forget", period=":1", **ROOMY))
    assert found["use_jemalloc"] == (2, 3 * MIB, MIB)
    assert found["forget"] == (21, 20 * MIB + 1, 20 * MIB + 1)


def test_a_deepbind_plugin_keeps_glibc_beside_the_programs_jemalloc(unchanged, build):
    host = build("heap_host.c", "-g", "-Wl,--no-as-needed", "-l:libjemalloc.so.2")
    found = allocations(unchanged(host, "deepbind", plugin(build), "forget", period=":1"))
    assert found["forget"] == (21, 20 * MIB + 1, 20 * MIB + 1)


def test_a_program_on_musl_runs_and_is_sampled(record, build):
    source = record(build("leaky.c", "-g", compiler="musl-gcc"), flags=["-e", "alloc:1"])
    assert allocations(source)["allocate"] == (100, 100_000, 50_000)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_with_a_sanitizer_runs_and_is_sampled(record, build, sanitizer):
    program = build("heap.cpp", "-g", "-std=c++17", f"-fsanitize={sanitizer}", compiler="g++")
    env = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
    found = allocations(record(program, "leak 50", "churn 100", flags=["-e", "alloc:1"], env=env))
    assert (found["leak"], found["churn"]) == ((50, 50_000, 50_000), (100, 10_000, 0))


def test_a_program_that_cannot_be_hooked_has_no_leaks_and_says_why(record, build):
    host = build("heap_host.c", "-g", "-fuse-ld=lld", "-Wl,-z,rodynamic")  # hides the loader's list
    source = record(host, "deepbind", plugin(build), "consume", flags=["-e", "alloc"])
    report = summary(source, "-v", "leaks")
    assert report["live_bytes"] == 0 and report["unknown_bytes"] >= 10 * MIB
    assert "could not hook" in profctl("report", source, "-v", "leaks").stderr


def live_in(source, function):
    return sum(value for frames, value in folded(source, "-e", "alloc:live") if function in frames)


@pytest.mark.parametrize("flags", [[], ["-I"], ["-X", "dev"]], ids=["plain", "isolated", "dev"])
def test_pythons_small_objects_are_sampled_in_its_own_allocator(record, flags):
    source = record(PYTHON, *flags, PROGRAMS / "small_objects.py", flags=["-e", "alloc:8K"])
    _, kept, has_own_allocator = record.output.split()
    assert has_own_allocator == "True"
    assert live_in(source, "keep") == pytest.approx(int(kept), abs=2 * MIB)
    assert live_in(source, "drop") <= MIB
    assert view(source, "leaks")[0]["function"] == "keep"
    assert profctl("report", source, "-v", "leaks").stderr == ""


def test_so_are_those_of_a_python_that_is_loaded_later(record, build, monkeypatch):
    monkeypatch.setenv("LIBPYTHON", LIBPYTHON)
    source = record(build("late_python.c"), PROGRAMS / "small_objects.py", flags=["-e", "alloc:8K"])
    assert live_in(source, "keep") == pytest.approx(int(record.output.split()[1]), abs=2 * MIB)


def test_a_function_that_only_shares_an_allocators_name_is_left_alone(unchanged, build, host):
    assert "call_namesake" not in allocations(
        unchanged(host, "dlopen", plugin(build), "call_namesake", period=":1")
    )


def test_attaching_to_python_counts_its_pools_and_says_so(daemon, spawn):
    child = spawn(PYTHON, PROGRAMS / "small_objects.py", stderr=subprocess.DEVNULL)
    child.read_line()
    session = daemon.attach(child.pid, "-e", "alloc")
    kept = int(child.ask("go").split()[0])
    source = daemon.detach(session)
    assert live_in(source, "keep") == pytest.approx(kept, rel=0.1)
    assert "counted by whole pools" in profctl("report", source, "-v", "leaks").stderr


@pytest.mark.parametrize("how", ["brk", "mmap", "malloc"])
def test_growth_outside_every_allocator_is_pointed_out(daemon, spawn, build, how):
    child = spawn(build("own_pool.c"))
    child.ask(how)
    session = daemon.attach(child.pid, "-e", "alloc")

    def resident():
        rows = daemon.json("report", session, "-v", "processes")["rows"]
        return max((row["peak_resident_bytes"] or 0 for row in rows), default=0)

    child.ask(how)
    first = wait_until(resident, "a first reading")
    child.ask(how)
    wait_until(lambda: resident() > first + 90 * MIB, "a reading after it grew")
    text = profctl("report", daemon.detach(session), "-v", "leaks").stdout
    assert ("The resident memory of 'own_pool' grew by" in text) == (how == "brk")
