import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import NOBODY, PROFCTL, PROGRAMS, Child, Daemon, run


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """No test reaches a daemon, a proxy or a symbol server that it did not start."""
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
