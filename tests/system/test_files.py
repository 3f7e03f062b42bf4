"""Each sample is named from the file that was really running, whatever has become of its path."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import children_of, folded, in_own_pid_namespace, profctl, run, summary, view, wait_until
from overlays import OVERLAYS
from profiles import TRUNCATED, about, samples_in, the_stack_of, user_stacks


@pytest.fixture
def twins(build):
    """Two programs with the same layout, in which the busy function is `first` or `second`."""
    return [build("plugin.c", f"-DNAME={name}") for name in ("first", "second")]


def started(spawn, *command):
    child = spawn(*command)
    child.ask("0")
    return child


def profile_of(daemon, *children):
    session = daemon.attach(*(child.pid for child in children))
    for child in children:
        child.ask("100")
    return daemon.detach(session)


def assert_each_has_its_own_names(profile, first, second):
    assert the_stack_of(profile, "first", "--pid", first.pid)[0] == "_start"
    assert the_stack_of(profile, "second", "--pid", second.pid)[0] == "_start"


def test_a_binary_that_is_replaced_while_it_runs(start_daemon, spawn, twins, scratch):
    path = shutil.copy(twins[0], scratch / "app")
    old = started(spawn, path)
    os.replace(shutil.copy(twins[1], scratch / "new"), path)
    new = started(spawn, path)
    path.unlink()
    profile = profile_of(start_daemon(), old, new)
    assert_each_has_its_own_names(profile, old, new)
    assert {row["module"] for row in view(profile, "functions") if row["function"] == "main"} == {"app"}


def test_a_program_that_runs_from_a_memfd(record, twins):
    script = "import os, sys; fd = os.memfd_create('app'); os.write(fd, open(sys.argv[1], 'rb').read()); "
    profile = record("/usr/bin/python3", "-c", script + "os.execve(fd, ['app', '100'], {})", twins[0])
    assert the_stack_of(profile, "first")[0] == "_start"


@pytest.mark.parametrize("between", ["rm app", "true"], ids=["deleted", "written over"])
def test_one_path_that_holds_one_program_after_another(record, twins, scratch, between):
    loop = f'for program; do cp "$program" app; ./app 150; {between}; done'
    profile = record("sh", "-c", loop, "sh", *twins, cwd=scratch)
    first, second = sorted(row["pid"] for row in view(profile, "processes", "--comm", "app"))
    assert samples_in(profile, "second", "--pid", first) == samples_in(profile, "first", "--pid", second) == 0
    assert samples_in(profile, "first") in about(150) and samples_in(profile, "second") in about(150)


def test_programs_that_live_5_ms_and_were_never_seen_before(record, twins, scratch):
    copies = [shutil.copy(twins[0], scratch / f"app{i}") for i in range(40)]
    profile = record("sh", "-c", 'for program; do "$program" 5; done', "sh", *copies)
    assert the_stack_of(profile, "first", at_least=120)[0] == "_start"
    assert summary(profile)["whole_pct"] >= 98


def test_a_process_that_was_gone_before_the_daemon_looked(daemon, start_workload, twins, scratch):
    shell = start_workload()
    kept, swapped = shutil.copy(twins[0], scratch / "kept"), shutil.copy(twins[0], scratch / "swapped")
    session = daemon.attach(shell.pid)
    os.kill(daemon.pid, signal.SIGSTOP)
    shell.ask(f"shell {kept} 100; {swapped} 100; rm {swapped}; cp {twins[1]} {swapped}")
    os.kill(daemon.pid, signal.SIGCONT)
    profile = daemon.detach(session)
    assert the_stack_of(profile, "first", "--comm", "kept")[0] == "_start"
    # Another file has its path now, and perhaps its inode. That one's names would be wrong.
    assert samples_in(profile, "second") == samples_in(profile, "first", "--comm", "swapped") == 0
    assert summary(profile)["truncated_no_file"] in about(100)


def test_a_library_that_takes_the_place_of_one_that_was_unloaded(record, build):
    libraries = [build("plugin.c", f"-DNAME={n}", "-shared", "-fPIC", name=f"{n}.so") for n in ("one", "two")]
    profile = record(build("loader.c"), 10, *[libraries[0], libraries[1], libraries[1]] * 15)
    assert len(set(record.output.split())) == 1, "the libraries should have had one address"
    assert samples_in(profile, "one") in about(150) and samples_in(profile, "two") in about(300)
    modules = {row["function"]: row["module"] for row in view(profile, "functions")}
    assert (modules["one"], modules["two"]) == ("one.so", "two.so")


MOUNTS = {
    "bind mount": 'mount --bind "$1" "$2"',
    "equal inode numbers": 'mount -t tmpfs none "$2"; cp -p "$1/plugin" "$2"',
    "overlayfs": 'mount -t overlay none -o "lowerdir=$1:$2" "$2"',
}


@pytest.mark.parametrize("kind", MOUNTS)
@pytest.mark.parametrize("daemon_first", [True, False], ids=["seen starting", "found running"])
def test_one_path_in_two_mount_namespaces(start_daemon, spawn, twins, scratch, kind, daemon_first):
    daemon = start_daemon() if daemon_first else None
    (scratch / "mount").mkdir()
    shell = ["unshare", "--mount", "sh", "-ec", MOUNTS[kind] + '; exec "$2/plugin"', "sh"]
    children = [started(spawn, *shell, twin.parent, scratch / "mount") for twin in twins]
    assert_each_has_its_own_names(profile_of(daemon or start_daemon(), *children), *children)


@pytest.fixture
def jail(build, scratch):
    """A folder with the static programs `parent` and `child`."""
    folder = scratch / "files"
    folder.mkdir()
    shutil.copy(build("workload.c", "-static"), folder / "parent")
    shutil.copy(build("plugin.c", "-DNAME=jailed", "-static"), folder / "child")
    return folder


def profile_of_unseen_child(daemon, parent, afterwards=lambda: None):
    """The child has gone by the time that the daemon looks."""
    parent.ask("ready")
    session = daemon.attach(parent.pid)
    os.kill(daemon.pid, signal.SIGSTOP)
    parent.send("processes 1 exec /child")
    wait_until(lambda: "child" in children_of(parent.pid).values(), "the child")
    parent.ask("100")
    parent.finish()
    afterwards()
    os.kill(daemon.pid, signal.SIGCONT)
    return daemon.detach(session)


def test_a_short_process_in_a_chroot_is_found_through_its_parents_root(daemon, spawn, jail, scratch):
    """The parent's own file is open already, as with two containers of one image."""
    (scratch / "other").mkdir()
    os.link(jail / "parent", scratch / "other/parent")
    spawn("chroot", scratch / "other", "/parent").ask("ready")
    profile = profile_of_unseen_child(daemon, spawn("chroot", jail, "/parent"))
    assert the_stack_of(profile, "jailed")[0] == "_start"


@pytest.fixture
def mount_overlay(jail, scratch):
    assert in_own_pid_namespace(), "start this through tests/isolate"

    def mount(kind):
        run("sh", "-ec", OVERLAYS[kind], cwd=scratch)
        return scratch / "root"

    yield mount
    run("umount", "--lazy", scratch / "root", scratch / "lower", status=None)


@pytest.mark.parametrize("kind", OVERLAYS)
def test_a_short_process_on_an_overlay(daemon, spawn, mount_overlay, kind):
    profile = profile_of_unseen_child(daemon, spawn("chroot", mount_overlay(kind), "/parent"))
    assert the_stack_of(profile, "jailed")[0] == "_start"


def test_a_new_file_on_an_overlay_that_has_the_old_ones_number_and_mtime(daemon, spawn, build, mount_overlay):
    root, other = mount_overlay("plain"), build("plugin.c", "-DNAME=impostor", "-static")
    before = (root / "child").stat().st_ino
    parent = spawn("chroot", root, "/parent")
    profile = profile_of_unseen_child(daemon, parent, lambda: shutil.copy2(other, root / "child"))
    assert (root / "child").stat().st_ino == before
    assert samples_in(profile, "impostor") == 0 and summary(profile)["truncated_no_file"] > 50


def test_lost_mapping_records_are_shown_and_never_give_a_stale_name(daemon, start_workload, twins):
    steady, changing = start_workload(), start_workload()
    session = daemon.attach(steady.pid, changing.pid)
    os.kill(daemon.pid, signal.SIGSTOP)
    for cpu in os.sched_getaffinity(0):
        os.sched_setaffinity(steady.pid, {cpu})
        steady.ask("map-code 5000")
    changing.send(f"exec {twins[0]}")
    wait_until(lambda: Path(f"/proc/{changing.pid}/comm").read_text() == "plugin\n", "the exec")
    changing.ask("50")
    steady.ask("alpha 100")
    os.kill(daemon.pid, signal.SIGCONT)
    daemon.ctl("mark", "after")
    changing.ask("100")
    profile = daemon.detach(session)
    assert summary(profile)["lost_mappings"] > 0
    assert "records of mapped code" in " ".join(profctl("report", profile).stdout.split())
    assert the_stack_of(profile, "alpha")[0] == "_start"
    assert the_stack_of(profile, "first", "--phase", "after")[0] == "_start"
    leaves = {
        frames[-1] for frames, _ in folded(profile, "--comm", "plugin") if not frames[-1].endswith("_[k]")
    }
    assert "[unknown]" in leaves and leaves.isdisjoint({"alpha", "beta", "omega", "sixty", "thirty", "ten"})


def holders(daemon, path):
    """How many descriptors the daemon's processes have on a file."""
    count = 0
    for pid in [daemon.pid, *children_of(daemon.pid)]:
        with contextlib.suppress(FileNotFoundError):
            count += sum(os.readlink(fd).startswith(str(path)) for fd in Path(f"/proc/{pid}/fd").iterdir())
    return count


def test_a_deleted_file_is_released_once_nobody_runs_it(daemon, spawn, twins, scratch):
    path = shutil.copy(twins[0], scratch / "app")
    child = started(spawn, path)
    assert user_stacks(profile_of(daemon, child)) and holders(daemon, path)
    child.finish()
    path.unlink()
    wait_until(lambda: not holders(daemon, path), "the file to be closed")


@pytest.mark.parametrize("opened", [False, True], ids=["before it is opened", "after it is opened"])
def test_a_file_on_a_stalled_mount_holds_up_nothing_else(start_daemon, spawn, build, twins, scratch, opened):
    (scratch / "mount").mkdir()
    server = spawn(build("stalling_fs.c"), scratch / "mount", twins[0])
    assert server.read_line() == "mounted"
    try:
        stuck, healthy = started(spawn, scratch / "mount/app"), started(spawn, twins[1])
        daemon = start_daemon("--frequency", 0) if opened else None
        wait_until(lambda: not daemon or holders(daemon, scratch / "mount/app"), "the file to be opened")
        server.ask(stuck.pid)
        daemon = daemon or start_daemon("--frequency", 0)
        held_up, free = daemon.attach(stuck.pid), daemon.attach(healthy.pid)
        stuck.ask("100")
        healthy.ask("100")
        assert the_stack_of(daemon.detach(free), "second")[0] == "_start"
        stuck.finish()
        profile = daemon.detach(held_up)
        assert summary(profile)["samples"] in about(100)
        assert all(stack[:1] in [(), ("_start",), (TRUNCATED,)] for stack in user_stacks(profile))
        # The mount is still stalled while the daemon lets go, which it does after a minute of deadlines.
        wait_until(
            lambda: not opened or not holders(daemon, scratch / "mount/app"), "the file to be closed", 180
        )
        assert daemon.answers()
    finally:
        server.finish()
