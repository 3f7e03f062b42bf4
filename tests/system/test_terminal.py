"""The live line and top, as a terminal shows them."""

import json
import re
import shlex

import pytest
from harness import PROFCTL, profctl, run, view, wait_until


class Terminal:
    """A shell in a tmux server of our own."""

    def __init__(self, folder, profd_socket):
        self.socket = folder / "tmux"
        environment = [
            "PS1=$ ",
            f"PROFD_SOCKET={profd_socket}",
            f"PATH={PROFCTL.parent}:/usr/bin:/bin",
            "LANG=C.UTF-8",
        ]
        self.tmux(
            "new-session",
            "-d",
            "-x",
            100,
            "-y",
            30,
            "-c",
            folder,
            "env",
            *environment,
            "HISTFILE=",
            "LINES=30",  # which top must not go by once the window changes
            "bash",
            "--norc",
        )

    def tmux(self, *args):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *args).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.press(line, "Enter")

    def text(self):
        return self.tmux("capture-pane", "-p")

    def scrolls_whole(self):
        return self.tmux("display", "-p", "#{scroll_region_upper} #{scroll_region_lower}") == "0 29\n"

    def shows(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self.text(), re.M), pattern)
        finally:
            print(self.text())


@pytest.fixture
def terminal(scratch, daemon):
    opened = Terminal(scratch, daemon.socket)
    yield opened
    opened.tmux("kill-server")


LIVE_LINE = r"^recording \d+:\d\d  [1-9][\d,]* samples  \d+ lost"


def test_ctrl_c_ends_a_waiting_attach_and_keeps_it(terminal, busy, scratch):
    target = busy()
    target.ask("spin")
    terminal.type(f"profctl attach {target.pid} --wait -o a.profd; echo status $?")
    terminal.shows(LIVE_LINE)
    terminal.press("C-c")
    terminal.shows("^status 0")
    assert "Ctrl-C" not in terminal.text()
    assert view(scratch / "a.profd", "functions")[0]["function"] == "busy_spin"


def test_keys_pause_resume_and_mark_a_waiting_attach(terminal, busy, scratch):
    target = busy()
    terminal.type(f"profctl attach {target.pid} --wait -o a.profd; echo status $?")
    terminal.shows(r"^recording .*\(p pause, r resume, m mark")
    terminal.press("p")
    terminal.shows("^paused ")
    terminal.press("r", "Up", "m", "quéé", "BSpace", "ry")
    terminal.shows("^recording .*Enter: quéry$")
    terminal.press("Enter", "m", "dropped", "Escape")
    terminal.shows(r"marked 'quéry'\nrecording .*\(p pause")
    terminal.press("C-z")
    terminal.shows("Stopped")
    terminal.type("clear; fg; stty -a | grep -o ' echo '")
    terminal.shows(r"\Aprofctl attach.*\nrecording .*\(p pause")
    terminal.press("m", "Enter", "q")
    terminal.shows(r"saved 'a.profd'\n echo")
    marks = json.loads(profctl("report", scratch / "a.profd", "-v", "marks", "--json").stdout)
    assert [row["text"] for row in marks["rows"]] == ["start", "quéry", "mark2"]
    assert [(row["action"], row["scope"]) for row in marks["pauses"]] == [
        ("pause", "session"),
        ("resume", "session"),
    ]


def test_the_live_line_of_run_keeps_clear_of_the_commands_output(terminal, build, scratch):
    script = f"echo spin > in; cat in - | {build('busy.c')}"
    terminal.type(f"profctl run --socket none -o a.profd sh -c {shlex.quote(script)}")
    terminal.shows(LIVE_LINE)
    terminal.type("calls 1")
    terminal.shows(r"^done\ncalls 1\ndone\n+recording ")
    terminal.press("C-c")
    terminal.shows(r"saved 'a.profd'\n+\$")
    assert "Ctrl-C" not in terminal.text()
    assert terminal.scrolls_whole()
    assert view(scratch / "a.profd", "functions")[0]["function"] == "busy_spin"


def test_ctrl_c_keeps_the_recording_of_a_command_that_ignores_it(terminal, scratch):
    terminal.type("""profctl run -o a.profd sh -c 'trap "" INT; read x; exit 5'; echo status $?""")
    terminal.shows("^recording ")
    terminal.press("C-c")
    wait_until((scratch / "a.profd").exists, "the file")
    terminal.type("")
    terminal.shows("^status 5")


def test_ctrl_z_gives_the_terminal_back_and_fg_goes_on(terminal):
    terminal.type("profctl run cat")
    terminal.shows("^recording ")
    terminal.press("C-z")
    terminal.shows("Stopped")
    assert terminal.scrolls_whole() and "Ctrl-C" not in terminal.text()
    terminal.type("fg")
    terminal.shows("^recording ")
    terminal.press("C-d")
    terminal.shows("kept as session s1")


def test_top_sorts_groups_and_shows_functions(terminal, daemon, busy):
    spinner, idle = busy("spinner"), busy()
    idle.ask("name a\x1b[2Jb")
    spinner.ask("spin")
    terminal.type("profctl top -d 200ms; echo status $?")
    terminal.shows(rf"PID +CPU .*\n *{spinner.pid} +[1-9]\d+\.\d+% .* spinner$")

    terminal.press("Enter")
    terminal.shows(rf"functions of spinner \(pid {spinner.pid}\)(.*\n)+.*FUNCTION\n.* busy_spin$")
    terminal.press("Escape")
    terminal.shows("Sorted by cpu")
    terminal.press("n")
    terminal.shows(r"NAME\n.* a\\x1b\[2Jb$")
    terminal.press("c", "g")
    terminal.shows(r"PROCESSES .*\n +1 .* spinner$")
    terminal.press("Enter")
    terminal.shows(r"FUNCTION\n.* busy_spin$")
    terminal.press("Enter", "t")
    terminal.shows(rf"TID .*\n *{spinner.pid} +{spinner.pid} ")

    spinner.finish()
    terminal.press("t", "p")
    terminal.shows(r" spinner \[exited\]")
    daemon.ctl("pause")
    terminal.shows(r"^all collection paused by root at \d\d:")
    for columns, rows in (8, 2), (60, 12):
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
    terminal.shows(r"\A(.*\n){11}Enter functions")
    daemon.stop()
    terminal.shows("cannot reach profd")
    terminal.press("q")
    terminal.shows("^status 0")


def test_top_has_no_rates_in_a_pause_and_tells_of_a_restart(terminal, daemon, busy):
    target = busy()
    target.ask("spin")
    rate = rf"^ *{target.pid} +[1-9][\d.]*% .* busy$"
    terminal.type("profctl top -d 0.2")
    terminal.shows(rate)
    daemon.ctl("pause")
    run("sh", "-c", "for i in $(seq 40); do /bin/true; done")  # enough to fill the screen
    terminal.shows(rf"^ *{target.pid} +busy .paused.$")
    daemon.stop()
    wait_until(lambda: "PID" not in terminal.text(), "the old rows to go")
    daemon.start()
    terminal.shows(r"^profd restarted at \d\d:.*ends all sessions and pauses")
    terminal.shows(rate)
