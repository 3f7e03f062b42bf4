"""
The package as Debian 13 builds it, under that release's libraries and systemd. Together, the service's tests
that are repeated here load every BPF object. Both compilers' packages have the same ones, from one clang.
"""

import re

import pytest
import test_service
from harness import run, wait_until
from qemu import FOLDER, KERNEL
from test_service import guest, service  # noqa: F401 (fixtures)

COMPILER = "gcc" if KERNEL == "6.12" else "clang"
TRACING = "/run/tracing"
EXPECTED = {
    # The unit's filter allows these two whatever their arguments, so the refusal is the kernel's own.
    ("profd", "bpf"),
    ("profd", "setsockopt"),
    # libdw asks which folder a file is in, to search it. The worker is given its files instead.
    ("profd-worker", "readlink"),
}


@pytest.fixture(scope="module")
def system():
    (package,) = (FOLDER / "debian13-packages" / COMPILER).glob("profd_*.deb")
    return package, "debian13"


@pytest.fixture(scope="module", autouse=True)
def trace_refusals(guest):  # noqa: F811
    """Both the worker's filter and the unit's answer with EPERM, which a library may pass over in silence."""
    assert guest.text(". /etc/os-release; echo $VERSION_ID") == "13"
    guest.run(
        f"""mkdir {TRACING}; mount -t tracefs none {TRACING}; cd {TRACING}/events/raw_syscalls/sys_exit
        echo 'ret == -1 && comm ~ "profd*"' > filter; echo 1 > enable"""
    )


def repeat(*names):
    for name in names:
        globals()[name] = getattr(test_service, name)
        globals()[name].__test__ = True


repeat(
    "test_the_service_is_off_until_it_is_enabled",
    "test_helpers_have_their_own_user_and_no_capabilities",
    "test_a_member_attaches_marks_pauses_and_reports",
    "test_debian_s_own_program_has_whole_stacks_and_kernel_names",
    "test_a_5_ms_program_in_a_closed_home_folder_is_named",
    "test_each_method_works_under_the_sandbox",
    "test_history_is_kept_and_read_by_time",
    "test_history_has_the_waits_of_python",
    "test_remote_control_over_tls",
)


def test_a_push_resolves_a_name_and_speaks_tls(service):  # noqa: F811
    """The server is profd's own listener, so what comes back is its refusal."""
    service.run(
        """cd /etc/profd; printf '%s\\n' push=https://localhost:7447 push-interval=1s >> profd.conf
        echo push-ca-file=$PWD/cert.pem >> profd.conf; systemctl reload profd"""
    )
    assert "401" in wait_until(lambda: service.json("profctl status --json")["push"]["problem"], "a push")


def test_no_filter_refused_a_call(service):  # noqa: F811
    macros = run("gcc", "-E", "-dM", "-include", "asm/unistd.h", "-xc", "/dev/null").stdout
    names = {number: name for name, number in re.findall(r"__NR_(\w+) (\d+)", macros)}
    # This shows that the trace works.
    service.run(
        "cp /usr/sbin/chroot /tmp/profd-canary; setpriv --reuid=bob /tmp/profd-canary / true", status=125
    )
    events = re.findall(r"(profd\S*)-\d+ .* NR (\d+) = -1", service.text(f"cat {TRACING}/trace"))
    refused = {(program, names.get(number, number)) for program, number in events}
    assert refused - EXPECTED == {("profd-canary", "chroot")}
