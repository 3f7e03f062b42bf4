"""profctl's commands for sessions, against a real daemon."""

import json
import os
import re
import signal
import stat
import subprocess

import pytest
from harness import NOBODY, PROFCTL, one_line_error, profctl, run, view, wait_until

COMMANDS = "run attach mark pause resume detach top status list save rm doctor report export help".split()


def sessions(daemon):
    return {row["id"]: row for row in daemon.json("list")["rows"]}


def getppid_calls(path):
    return sum(row["count"] for row in view(path, "syscalls") if row["syscall"] == "getppid")


def test_help_lists_every_command_and_each_opens_with_examples():
    overview = profctl("--help").stdout
    assert profctl("help").stdout == profctl(status=2).stdout == overview
    for command in COMMANDS:
        assert re.search(rf"^  {command} +[A-Z]", overview, re.M)
        text = profctl(command, "--help").stdout
        assert text == profctl("help", command).stdout
        assert text.splitlines()[2] == "Examples:" and f"profctl {command}" in text.split("Usage:")[0]
    assert re.fullmatch(r"profctl \d+\.\d+\.\d+\n", profctl("--version").stdout)


@pytest.mark.parametrize(
    "args, words",
    [
        (["atach", "1"], ["did you mean 'attach'"]),
        (["frobnicate"], ["profctl help"]),
        (["attach", "--durration", "1", "1"], ["did you mean '--duration'"]),
        (["attach"], ["PID", "--all"]),
        (["attach", "1", "--all"], ["one kind of target"]),
        (["attach", "1", "-F", "0"], ["'0'", "1 to 20000"]),
        (["attach", "1", "-d", "soon"], ["'soon'", "30s"]),
        (["attach", "1", "-d"], ["needs a value"]),
        (["attach", "99999999999"], ["99999999999"]),
        (["attach", "1", "-o", "flame.svg"], ["FILE.profd", "export"]),
        (["mark"], ["usage: profctl mark TEXT"]),
        (["status", "extra"], ["'extra'"]),
        (["save", "s1"], ["-o FILE"]),
        (["rm", "old.profd"], ["names a file"]),
        (["pause", "--pid", "1", "--pid", "2"], ["twice"]),
        (["top", "--sort", "colour"], ["colour", "syscalls"]),
        (["top", "--group-by", "colour"], ["colour", "comm"]),
        (["-H", "ftp://127.0.0.1", "status"], ["https://"]),
        (["-H", "https://127.0.0.1:1", "--socket", "/x", "status"], ["keep one"]),
    ],
)
def test_bad_usage_is_one_line_and_status_2(args, words):
    one_line_error(profctl(*args, status=2), *words)


@pytest.mark.parametrize(
    "command", ["status", "list", "top", "mark x", "pause", "detach", "attach 1", "rm s1", "report"]
)
def test_no_daemon_is_status_3(command):
    one_line_error(profctl(*command.split(), status=3), "/nonexistent/profd.sock", "systemctl start profd")


def test_a_stranger_to_the_socket_is_told_of_the_group(daemon, as_nobody):
    one_line_error(
        as_nobody("--socket", daemon.socket, "status", status=3), "Permission denied", "group profd"
    )


def test_a_session_from_attach_to_rm(daemon, busy, scratch):
    target = busy()
    attached = daemon.ctl("attach", target.pid, "--name", "first try", "-F", "499")
    assert attached.stdout == "s1\n" and "found 1 process\n" in attached.stderr
    target.ask("calls 300")
    daemon.ctl("mark", "second", "half")
    target.ask("calls 50")

    daemon.ctl("save", "first try", "-o", scratch / "early.profd")
    assert getppid_calls(scratch / "early.profd") == 350
    assert profctl("report", scratch / "early.profd").stderr == ""
    assert sessions(daemon)["s1"]["live"]
    one_line_error(daemon.ctl("rm", "s1", status=1), "detach")

    target.ask("calls 7")
    summary = daemon.ctl("detach", target.pid, "-o", "whole.profd", cwd=scratch).stdout
    assert "second half" in summary
    assert getppid_calls(scratch / "whole.profd") == 357

    row = sessions(daemon)["s1"]
    assert (row["name"], row["owner"], row["ending"], row["frequency_hz"]) == (
        "first try",
        "root",
        "detached",
        499,
    )
    assert row["size_bytes"] == (scratch / "whole.profd").stat().st_size
    header, line = daemon.ctl("list").stdout.splitlines()
    assert {"OWNER", "AGE", "SIZE"} <= set(header.split()) and re.match(r"s1 +first try +ended +root ", line)
    assert (
        daemon.ctl("report", "-v", "marks").stdout
        == profctl("report", scratch / "whole.profd", "-v", "marks").stdout
    )

    daemon.ctl("rm", "first try")
    assert sessions(daemon) == {}
    one_line_error(daemon.ctl("report", "s1", status=1), "s1")


def test_a_name_matches_every_process_and_what_is_missing_is_named(daemon, busy):
    busy("twin"), busy("twin")
    assert daemon.json("attach", "twin")["processes"] == 2
    one_line_error(daemon.ctl("attach", "4000000", status=1), "4000000")
    one_line_error(daemon.ctl("attach", "no-such-name", status=1), "no-such-name")
    one_line_error(daemon.ctl("attach", "twin", "-e", "cpu,heat", status=2), "heat", "cpu")


def test_detach_with_several_live_lists_them(daemon, busy):
    target = busy()
    first, second = daemon.attach(target.pid), daemon.attach(target.pid)
    one_line_error(daemon.ctl("detach", status=1), first, second)
    assert daemon.json("detach", first)["id"] == first
    assert daemon.json("detach")["session"]["id"] == second


def test_pauses_say_who_and_when(daemon, busy):
    target = busy()
    assert daemon.json("status")["paused"] is False
    daemon.ctl("pause", "--pid", target.pid, "--for", "1h")
    assert daemon.json("status")["paused"] is False
    daemon.ctl("pause")
    status = daemon.json("status")
    assert status["paused"] is True
    assert {(pause["scope"], pause["who"], bool(pause["until"])) for pause in status["pauses"]} == {
        ("all", "root", False),
        ("process", "root", True),
    }
    for done in daemon.ctl("status"), daemon.ctl("top"), daemon.ctl("attach", target.pid):
        assert re.search(r"all collection paused by root at [\d :-]+", done.stdout + done.stderr)
    assert f"still process {target.pid} paused" in daemon.ctl("resume").stderr
    assert daemon.json("resume", "--pid", target.pid)["pauses"] == []


def test_attach_waits_for_a_duration_an_exit_or_a_signal(daemon, busy, spawn, scratch):
    target = busy()
    assert daemon.json("attach", target.pid, "-d", "100ms")["session"]["ending"] == "duration"
    assert "--max-time" in daemon.ctl("attach", target.pid, "--wait", "--max-time", "100ms").stderr

    for ending, end in ("detached", lambda: waiter.process.terminate()), ("targets_exited", target.finish):
        path = scratch / f"{ending}.profd"
        waiter = spawn(
            PROFCTL,
            "--socket",
            daemon.socket,
            "attach",
            target.pid,
            "-o",
            path,
            "--json",
            stderr=subprocess.PIPE,
        )
        assert b"is recording" in waiter.process.stderr.readline()
        target.ask("calls 11")
        end()
        assert json.loads(waiter.read_line())["session"]["ending"] == ending
        assert waiter.finish() == 0 and getppid_calls(path) == 11


def test_a_waiter_whose_daemon_stops_is_told_how_to_get_the_session(daemon, busy, spawn):
    waiter = spawn(PROFCTL, "--socket", daemon.socket, "attach", busy().pid, "--wait", stderr=subprocess.PIPE)
    waiter.process.stderr.readline()
    waiter.process.send_signal(signal.SIGSTOP)
    daemon.stop()
    waiter.process.send_signal(signal.SIGCONT)
    assert waiter.finish() == 3 and b"profctl save s1" in waiter.process.stderr.read()


def test_a_bad_output_fails_before_anything_starts_or_ends(daemon, busy):
    target = busy()
    one_line_error(
        daemon.ctl("attach", target.pid, "-o", "/nonexistent/a.profd", status=1), "/nonexistent/a.profd"
    )
    assert sessions(daemon) == {}
    session = daemon.attach(target.pid)
    one_line_error(daemon.ctl("detach", "-o", "/tmp", status=1), "Is a directory")
    assert sessions(daemon)[session]["live"]
    assert f"profctl save {session} -o" in daemon.ctl("detach", "-o", "/dev/full", status=1).stderr


def test_output_replaces_files_whole_and_writes_streams_in_place(daemon, busy, scratch):
    expected = daemon.detach(daemon.attach(busy().pid)).read_bytes()
    folder = scratch / "out"
    folder.mkdir()
    (folder / "old").write_text("old")
    (folder / "old").chmod(0o640)
    (folder / "link").symlink_to("old")

    daemon.ctl("save", "s9", "-o", folder / "link", status=1)
    assert (folder / "old").read_text() == "old"
    daemon.ctl("save", "-o", folder / "link")
    assert (folder / "old").read_bytes() == expected and (folder / "link").is_symlink()
    assert stat.S_IMODE((folder / "old").stat().st_mode) == 0o640
    assert sorted(os.listdir(folder)) == ["link", "old"]

    for name in "-", "/dev/stdout", "/dev/fd/1":
        assert daemon.ctl("save", "-o", name, text=False).stdout == expected
    assert daemon.ctl("detach", "-o", "-", text=False).stdout == expected
    daemon.ctl("save", "-o", "/dev/null")
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode)
    assert "busy" in profctl("report", "-", input=expected, text=False).stdout.decode()


def test_save_makes_a_cut_file_whole(daemon, busy, scratch):
    target = busy()
    session = daemon.attach(target.pid)
    target.ask("calls 5")
    daemon.ctl("save", "-o", "/dev/null")
    (scratch / "cut.profd").write_bytes(daemon.detach(session).read_bytes()[:-3])
    assert "cut short" in profctl("save", scratch / "cut.profd", "-o", scratch / "whole.profd").stderr
    assert getppid_calls(scratch / "whole.profd") == 5


def test_under_sudo_a_file_goes_to_the_user_only_in_their_own_folder(daemon, busy, scratch):
    daemon.detach(daemon.attach(busy().pid))
    (scratch / "home").mkdir()
    os.chown(scratch / "home", NOBODY, NOBODY)
    for path, owner in (scratch / "home" / "a.profd", NOBODY), (scratch / "a.profd", 0):
        daemon.ctl("save", "-o", path, env={"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)})
        assert path.stat().st_uid == owner


def test_a_full_stdout_is_a_failure(daemon):
    with open("/dev/full", "w") as full:
        done = daemon.ctl("status", status=1, capture_output=False, stdout=full, stderr=subprocess.PIPE)
    one_line_error(done, "stdout")


def test_top_once_sums_threads_groups_and_keeps_what_exited(daemon, busy):
    first, second = busy("twin"), busy("twin")
    first.ask("thread 30000")
    first.ask("calls 10000")
    second.ask("calls 5000")
    second.finish()

    def rows(*args):
        return [row for row in daemon.json("top", *args)["rows"] if row["comm"] == "twin"]

    wait_until(lambda: any(row["exited"] for row in rows()), "the exit to show")
    found = [(row["pid"], row["syscalls"] // 1000, row["exited"]) for row in rows("--sort", "syscalls")]
    assert found == [(first.pid, 40, False), (second.pid, 5, True)]
    assert {"cpu_ns", "samples", "minor_faults", "major_faults"} <= set(rows()[0])
    threads = {row["tid"]: row["syscalls"] // 1000 for row in rows("--threads") if row["pid"] == first.pid}
    assert threads == {first.pid: 10, 0: 30}
    assert [(row["processes"], row["syscalls"] // 1000) for row in rows("--group-by", "comm")] == [(2, 45)]
    assert [row["syscalls"] for row in rows("-d", "10ms")] == [0, 0]
    assert re.search(r" twin +\[exited\]", daemon.ctl("top").stdout)


def test_hostile_names_stay_text(daemon, busy):
    target = busy()
    target.process.stdin.write(b'name \x1b[2J\xff"\xc2\x9b\n')
    target.read_line()
    daemon.attach(target.pid)
    for command in "top", "list":
        assert "\\x1b[2J" in daemon.ctl(command).stdout and "\x1b" not in daemon.ctl(command).stdout
    assert '\x1b[2J\ufffd"\x9b' in [row["comm"] for row in daemon.json("top")["rows"]]


def verdicts(done):
    return {row["check"]: row for row in json.loads(done.stdout)["rows"]}


def test_doctor_says_what_works_and_how_to_mend_the_rest(daemon, as_nobody):
    found = verdicts(daemon.ctl("doctor", "--json"))
    assert [found[check]["verdict"] for check in ("kernel", "BTF", "daemon", "privilege", "programs")] == [
        "ok"
    ] * 5

    found = verdicts(profctl("doctor", "--json"))
    assert (found["daemon"]["verdict"], found["private daemon"]["verdict"]) == ("warning", "ok")

    found = verdicts(as_nobody("doctor", "--json", status=1))
    assert found["privilege"]["verdict"] == "failed" and "sudo" in found["privilege"]["cure"]

    hide_btf = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    done = run("unshare", "--mount", "sh", "-c", hide_btf, "sh", PROFCTL, "doctor", status=1)
    assert re.search(r"failed +BTF .*\n +-> .*CONFIG_DEBUG_INFO_BTF", done.stdout)
