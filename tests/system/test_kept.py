"""Sessions that were recorded with no daemon, and are kept in the user's state folder."""

import json
import os
import re
from pathlib import Path

import pytest
from browser import Opened
from harness import NOBODY, one_line_error, profctl, view


@pytest.fixture
def keep(build):
    """keep(count, *flags) records a program that makes so many calls of getppid."""
    return lambda count, *flags, **options: profctl(
        "run", *flags, build("busy.c"), input=f"calls {count}\n", **options
    )


def calls(*source):
    rows = json.loads(profctl("report", *source, "-v", "syscalls", "--json").stdout)["rows"]
    return {row["syscall"]: row["count"] for row in rows}["getppid"]


def listed(key="id"):
    return [row[key] for row in json.loads(profctl("list", "--json").stdout)["rows"]]


def test_report_list_diff_save_and_rm_find_them(keep, scratch):
    one_line_error(profctl("report", status=3), "systemctl start profd")
    keep(1_000_000, "--name", "first run")
    # With too few samples, or after long waits for a CPU, the advice would be to run it again.
    shown = keep(2_000_000, "-F", 3999, preexec_fn=lambda: os.nice(-20)).stderr
    assert re.search(r"^Next: profctl report s2 ", shown, re.M), shown
    assert (calls(), calls("s1"), calls("first run"), calls("s2")) == (2e6, 1e6, 1e6, 2e6)
    assert listed() == ["s1", "s2"] and listed("name") == ["first run", ""]
    assert listed("ending") == ["targets_exited"] * 2 and listed("age_ns")[0] > listed("age_ns")[1] > 0
    assert "getppid" in profctl("diff", "s1", "s2", status=None).stdout
    profctl("save", "s1", "-o", scratch / "copy.profd")
    assert calls(scratch / "copy.profd") == 1e6

    profctl("rm", "s2")
    assert listed() == ["s1"] and calls() == 1e6
    one_line_error(profctl("report", "s2", status=3), "no such session is kept")
    keep(3, "-o", scratch / "elsewhere.profd")
    keep(4)
    assert listed() == ["s1", "s3"]
    profctl("rm", "s1", "s3")
    assert listed() == [] and os.listdir(Path(os.environ["XDG_STATE_HOME"], "profd")) == ["last-id"]


def test_open_shows_the_latest_and_offers_the_others(keep, browser):
    keep(1_000_000)
    keep(2_000_000, "--name", "second")
    with Opened() as opened:
        browser.visit(opened.url)
        assert browser.script("return document.title").startswith("second: busy")
        assert [text.split(":")[0] for text in browser.texts("select[aria-label=Source] option")] == [
            "second",
            "s1",
        ]
    with Opened("s1") as opened:
        reply = opened.ask_server("GET", "/v1/sessions/s1/views/syscalls", opened.sign_in())
        assert json.loads(reply.data)["rows"][0]["count"] == 1e6


def test_open_saves_a_part_of_a_kept_session(keep, scratch):
    keep(1_000_000)
    with Opened("s1") as opened:
        reply = opened.ask_server("GET", "/v1/sessions/s1/file?from=1ms&to=3ms", opened.sign_in())
    (scratch / "part.profd").write_bytes(reply.data)
    assert json.loads(profctl("report", scratch / "part.profd", "--json").stdout)["duration_ns"] == 2e6


def test_an_attach_is_kept_too_and_a_daemon_has_its_own_ids(keep, spawn, start_daemon):
    profctl("attach", spawn("cat").pid, "-d", "50ms")
    assert listed("ending") == ["duration"]
    daemon = start_daemon()
    assert daemon.json("list")["rows"] == [] and os.environ["XDG_STATE_HOME"] in daemon.ctl("list").stderr
    one_line_error(daemon.ctl("report", "s1", status=1), "no session 's1'")


def test_under_sudo_they_go_to_the_callers_home_and_belong_to_them(keep, scratch, as_nobody, monkeypatch):
    home = scratch / "home"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.setenv("HOME", str(home))
    keep(5, "--user", "nobody", cwd="/", env={**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)})
    assert (home / ".local/state/profd/s1.profd").exists()
    assert {path.stat().st_uid for path in home.rglob("*")} == {NOBODY}
    assert "getppid" in as_nobody("report", "-v", "syscalls").stdout


def test_a_folder_that_cannot_be_written_loses_nothing(keep, scratch, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", "/dev/null")
    monkeypatch.setenv("TMPDIR", str(scratch))
    assert "cannot write in '/dev/null/profd'" in keep(6).stderr
    [rescued] = scratch.glob("rescued-*.profd")
    assert [row["comm"] for row in view(rescued, "processes")] == ["busy"]
