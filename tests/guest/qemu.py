"""A QEMU guest that runs shell scripts for the tests, through tests/guest/agent."""

import base64
import json
import os
import select
import shlex
import subprocess
import tarfile

from harness import BUILD, Child, run

FOLDER = BUILD / "guest"
KERNEL = os.environ.get("PROFD_GUEST", "6.1")  # for tests that run on several
PATIENCE = 600  # seconds, for an emulated CPU on a busy machine

MACHINES = {
    "amd64": (
        "qemu-system-x86_64 -serial file:{console} -serial stdio",
        "console=ttyS0 init=/lib/systemd/systemd tsc=reliable mitigations=off",
    ),
    "arm64": (
        "qemu-system-aarch64 -M virt -cpu neoverse-n1 -serial file:{console}"
        " -chardev stdio,id=agent -device pci-serial,chardev=agent",
        "console=ttyAMA0 init=/init mitigations=off",
    ),
}
# With a thread for each CPU, Linux 6.1 hangs while BPF programs are attached. With one thread for both, it is
# much faster to leave the second CPU offline until a test wants it.
COMMON = """-accel tcg,thread=single -smp {cpus} -m {mib} -nodefaults -nic none -display none -no-reboot
-drive file={root},format=raw,if=none,id=root,cache=unsafe -device nvme,serial=disk,drive=root"""


def package():
    (path,) = (BUILD / "deb").glob("profd_*.deb")
    return path


class Guest:
    """`files` appear in its /opt. `root` names a disk of make-root's. Nothing that it writes outlasts it."""

    def __init__(self, kernel, architecture, folder, files, root=None, cpus=2, mib=1024):
        self.kernel, self.console = kernel, folder / "console"
        with tarfile.open(folder / "files.tar", "w") as archive:
            for path in files:
                archive.add(path, path.name)
        machine, arguments = MACHINES[architecture]
        # On one disk, because the kernel numbers two in no fixed order.
        self.disk = folder / "disk"
        run("cp", "--sparse=always", FOLDER / (root or architecture) / "disk", self.disk)
        run("/usr/sbin/debugfs", "-w", "-R", "write files.tar files.tar", self.disk, cwd=folder)
        values = {"console": self.console, "root": self.disk, "cpus": cpus, "mib": mib}
        initrd = FOLDER / f"kernel-{kernel}.initrd"
        self.qemu = Child(
            *(word.format(**values) for word in f"{machine} {COMMON}".split()),
            *("-kernel", FOLDER / f"kernel-{kernel}"),
            *(("-initrd", initrd) if initrd.exists() else ()),
            *("-append", f"root=/dev/nvme0n1 rootwait rw panic=-1 quiet maxcpus=1 {arguments}"),
        )

    def __enter__(self):
        try:
            assert self.read_line() == "ready"
            self.run("mkdir -p /opt; tar -xf /files.tar -C /opt")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.qemu.kill()
        self.disk.unlink()

    def read_line(self):
        """QEMU exits quietly after a panic, so no answer is a failure."""
        line, pipe = b"", self.qemu.process.stdout
        while not line.endswith(b"\n"):
            more = select.select([pipe], [], [], PATIENCE)[0] and pipe.read(65536)
            assert more, f"the guest is silent:\n{self.console.read_text(errors='replace')[-3000:]}"
            line += more
        return line.decode().strip()

    def run(self, script, user=None, status=0):
        """As harness.run, for a script that stops at its first failure."""
        if user:
            login = f"setpriv --reuid={user} --regid={user} --init-groups --reset-env"
            script = f"cd /home/{user}; exec {login} sh -ec {shlex.quote(script)}"
        self.qemu.send(base64.b64encode(script.encode()).decode())
        code, *output = self.read_line().split(",")
        done = subprocess.CompletedProcess(script, int(code), *(base64.b64decode(o).decode() for o in output))
        assert status in (None, done.returncode), f"{script}\nexited {code}:\n{done.stdout}{done.stderr}"
        return done

    def text(self, script, user=None):
        return self.run(script, user).stdout.strip()

    def json(self, script, user=None):
        return json.loads(self.text(script, user))

    def wait_until(self, condition):
        self.run(f"timeout {PATIENCE // 2} sh -c {shlex.quote(f'until {condition}; do sleep 0.2; done')}")

    def fetch(self, path, folder):
        """Copies a file out, so that the usual helpers can read it at full speed."""
        copy = folder / os.path.basename(path)
        copy.write_bytes(base64.b64decode(self.text(f"base64 -w0 {path}")))
        return copy
