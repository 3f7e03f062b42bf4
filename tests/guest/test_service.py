"""The package under a real systemd, as the README has it. Each kernel's guest takes the tests in order."""

import pytest
from harness import ROOT, folded, one_line_error, run, summary, wait_until
from methods import PROGRAMS, each_method, has_counted
from profiles import by_key, samples_in, the_stack_of, whole_share
from qemu import KERNEL, Guest, package

RATE = "-F 199"  # an emulated CPU would spend too much of its time on more
REMOTE = "profctl -H https://localhost:7447 --token-file token --ca-file /etc/profd/cert.pem"


def once(test):
    """For what does not depend on the kernel."""
    test.__test__ = KERNEL == "6.1"
    return test


@pytest.fixture(scope="module")
def system():
    """A package, and the disk to install it on."""
    return package(), "amd64"


@pytest.fixture(scope="module")
def guest(tmp_path_factory, build, system):
    deb, root = system
    folder = tmp_path_factory.mktemp("guest")
    run(
        *"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split(),
        *"-addext subjectAltName=DNS:localhost -keyout key.pem -out cert.pem".split(),
        cwd=folder,
    )
    # A stripped program with its debug file beside it, which the daemon opens with its user's rights.
    run("objcopy", "--only-keep-debug", build("workload.c", "-g"), folder / "split.debug")
    run("objcopy", "-S", "--add-gnu-debuglink=split.debug", build("workload.c", "-g"), "split", cwd=folder)
    files = [deb, *map(build, [*PROGRAMS, "strain.c"]), ROOT / "docs/demo.sql", *folder.iterdir()]
    with Guest(KERNEL, "amd64", folder, files, root=root) as guest:
        assert KERNEL == "newest" or guest.text("uname -r").startswith(f"{KERNEL}.")
        guest.run("echo 127.0.0.1 localhost > /etc/hosts; dpkg -i /opt/profd_*.deb")
        guest.run("useradd -m -G profd alice; useradd -m bob; useradd -m -G profd-users carol")
        guest.run("chmod 700 /home/*")
        yield guest


@pytest.fixture
def service(guest):
    """The guest, with profd running."""
    guest.run("[ -S /run/profd/profd.sock ] || { systemctl reset-failed; systemctl start profd; }")
    return guest


def unit(guest, name):
    return guest.text(f"systemctl show -P {name} profd")


def start_workload(guest):
    """Returns its pid. `ask` drives it."""
    return guest.text(
        """rm -f in out; mkfifo in out
        /opt/workload 0<>in 1<>out 2>&1 &
        echo ready > in; read answer < out; echo $!""",
        "alice",
    )


def ask(command):
    return f"echo '{command}' > in; read answer < out"


def record(guest, scratch, command, flags=""):
    guest.run(f"profctl run {RATE} {flags} -o run.profd -- {command} > /dev/null", "alice")
    return guest.fetch("/home/alice/run.profd", scratch)


def sessions(guest):
    return {row["id"]: row for row in guest.json("profctl list --json")["rows"]}


def test_the_service_is_off_until_it_is_enabled(guest):
    assert (unit(guest, "UnitFileState"), unit(guest, "ActiveState")) == ("disabled", "inactive")
    guest.run(
        "systemctl enable --now profd || { journalctl -u profd;"
        " timeout 60 profd --verbose 2>&1 | tail -n 40; false; }"
    )
    assert guest.json("profctl status --json", "alice")["warning"] == ""
    guest.run("profctl doctor", "alice")


@once
def test_anyone_outside_the_group_is_refused(service):
    one_line_error(service.run("profctl pause", "bob", status=None), "usermod", "profd")
    assert not service.json("profctl status --json")["paused"]
    service.run("ls /var/lib/profd", "alice", status=2)


def test_an_ordinary_user_profiles_only_their_own_processes(service, scratch):
    pid = start_workload(service)
    one_line_error(service.run(f"profctl attach {pid}", "carol", status=1), "may trace")
    service.run(f"kill {pid}")
    command = "/opt/workload 'alpha 200' 'dumpable 0' 'omega 200'"
    service.run(f"profctl run {RATE} -o run.profd -- {command} > /dev/null", "carol")
    profile = service.fetch("/home/carol/run.profd", scratch)
    assert the_stack_of(profile, "alpha")[0] == "_start" and samples_in(profile, "omega") == 0


def test_helpers_have_their_own_user_and_no_capabilities(service, scratch):
    record(service, scratch, "/opt/workload 'alpha 50'")
    helper = service.text("id -u profd-helper")

    def helpers():
        states = service.text(
            "for pid in $(cat /sys/fs/cgroup/system.slice/profd.service/cgroup.procs); do"
            " sed -nE 's/^(Name|Uid|CapPrm):\\s(\\S+).*/\\2/p' /proc/$pid/status | paste -s -d ' '; done"
        )
        return {line for line in states.splitlines() if line.startswith("profd-")}

    # One that has only just been started has yet to give them up.
    expected = {f"profd-{name} {helper} {'0' * 16}" for name in ("server", "worker")}
    wait_until(lambda: helpers() == expected, "every helper to be without privilege")


def test_a_member_attaches_marks_pauses_and_reports(service, scratch):
    pid = start_workload(service)
    service.run(
        f"""profctl attach {pid} {RATE}; {ask("alpha 300")}
        profctl mark second; {ask("beta 300")}; {ask("getppid 2000")}
        profctl pause; {ask("omega 300")}; {ask("getppid 500")}; profctl resume
        profctl detach -o phases.profd; kill {pid}""",
        "alice",
    )
    assert "beta" in service.text("profctl report phases.profd -v call-tree --phase second", "alice")
    profile = service.fetch("/home/alice/phases.profd", scratch)
    assert the_stack_of(profile, "alpha", "--phase", "start")[0] == "_start"
    assert the_stack_of(profile, "beta", "--phase", "second")[0] == "_start"
    assert samples_in(profile, "omega") == 0 and has_counted(profile, "getppid", 2000)
    assert by_key(profile, "marks", "text")["second"]["who"] == "alice"


@pytest.mark.thorough
def test_debian_s_own_program_has_whole_stacks_and_kernel_names(service, scratch):
    profile = record(service, scratch, "sh -c 'sed s/1000000/30000/ /opt/demo.sql | sqlite3 :memory:'")
    assert (
        whole_share(profile, "--comm", "sqlite3", in_guest=True) >= 0.99
        and samples_in(profile, "sqlite3VdbeExec") > 50
    )
    assert "do_syscall_64" in by_key(profile, "functions", "function", "--module", "kernel")


@pytest.mark.thorough
def test_a_signal_handler_on_its_own_stack_is_walked_through(service, scratch):
    stack = the_stack_of(record(service, scratch, "/opt/stacks on_altstack 300 0"), "leaf")
    assert stack[0] == "_start" and {"interrupted", "inner_handler"} <= set(stack)


@pytest.mark.thorough
def test_a_5_ms_program_in_a_closed_home_folder_is_named(service, scratch):
    service.run("cp /opt/split /opt/split.debug .; chmod 700 split*", "alice")
    profile = record(service, scratch, "sh -c 'for i in $(seq 40); do ./split \"alpha 5\"; done'")
    assert the_stack_of(profile, "alpha", "--comm", "split", at_least=10)[0] == "_start"
    assert by_key(profile, "symbols", "module")["split"]["symbols"] == "lines"


@each_method
def test_each_method_works_under_the_sandbox(service, scratch, method):
    method(lambda command, flags: record(service, scratch, command, flags))


def test_history_is_kept_and_read_by_time(service):
    service.run("profctl mark history; /opt/workload 'omega 1000'", "alice")
    rows = service.json("profctl report --since 2m --phase history -v functions --json", "alice")["rows"]
    assert {row["function"]: row["samples"] for row in rows}["omega"] > 20


@pytest.mark.thorough
def test_history_has_the_waits_of_python(service):
    service.run(
        """printf 'import time\\ndef nap(): time.sleep(600)\\nnap()' > /opt/nap.py
        systemd-run --unit=napper python3 -S /opt/nap.py"""
    )
    service.wait_until("profctl export --since 2m -e waits -f folded --unit napper.service | grep -q ';nap;'")
    service.run("systemctl stop napper")


@pytest.mark.thorough
def test_a_units_limits_show_in_history(service):
    service.run(
        """profctl mark limits
        systemd-run --unit=held --slice=capped /opt/workload 'alpha 600000'
        systemctl set-property --runtime capped.slice CPUQuota=5%
        echo 'grow 100' > /tmp/grow
        systemd-run --unit=greedy -p MemoryMax=48M -p StandardInput=file:/tmp/grow /opt/strain"""
    )
    service.wait_until("grep -q 'nr_throttled [3-9][0-9]' /sys/fs/cgroup/capped.slice/cpu.stat")
    service.wait_until("systemctl -q is-failed greedy")
    top = {row["unit"]: row for row in service.json("profctl top --json")["rows"]}
    service.run("systemctl stop held; systemctl reset-failed greedy")
    report = service.json("profctl report --since limits -v cgroups --json")
    (capped,) = (row for row in report["rows"] if row["cgroup"] == "/capped.slice")
    assert capped["cpu_limit_cores"] == 0.05 and capped["throttled_periods"] >= 25
    assert capped["cpu_pressure_ns"] > 0 and top["held.service"]["run_queue_ns"] > 0
    (kill,) = report["oom_kills"]
    assert kill["cgroup"].endswith("greedy.service") and 44 < kill["resident_bytes"] / 2**20 < 52


@pytest.mark.thorough
def test_a_unit_is_a_target(service, scratch):
    service.run(
        f"""systemd-run --unit=burner /opt/workload 'alpha 600000'
        profctl attach --unit burner {RATE} -d 2s -o /tmp/unit.profd; systemctl stop burner"""
    )
    profile = service.fetch("/tmp/unit.profd", scratch)
    assert (
        list(by_key(profile, "processes", "unit")) == ["burner.service"] and samples_in(profile, "alpha") > 0
    )


@once
@pytest.mark.thorough
def test_remote_control_over_tls(service):
    service.run(
        """cd /etc/profd; install -m 644 /opt/cert.pem .; install -m 600 /opt/key.pem .
        (umask 077; echo secret > token); install -m 600 -o bob token /home/bob
        printf '%s\\n' listen=127.0.0.1:7447 token-file=$PWD/token >> profd.conf
        printf '%s\\n' tls-cert=$PWD/cert.pem tls-key=$PWD/key.pem >> profd.conf
        systemctl restart profd"""
    )
    service.run(f"{REMOTE} pause", "bob")
    assert service.json("profctl status --json")["paused"]
    service.run(f"{REMOTE} resume", "bob")
    assert not service.json("profctl status --json")["paused"]
    one_line_error(service.run(f"echo guess > token; {REMOTE} pause", "bob", status=1), "token")
    service.run("echo guess > /etc/profd/token; systemctl reload profd")
    wait_until(lambda: service.run(f"{REMOTE} status", "bob", status=None).returncode == 0, "the new token")


@once
@pytest.mark.thorough
def test_a_restart_keeps_a_live_session(service):
    session = service.text(f"profctl attach --all {RATE}")
    service.run("systemctl restart profd")
    assert sessions(service)[session]["ending"] == "daemon_stopped"


@once
@pytest.mark.thorough
def test_the_watchdog_spares_a_live_daemon_and_replaces_a_stuck_one(service):
    pid, fed = unit(service, "MainPID"), unit(service, "WatchdogTimestampMonotonic")
    session = service.text(f"profctl attach --all {RATE}")
    service.wait_until(f"[ $(systemctl show -P WatchdogTimestampMonotonic profd) != {fed} ]")
    assert unit(service, "MainPID") == pid
    service.run(f"kill -STOP {pid}")
    service.wait_until("[ $(systemctl show -P NRestarts profd) = 1 ] && systemctl -q is-active profd")
    assert "Watchdog timeout" in service.text("journalctl -u profd")
    assert sessions(service)[session]["ending"] == "interrupted"


@once
@pytest.mark.thorough
def test_a_bad_configuration_stops_it_once_and_names_the_line(service):
    service.run("echo 'frequency = often' >> /etc/profd/profd.conf; ! systemctl restart profd")
    state, restarts = unit(service, "ActiveState"), unit(service, "NRestarts")
    service.run("sed -i '$d' /etc/profd/profd.conf")
    assert (state, restarts) == ("failed", "0")
    service.wait_until("journalctl -u profd | grep -q \"line .* frequency cannot be 'often'\"")


@pytest.mark.thorough
def test_it_needs_no_tracefs(service, scratch):
    service.run("systemctl stop sys-kernel-tracing.mount sys-kernel-debug.mount; systemctl restart profd")
    assert "tracefs" not in service.text("cat /proc/mounts")
    assert has_counted(record(service, scratch, "/opt/workload 'getppid 100'"), "getppid", 100)


@pytest.mark.thorough
def test_a_kernel_with_an_old_number_is_judged_by_what_it_does(service):
    """As a vendor's with backports. The trial must also see the lock, which a copy that may fault takes."""
    disguised = "PROFD_SOCKET=/nonexistent setarch --uname-2.6"
    rows = {row["check"]: row for row in service.json(f"{disguised} profctl doctor --json")["rows"]}
    assert rows["kernel"]["verdict"] == "warning" and "untested" in rows["kernel"]["finding"]
    assert rows["private daemon"]["verdict"] == "ok" and "collection" not in rows
    private = "profd --verbose --private --config /dev/null --socket /tmp/old/sock --state-dir /tmp/old"
    assert "has the fix" in service.text(f"mkdir /tmp/old; : | {disguised} {private} 2>&1 | grep 'a trial'")


@pytest.mark.thorough
def test_hidden_kernel_symbols_cost_only_their_names(service, scratch):
    service.run("echo 2 > /proc/sys/kernel/kptr_restrict; systemctl restart profd")
    try:
        assert "kptr_restrict" in service.json("profctl status --json")["warning"]
        profile = record(service, scratch, "/opt/workload 'alpha 300' 'getppid 20000'")
    finally:
        service.run("echo 0 > /proc/sys/kernel/kptr_restrict; systemctl stop profd")
    assert the_stack_of(profile, "alpha")[0] == "_start" and summary(profile)["kernel_pct"] > 0


@pytest.mark.thorough
def test_a_kernel_stack_over_the_limit_is_marked(service, scratch):
    limit = "/proc/sys/kernel/perf_event_max_stack"
    service.run(f"systemctl stop profd; echo 6 > {limit}; systemctl start profd")
    try:
        profile = record(service, scratch, "/opt/workload 'touch 20000'")
    finally:
        service.run(f"systemctl stop profd; echo 127 > {limit}")
    stacks = [[frame for frame in frames if frame.endswith("_[k]")] for frames, _ in folded(profile)]
    cut = [stack for stack in stacks if stack[:1] == ["[kernel stack truncated]_[k]"]]
    assert cut and all(len(stack) < 6 for stack in stacks if stack not in cut)


@pytest.mark.thorough
def test_a_cpu_is_sampled_when_it_comes_online_and_when_it_returns(service, scratch):
    online = "/sys/devices/system/cpu/cpu1/online"
    service.run("echo 'readers = 2' >> /etc/profd/profd.conf; systemctl restart profd")
    service.run(f"echo 1 > {online}")
    assert (
        the_stack_of(record(service, scratch, "taskset -c 1 /opt/workload 'alpha 300'"), "alpha")[0]
        == "_start"
    )
    # As in a suspend, it is back before profd can see that it has gone.
    pid, lost = unit(service, "MainPID"), service.json("profctl status --json")["losses"]["mappings"]
    service.run(f"kill -STOP {pid}; echo 0 > {online}; echo 1 > {online}; kill -CONT {pid}")
    wait_until(lambda: service.json("profctl status --json")["losses"]["mappings"] > lost, "profd to notice")
    assert (
        the_stack_of(record(service, scratch, "taskset -c 1 /opt/workload 'beta 300'"), "beta")[0] == "_start"
    )
    service.run(f"echo 0 > {online}")
    assert samples_in(record(service, scratch, "/opt/workload 'omega 300'"), "omega") > 20


@pytest.mark.thorough
def test_a_live_session_gets_every_event_from_a_cpu_that_comes_online(service, scratch):
    online = "/sys/devices/system/cpu/cpu1/online"
    pid = start_workload(service)
    flags = "-e cpu-clock:5000000,faults:10 --count task-clock,page-faults"
    session = service.json(f"profctl attach {pid} --json {flags}")["id"]
    cpus = service.json("profctl status --json")["cpus"]
    service.run(f"echo 1 > {online}; taskset -p 2 {pid}")
    wait_until(lambda: service.json("profctl status --json")["cpus"] > cpus, "profd to notice")
    service.run(f"{ask('alpha 300')}; {ask('touch 2000')}; profctl detach {session} -o late.profd", "alice")
    service.run(f"kill {pid}; echo 0 > {online}")
    profile = service.fetch("/home/alice/late.profd", scratch)
    totals = {event: row["total"] for event, row in by_key(profile, "events", "event").items()}
    assert samples_in(profile, "alpha", "-e", "cpu-clock") > 20 and totals["task-clock"] >= 250e6
    assert totals["faults"] >= 1900 and totals["page-faults"] >= 2000


@once
def test_an_upgrade_restarts_it_and_keeps_sessions_and_settings(service):
    before, pid = sessions(service), unit(service, "MainPID")
    service.run(
        """dpkg-deb -R /opt/profd_*.deb /tmp/next; sed -i 's/^Version: .*/&.1/' /tmp/next/DEBIAN/control
        dpkg-deb -Znone -b /tmp/next /tmp/next.deb; echo 'frequency = 19' >> /etc/profd/profd.conf
        dpkg -i /tmp/next.deb"""
    )
    assert unit(service, "ActiveState") == "active" and unit(service, "MainPID") != pid
    assert before and sessions(service).keys() == before.keys()
    assert service.json("profctl status --json")["frequency_hz"] == 19


@pytest.mark.thorough
def test_lockdown_is_named_when_it_forbids_collection(service):
    """It cannot be undone, so only removal comes after it."""
    lockdown = "/sys/kernel/security/lockdown"
    service.run(f"echo integrity > {lockdown}; systemctl restart profd; profctl doctor")
    refused = service.run(
        f"echo confidentiality > {lockdown}; profd --socket /tmp/sock --state-dir /tmp/state --listen=",
        status=1,
    )
    one_line_error(refused, "lockdown")
    assert "lockdown=integrity" in service.run("profctl doctor", status=1).stdout


@once
def test_removal_stops_it_and_keeps_the_recordings(guest):
    kept = guest.text("ls /var/lib/profd/sessions")
    guest.run("dpkg --purge profd")
    assert unit(guest, "ActiveState") == "inactive"
    assert kept and guest.text("ls /var/lib/profd/sessions") == kept
    assert guest.text("find /usr /etc/systemd /run/profd -name '*prof[dc]*' 2>/dev/null || true") == ""


@once
def test_lintian_finds_nothing():
    # profd needs systemd's sandbox. An override cannot say so, because newer versions refuse this tag's name.
    unwanted = "package-supports-alternative-init-but-no-init.d-script"
    found = run("lintian", "--pedantic", "--display-info", "--fail-on", "none", package()).stdout
    assert [line for line in found.splitlines() if unwanted not in line] == []
