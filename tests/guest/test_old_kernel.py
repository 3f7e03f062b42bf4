"""On a kernel that is too old, every way in names the cause and the floor."""

import pytest
from harness import one_line_error
from qemu import Guest, package

WORDS = ("Linux 5.10.", "is older than 6.1", "lacks BPF task storage")


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Guest("5.10", "amd64", tmp_path_factory.mktemp("guest"), [package()]) as guest:
        guest.run("dpkg -i /opt/profd_*.deb; useradd -m alice")
        yield guest


@pytest.mark.parametrize("command", ["profd", "profctl run -o /tmp/run.profd -- touch /tmp/ran"])
def test_it_is_refused_in_one_line(guest, command):
    one_line_error(guest.run(command, status=None), *WORDS, "boot Linux 6.1 or later")
    guest.run("[ ! -e /tmp/ran ] && [ ! -e /tmp/run.profd ]")


@pytest.mark.parametrize("user", [None, "alice"])
def test_doctor_says_so_first(guest, user):
    done = guest.run("profctl doctor", user, status=1)
    finding, cure, *_ = done.stdout.splitlines()
    assert finding.startswith("failed") and all(word in finding for word in WORDS)
    assert "boot Linux 6.1 or later" in cure and done.stderr == ""
