"""make install, make uninstall, and the systemd unit."""

import json
import re

import pytest
from harness import BUILD, ROOT, run, view


@pytest.fixture
def root(scratch):
    make("install", scratch / "root")
    return scratch / "root"


def make(target, destination):
    run(
        "make",
        "-C",
        ROOT,
        target,
        f"BUILD={BUILD.relative_to(ROOT)}",
        f"DESTDIR={destination}",
        "PREFIX=/usr",
        umask=0o077,
    )


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_installed_programs_find_each_other_and_uninstall_removes_all(root, scratch):
    assert {name for name in files_in(root) if "/doc/" not in name} == {
        "etc/profd/profd.conf",
        "usr/bin/profctl",
        "usr/sbin/profd",
        "usr/libexec/profd/profd-server",
        "usr/libexec/profd/profd-worker",
        "usr/lib/systemd/system/profd.service",
        "usr/lib/sysusers.d/profd.conf",
    }
    assert all(path.stat().st_mode & 0o444 == 0o444 for path in root.rglob("*"))
    run(root / "usr/bin/profctl", "run", "-o", scratch / "a.profd", "true")
    assert [row["comm"] for row in view(scratch / "a.profd", "processes")] == ["true"]
    make("uninstall", root)
    assert files_in(root) == set()


def test_an_edited_configuration_outlives_install_and_uninstall(root):
    (root / "etc/profd/profd.conf").write_text("frequency = 19\n")
    make("install", root)
    make("uninstall", root)
    assert files_in(root) == {"etc/profd/profd.conf"}
    assert (root / "etc/profd/profd.conf").read_text() == "frequency = 19\n"


def test_every_key_in_the_sample_configuration_is_a_flag(root):
    keys = re.findall(r"^#([a-z-]+) =", (root / "etc/profd/profd.conf").read_text(), re.M)
    flags = re.findall(r"--([a-z-]+)", run(root / "usr/sbin/profd", "--help").stdout)
    assert len(keys) >= 10 and set(keys) <= set(flags)


def test_the_unit_is_valid_and_sandboxed(root, scratch):
    text = (root / "usr/lib/systemd/system/profd.service").read_text()
    assert "\nType=notify\nExecStart=/usr/sbin/profd\n" in text
    unit = scratch / "profd.service"
    unit.write_text(text.replace("ExecStart=", f"ExecStart={root}"))
    assert "profd" not in run("systemd-analyze", "verify", unit).stderr
    assert json.loads(
        run("systemd-analyze", "security", "--offline=true", "--threshold=45", "--json=short", unit).stdout
    )


def test_the_helpers_user_is_outside_the_group(root):
    run("systemd-sysusers", f"--root={root}")
    groups = {line.split(":")[0]: line.split(":") for line in (root / "etc/group").read_text().splitlines()}
    (helper,) = (line.split(":") for line in (root / "etc/passwd").read_text().splitlines())
    assert helper[0] == "profd-helper" and helper[3] != groups["profd"][2] and groups["profd"][3] == ""
