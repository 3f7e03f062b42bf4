"""32 CPUs, so that several rings and readers work at once: as packaged, and under ThreadSanitizer."""

import shutil

import pytest
from harness import BUILD, run, summary, view
from profiles import calls, user_stacks
from qemu import Guest, package
from tracing import calls as traced_calls

# So few turns that the rings hold them all, since the daemon gets only one emulated CPU's share of time.
CPUS, TURNS, CALLS = 32, 8, 5
# Checking each string that libbpf compares would take an emulated CPU a minute.
SANITIZED = "TSAN_OPTIONS='intercept_strlen=0 intercept_strcmp=0' /opt/threads/profd --ring-size 16M"
# Each build's command, and how many rings it makes. The second reads them several times more slowly.
BUILDS = {"packaged": ("/usr/sbin/profd", 2), "ThreadSanitizer": (SANITIZED, 16)}


@pytest.fixture(scope="module")
def guest(tmp_path_factory, build):
    folder = tmp_path_factory.mktemp("guest")
    (folder / "threads").mkdir()
    # The helpers do not touch the rings, and would miss their deadlines if they were sanitized too.
    for program in (BUILD / "threads/profd", BUILD / "profd-worker", BUILD / "profd-server"):
        shutil.copy(program, folder / "threads")
    shutil.copy(run("gcc", "-print-file-name=libtsan.so.2").stdout.strip(), folder)
    libraries = [
        build("roaming.c", f"-DWORK=work_{i}", "-shared", "-fPIC", name=f"lib{i}.so") for i in (0, 1)
    ]
    files = [package(), build("roaming.c"), *libraries, *folder.iterdir()]
    with Guest("6.12", "amd64", folder, files, cpus=CPUS, mib=2048) as guest:
        guest.run("dpkg -i /opt/profd_*.deb; cp /opt/libtsan.so.2 /usr/lib")
        guest.run("for cpu in /sys/devices/system/cpu/cpu[1-9]*; do echo 1 > $cpu/online; done")
        yield guest


@pytest.fixture(scope="module", params=BUILDS)
def daemon(request, guest):
    """The guest, with one build of profd running."""
    command, rings = BUILDS[request.param]
    guest.run(
        f"""rm -f /tmp/status
        ({command} & echo $! > /tmp/pid; wait $! && echo 0 > /tmp/status || echo $? > /tmp/status) \
            > /tmp/log 2>&1 &"""
    )
    guest.wait_until("profctl status > /dev/null 2>&1 || [ -s /tmp/status ]")
    assert guest.json("profctl status --json || { cat /tmp/log; false; }")["cpus"] == CPUS
    # The wait sampler has a small ring of its own.
    sizes = guest.text("grep -hA3 '^map_type:.27$' /proc/$(cat /tmp/pid)/fdinfo/* | grep max_entries")
    assert sum(int(size) >= 2**23 for size in sizes.split()[1::2]) == rings
    yield guest
    guest.run("kill $(cat /tmp/pid)")
    guest.wait_until("[ -s /tmp/status ]")
    log = guest.text("cat /tmp/log")
    assert guest.text("cat /tmp/status") == "0" and "Sanitizer" not in log, log


def record(guest, scratch, flags, arguments):
    """It attaches, because a new program waits only so long for its probes."""
    guest.run(
        f"""rm -f /tmp/go; mkfifo /tmp/go
        /opt/roaming {arguments} 0<>/tmp/go &
        until grep -qs pipe_read /proc/$!/wchan; do sleep 0.2; done
        profctl attach $! -F 49 {flags} --name roaming
        echo > /tmp/go; wait $!
        profctl detach roaming -o /tmp/run.profd"""
    )
    profile = guest.fetch("/tmp/run.profd", scratch)
    assert summary(profile)["lost_samples"] == 0, guest.json("profctl status --json")["losses"]
    assert calls(profile)["sched_setaffinity"] == CPUS * TURNS
    return profile


def work_by_turn(profile, *args):
    """Samples in a library, by the turn that called it and the name that its code got."""
    found = {}
    for stack, samples in user_stacks(profile, "--focus", "^work_", *args).items():
        assert stack[0] == "_start", stack
        at = next(i for i, frame in enumerate(stack) if frame.startswith("work_"))
        found[stack[at - 1 : at + 1]] = found.get(stack[at - 1 : at + 1], 0) + samples
    return found


def test_counts_are_exact_and_each_sample_has_the_code_of_its_moment(daemon, scratch):
    """A sample that was applied before or after its time would be named from the other library."""
    profile = record(daemon, scratch, "-e cpu,syscalls:1", f"{TURNS} /opt/lib0.so /opt/lib1.so")
    right = {("even_turn", "work_0"), ("odd_turn", "work_1")}
    assert calls(profile)["getppid"] == CPUS * TURNS * CALLS
    assert work_by_turn(profile, "-e", "syscalls:getppid") == dict.fromkeys(right, CPUS * TURNS * CALLS // 2)
    assert work_by_turn(profile, "-e", "cpu").keys() == right
    assert len(view(profile, "processes")) == CPUS + 1


def test_calls_that_return_in_another_ring_pair_up(daemon, scratch):
    """A return that overtook its entry would leave the call untimed."""
    row = traced_calls(record(daemon, scratch, "--trace hop", TURNS))["hop"]
    assert row["calls"] == row["timed_calls"] == CPUS * TURNS
