"""An arm64 guest, which has no systemd, and programs for it."""

import contextlib

from qemu import FOLDER, KERNEL, Guest

PAGE_SIZES = {"arm64": "4", "arm64-16k": "16"}


def cross_build(build, source, *flags, name=None):
    return build(
        source, f"--sysroot={FOLDER}/arm64/root", *flags, compiler="aarch64-linux-gnu-gcc", name=name
    )


@contextlib.contextmanager
def start_guest(folder, files):
    """With profd running."""
    with Guest(KERNEL, "arm64", folder, [*(FOLDER / "arm64-build").glob("*prof*"), *files]) as guest:
        assert guest.text("uname -m") == "aarch64"
        assert guest.text("sed -n 's/^KernelPageSize: *//p' /proc/1/smaps").split()[0] == PAGE_SIZES[KERNEL]
        guest.run("ln -s /opt/profctl /usr/bin; /opt/profd --verbose > /tmp/log 2>&1 & echo $! > /tmp/pid")
        guest.wait_until("profctl status > /dev/null 2>&1 || ! kill -0 $(cat /tmp/pid)")
        assert guest.json("profctl status --json || { tail -n 40 /tmp/log; false; }")["warning"] == ""
        yield guest


def recorder(guest, folder):
    def record(command, flags=""):
        guest.run(f"profctl run -F 199 {flags} -o /tmp/run.profd -- {command} > /dev/null")
        return guest.fetch("/tmp/run.profd", folder)

    return record
