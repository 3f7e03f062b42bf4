import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from browser import Browser, Firefox
from fleet import free_port, private_file
from harness import NOBODY, PROFCTL, PROGRAMS, Child, Daemon, in_own_pid_namespace, profctl, run, wait_until

pytest.register_assert_rewrite("methods", "scripting")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    """No test reaches a daemon, a proxy or a symbol server that it did not start, or the user's state."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for name in list(os.environ):
        if name.startswith(("PROFD_HOST", "PROFD_TOKEN", "DEBUGINFOD_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PROFD_SOCKET", "/nonexistent/profd.sock")


@pytest.fixture
def scratch():
    """A folder with a path short enough for a socket, which other users may enter."""
    folder = Path(tempfile.mkdtemp(prefix="profd-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def start_daemon(scratch):
    daemons = []

    def start(*flags):
        folder = scratch / f"daemon{len(daemons)}"
        folder.mkdir()
        daemons.append(Daemon(folder, *flags))
        return daemons[-1]

    yield start
    for started in daemons:
        started.stop()


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def listening(request, start_daemon, scratch):
    """
    A daemon that also listens at `origin`, without TLS. Its read-only token is "only-looks". Naming a
    browser's code is slow, so it samples by itself only if a test gives this fixture a frequency.
    """
    port, token = free_port(), private_file(scratch / "token", b"controls")
    tokens = ["--token-file", token, "--read-token-file", private_file(scratch / "read-token", b"only-looks")]
    frequency = getattr(request, "param", 0)
    started = start_daemon("--listen", f"127.0.0.1:{port}", "--frequency", frequency, *tokens)
    started.origin, started.token_file = f"http://127.0.0.1:{port}", token
    return started


@pytest.fixture
def spawn():
    children = []

    def start(*command, **options):
        children.append(Child(*command, **options))
        return children[-1]

    yield start
    for child in children:
        child.kill()


@pytest.fixture(scope="session")
def build():
    """build("split.c", *flags) compiles a file of tests/programs, once for each set of arguments."""
    folder = Path(tempfile.mkdtemp(prefix="profd-programs-"))
    folder.chmod(0o755)
    built = {}

    def compile_once(source, *flags, compiler="gcc", name=None):
        key = (source, flags, compiler, name)
        if key not in built:
            output = folder / str(len(built)) / (name or Path(source).stem)
            output.parent.mkdir(exist_ok=True)
            common = ["-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE", "-pthread"]
            run(compiler, *common, "-o", output, PROGRAMS / source, *flags)
            built[key] = output
        return built[key]

    yield compile_once
    shutil.rmtree(folder)


@pytest.fixture
def busy(build, spawn):
    """busy() starts tests/programs/busy.c, and returns once it runs."""

    def start(name="busy"):
        child = spawn(build("busy.c", name=name))
        child.ask("calls 0")
        return child

    return start


@pytest.fixture
def as_nobody(scratch):
    """as_nobody(*args) runs profctl without privilege, from a copy that anyone can reach."""
    copy = shutil.copy(PROFCTL, scratch / "profctl")
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/"}
    return lambda *args, **options: run(copy, *args, **{**user, **options})


@pytest.fixture(scope="session")
def workload(build):
    return build("workload.c")


@pytest.fixture
def start_workload(spawn, workload):
    """Starts tests/programs/workload.c, and returns once it is waiting for a command."""

    def start(program=workload, *wrapper):
        child = spawn(*wrapper, program)
        child.ask("ready")
        return child

    return start


@pytest.fixture
def record(scratch):
    """record(*command, flags=[...]) profiles a command with a private daemon, and returns the file."""
    numbers = itertools.count()

    def run_recorded(*command, flags=(), **options):
        assert in_own_pid_namespace(), "start this through tests/isolate"
        path = scratch / f"recording{next(numbers)}.profd"
        run_recorded.output = profctl("run", "-o", path, *flags, "--", *command, **options).stdout
        return path

    return run_recorded


@pytest.fixture
def make_cgroup():
    """Makes cgroups below one of the test's own. List it before `spawn`, so that they end up empty."""
    mount = run("findmnt", "-n", "-o", "TARGET", "-t", "cgroup2").stdout.split("\n")[0]
    own = Path("/proc/self/cgroup").read_text().split("0::/")[1].strip()
    top = Path(tempfile.mkdtemp(prefix="profd-test-", dir=Path(mount) / own))

    def make(path):
        (top / path).mkdir(parents=True)
        return top / path

    yield make
    wait_until(lambda: "populated 0" in (top / "cgroup.events").read_text(), "the cgroups to empty")
    for folder, _, _ in os.walk(top, topdown=False):
        os.rmdir(folder)


@pytest.fixture(scope="session")
def shared_browser():
    started = Browser()
    yield started
    started.quit()


@pytest.fixture
def browser(shared_browser):
    """One Chromium for all tests. A script's error, or a breach of the page's policy, fails the test."""
    yield shared_browser
    assert shared_browser.leave() == []


@pytest.fixture(scope="session")
def shared_firefox():
    started = Firefox()
    yield started
    started.quit()


@pytest.fixture(
    params=["shared_browser", pytest.param("shared_firefox", marks=pytest.mark.thorough)],
    ids=["Chromium", "Firefox"],
)
def each_browser(request):
    """As `browser`, once in Chromium and once in Firefox."""
    started = request.getfixturevalue(request.param)
    yield started
    assert started.leave() == []
