"""Tab completion: what profctl offers, and that bash, zsh and fish each put it on the line."""

import os
import shlex
import shutil

import pytest
from harness import BUILD, ROOT, profctl, run, wait_until
from synthetic import Profile

SCRIPTS = ROOT / "cli/completion"


@pytest.fixture
def folder(scratch):
    profile = Profile().sample("main").mark("warm up").mark("warm up").mark("bad\nline")
    profile.sample("main").save(scratch / "app.profd")
    (scratch / "sources").mkdir()
    return scratch


def offers(line, **options):
    done = profctl("help", "--complete", "--", *line.split(" "), **options)
    return [row.split("\t")[0] for row in done.stdout.splitlines()]


@pytest.mark.parametrize(
    "line, expected",
    [
        ("rep", ["report"]),
        ("--socket report att", ["attach"]),
        ("help sym", ["symbolize"]),
        ("report --invert", ["--inverted"]),
        ("report -v summary,hot", ["summary,hot-path"]),
        ("report --view=hot", ["--view=hot-path"]),
        ("report -fxm", ["-fxml"]),
        ("export -f f", ["folded", "firefox"]),
        ("run -e cpu,wa", ["cpu,waits"]),
        ("diff --by l", ["line"]),
        ("top --sort p", ["pid"]),
        ("report --group-by cm", ["cmdline"]),
        ("report app.profd --phase ", ["start", "warm up"]),
        ("report --source-dir ", [":folders"]),
        ("report --no-such-flag ", [":files"]),
        ("attach -F ", []),
        ("attach ", [":pids"]),
        ("run -o ", [":files"]),
        ("run -F 99 make -", [":commands"]),
    ],
)
def test_offers(folder, line, expected):
    assert offers(line, cwd=folder) == expected


def test_sessions_are_offered_by_id_and_name(daemon, busy):
    session = daemon.attach(busy().pid, "--name", "web")
    assert offers(f"--socket {daemon.socket} rm ") == [session, "web"]


SHELLS = {
    "bash": ("bash --norc", f". /usr/share/bash-completion/bash_completion; . {SCRIPTS}/profctl.bash"),
    "zsh": ("zsh -f", "fpath=($PWD/functions $fpath); autoload compinit; compinit -u -D"),
    "fish": ("fish --no-config --private", f"source {SCRIPTS}/profctl.fish; source {SCRIPTS}/profd.fish"),
}
TYPED = {
    "profctl rep": "profctl report",
    "profctl report ap": "profctl report app.profd",
    "profctl report -v summary,hot": "profctl report -v summary,hot-path",
    "profctl report --view=hot": "profctl report --view=hot-path",
    "profctl report app.profd --phase wa": "profctl report app.profd --phase 'warm up'",
    "profctl report --source-dir=sou": "profctl report --source-dir=sources",
    "profctl run --name=a -- systemd-analy": "profctl run --name=a -- systemd-analyze",
    "profd --ring-s": "profd --ring-size",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_the_line(folder, shell):
    command, setup = SHELLS[shell]
    (folder / "functions").mkdir()
    shutil.copy(SCRIPTS / "profctl.zsh", folder / "functions/_profctl")
    environment = {**os.environ, "HOME": str(folder), "HISTFILE": "", "PATH": f"{BUILD}:/usr/bin:/bin"}

    def tmux(*args):
        return run("tmux", "-S", folder / "tmux", "-f", "/dev/null", *args, env=environment, cwd=folder)

    def enter(number, *keys):
        """Returns the words of the line, which it writes to a file in place of running them."""
        path = folder / f"words{number}"
        tmux("send-keys", *keys, "C-a", "printf '%s\\n' ", "C-e", f" > part; mv part {path}", "Enter")
        wait_until(path.exists, f"{shell} to take {keys}")
        return [word.rstrip("/") for word in path.read_text().splitlines()]

    tmux("new-session", "-d", "-x", 200, "sh", "-c", f"EDITOR=none VISUAL=none exec {command}")
    try:
        tmux("send-keys", f"{setup}; touch ready", "Enter")
        wait_until((folder / "ready").exists, f"{shell} to start")
        for number, (typed, expected) in enumerate(TYPED.items()):
            assert enter(number, typed, "Tab") == shlex.split(expected)
    finally:
        tmux("kill-server")
