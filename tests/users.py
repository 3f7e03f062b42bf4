"""Members of profd-users, who exist only in the mount namespace that tests/isolate gives a test file."""

import contextlib
import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

from file_reader import chunks
from fleet import connect_locally, send
from harness import BUILD, Child, in_own_pid_namespace, run

GROUP = 40000


@contextlib.contextmanager
def group_of_users(folder):
    """While it lasts, the group exists, and `folder` holds a profctl that its members can run."""
    assert in_own_pid_namespace(), "start this through tests/isolate"
    others = [line for line in Path("/etc/group").read_text().splitlines() if "profd-users:" not in line]
    (folder / "group").write_text("\n".join([*others, f"profd-users:x:{GROUP}:\n"]))
    shutil.copy(BUILD / "profctl", folder)
    # The daemon's probe is on its own file, so a copy would not do.
    sampler = shutil.copy(BUILD / "libprofd-alloc.so", folder)
    run("mount", "--bind", BUILD / "libprofd-alloc.so", sampler)
    run("mount", "--bind", folder / "group", "/etc/group")
    try:
        yield
    finally:
        run("umount", "--lazy", "/etc/group", sampler)


class User:
    def __init__(self, uid, daemon, tools):
        self.uid, self.daemon, self.profctl = uid, daemon, tools / "profctl"
        self.home = daemon.folder / str(uid)
        self.home.mkdir()
        os.chown(self.home, uid, uid)
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "PROFD_SOCKET": str(daemon.socket)}
        self.identity = {"user": uid, "group": uid, "extra_groups": [GROUP]}
        self.identity |= {"cwd": self.home, "env": environment}
        self.children = []

    def ctl(self, *args, **options):
        return run(self.profctl, *args, **self.identity, **options)

    def json(self, command, *args):
        return json.loads(self.ctl(command, "--json", *args).stdout)

    def attach(self, *args):
        return self.json("attach", *args)["id"]

    def detach(self, session):
        self.ctl("detach", session, "-o", f"{session}.profd")
        return self.home / f"{session}.profd"

    def start(self, *command):
        self.children.append(Child(*command, **self.identity))
        return self.children[-1]

    def send(self, method, path, body=None):
        return send(self.connect(), method, path, body)

    def connect(self):
        """The kernel notes who connects, so only that needs their ids."""
        groups = os.getgroups()
        os.setgroups([GROUP])
        os.setegid(self.uid)
        os.seteuid(self.uid)
        try:
            return connect_locally(SimpleNamespace(socket=self.daemon.folder / "user.sock"))
        finally:
            os.seteuid(0)
            os.setegid(0)
            os.setgroups(groups)

    def leave(self):
        for child in self.children:
            child.kill()


def plain_bytes(data):
    """A reply, with a recording's chunks decompressed."""
    return b"".join(payload for _, payload in chunks(data)) if data.startswith(b"\x89PROFD") else data
