"""The shipped image and manifest on a real kubelet and containerd. Each guest takes the tests in order."""

import contextlib
import json
import os
import re
import shutil
import subprocess

import conda
import pytest
from fleet import free_port
from harness import NOBODY, PROFD, in_own_pid_namespace, profctl, run, view, wait_until
from kubelet import DAEMON_SET, NAME, NAMESPACE, Node, profd_pod
from overlays import OVERLAYS
from profiles import by_key, samples_in, the_stack_of
from qemu import FOLDER, Guest

KUBERNETES = os.environ["PROFD_KUBERNETES"]
# A kernel for each cgroup driver. The two describe an overlay's files in different ways.
KERNELS = {"systemd": "6.12.43", "cgroupfs": "6.1"}
once = pytest.mark.parametrize("node", ["systemd"], indirect=True)

API = f"api-{NAME}"
SHOP = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "api", "namespace": "shop"},
    "spec": {
        "securityContext": {"runAsUser": 1000, "runAsGroup": 1000},
        "containers": [
            {
                "name": "server",
                "image": "localhost/workload:latest",
                "imagePullPolicy": "Never",
                "command": ["sh", "-c", "mkfifo /tmp/in /tmp/out; exec /app/workload 0<>/tmp/in 1<>/tmp/out"],
                "resources": {"requests": {"cpu": "500m"}},
            }
        ],
    },
}


@pytest.fixture(scope="module", params=KERNELS)
def node(request, tmp_path_factory, build):
    kernel, folder = KERNELS[request.param], tmp_path_factory.mktemp("node")
    modules = [next((FOLDER / f"kernel-{kernel}.modules").rglob(f"{m}.ko*")) for m in ("overlay", "veth")]
    programs = [build("plugin.c", "-static", f"-DNAME={name}", name=name) for name in ("child", "impostor")]
    with Guest(kernel, "amd64", folder, modules + programs, root="node", cpus=1, mib=4096) as guest:
        node = Node(guest, request.param)
        node.kernel = kernel
        node.create(SHOP)
        node.start_profd(profd_pod())
        node.server = node.settle("api")["containerID"].removeprefix("containerd://")
        yield node


def work(node, command):
    """Has the shop's server do something, and waits for it."""
    node.guest.run(f"cd /proc/$(pgrep -x workload)/root/tmp; echo '{command}' > in; read answer < out")


def fetch(node, name, scratch):
    return node.guest.fetch(f"/proc/{node.profd}/root/tmp/{name}", scratch)


@contextlib.contextmanager
def recording(node, scratch, targets):
    """The file is there afterwards."""
    node.wait_until_idle()
    session = json.loads(node.profctl(f"attach {targets} --json"))["id"]
    yield scratch / f"{session}.profd"
    node.wait_until_idle()
    node.profctl(f"detach {session} -o {session}.profd")
    fetch(node, f"{session}.profd", scratch)


def history(node, scratch):
    node.wait_until_idle()
    node.profctl("save --since 1h -o history.profd")
    return fetch(node, "history.profd", scratch)


def test_it_runs_confined_and_has_no_complaint(node):
    state = dict(re.findall(r"(\w+):\t(\S+)", node.guest.text(f"cat /proc/{node.profd}/status")))
    assert (state["Seccomp"], state["NoNewPrivs"]) == ("2", "1")
    assert int(state["CapBnd"], 16).bit_count() == len(capabilities(profd_pod()["spec"]))
    assert node.guest.text("ps -o user:20= -C profd-server") != "root"
    rows = json.loads(node.exec("profctl doctor --json"))["rows"]
    assert [row for row in rows if row["verdict"] != "ok"] == []


def test_another_pod_has_its_names_and_whole_stacks(node, scratch):
    node.wait_until_idle()
    work(node, "alpha 3000")
    profile = history(node, scratch)
    (row,) = view(profile, "processes", "--comm", "workload")
    assert (row["namespace"], row["pod"], row["container_name"]) == ("shop", API, "server")
    assert row["container"] == node.server and (".slice" in row["cgroup"]) == (node.driver == "systemd")
    for only in (["--namespace", "shop"], ["--pod", "api-*"], ["--container", "server"]):
        stack = the_stack_of(profile, "alpha", *only)
        assert stack[0] == "_start" and {"__libc_start_main", "main"} <= set(stack)
    assert samples_in(profile, "alpha", "--namespace", "profd") == 0
    pods = by_key(profile, "processes", "pod", "--group-by", "pod")
    assert {f"shop/{API}", f"profd/profd-{NAME}"} <= pods.keys()
    assert "do_syscall_64" in by_key(profile, "functions", "function", "--module", "kernel")
    assert list(by_key(profile, "processes", "host", "--group-by", "host")) == [NAME]
    assert "kubelet.service" in by_key(profile, "processes", "unit", "--group-by", "unit")
    socket = f"/proc/{node.profd}/root/run/profd/profd.sock"
    metrics = node.guest.text(f"curl -sf --unix-socket {socket} localhost/metrics")
    assert f'container="{node.server}",namespace="shop",pod="{API}"}}' in metrics


def test_a_session_probes_and_traces_another_pod(node, scratch):
    flags = "-F 199 -e cpu,waits,syscalls:10 --trace omega"
    with recording(node, scratch, f"workload {flags}") as profile:
        for command in ("beta 500", "omega 20", "getppid 2000", "nap 20"):
            work(node, command)
    assert the_stack_of(profile, "beta")[0] == "_start"
    assert by_key(profile, "calls", "function")["omega"]["calls"] > 0
    assert by_key(profile, "syscalls", "syscall")["getppid"]["count"] == 2000
    assert "sleep" in {row["kind"] for row in view(profile, "waits")}


def test_each_kind_of_overlay_gives_its_own_files_and_no_others(node, scratch):
    """On each, one program is running when profd looks, one has gone, and one has gone and been replaced."""
    kinds = [kind for kind in OVERLAYS if kind != "data-only" or node.kernel != "6.1"]

    def on_each(script):
        lines = (f"n={n}; cd /srv/{n}; {script(kind)}" for n, kind in enumerate(kinds))
        return node.guest.text("\n".join(lines))

    def ask(line, pipe="in"):
        return f'echo "{line}" > {pipe}; read answer < out'

    node.guest.run("mkdir -p " + " ".join(f"/srv/{n}/files" for n in range(len(kinds))))
    shells = on_each(
        lambda kind: f"""cp /bin/busybox files/sh; mkfifo in out live
        tee files/live$n files/gone$n < /opt/child > files/replaced$n; chmod 755 files/*
        {OVERLAYS[kind]}
        chroot root /sh 0<>in 1<>out 3<>live &
        {ask("echo")}; echo $!"""
    )
    with recording(node, scratch, " ".join(shells.split()) + " -F 99") as profile:
        node.guest.run(f"kill -STOP {node.profd}")
        try:
            on_each(lambda _: ask("/gone$n 300; /replaced$n 300; echo"))
            swap = "rm root/replaced$n; cp -p /opt/impostor root/replaced$n"
            on_each(lambda kind: "true" if kind == "data-only" else swap)
        finally:
            node.guest.run(f"kill -CONT {node.profd}")
        on_each(lambda _: f'echo "/live$n <&3" > in; {ask(0, "live")}')
        node.profctl("mark running")
        node.wait_until_idle()
        on_each(lambda _: ask(300, "live"))

    def seen(program):
        rows = view(profile, "functions", "--comm", program)
        assert sum(row["samples"] for row in rows) > 5, program
        return [(row["function"], row["module"]) for row in rows if row["function"] in ("child", "impostor")]

    found, wanted = {}, {}
    for n, kind in enumerate(kinds):
        found[kind] = [seen(f"{name}{n}") for name in ("live", "gone", "replaced")]
        # For these, that kernel reports a path that leads nowhere.
        is_lost = node.kernel == "6.12.43" and kind in ("copied up", "data-only")
        wanted[kind] = [[("child", f"live{n}")], [] if is_lost else [("child", f"gone{n}")], []]
    assert found == wanted


def test_history_and_a_live_session_outlast_the_pod(node, scratch):
    node.wait_until_idle()
    work(node, "omega 3000")
    session = json.loads(node.profctl("attach workload --json"))["id"]
    before = node.profd
    node.delete("profd")
    node.start_profd(profd_pod())
    assert node.profd != before
    assert the_stack_of(history(node, scratch), "omega", "--pod", API)[0] == "_start"
    sessions = {row["id"]: row for row in json.loads(node.profctl("list --json"))["rows"]}
    assert sessions[session]["ending"] == "daemon_stopped"


def capabilities(spec):
    return spec["containers"][0]["securityContext"]["capabilities"]["add"]


def unmount(spec, *names):
    mounts = spec["containers"][0]["volumeMounts"]
    mounts[:] = [mount for mount in mounts if mount["name"] not in names]


def lacking(has):
    return {name for name, found in has.items() if not found}


def shortfalls(node, scratch, pod):
    """What profd fails to see from a changed pod."""
    node.delete("profd")
    node.start_profd(pod)
    with recording(node, scratch, "--all -F 99") as profile:
        work(node, "alpha 500")
        node.guest.run("/opt/child 500")
    servers = [row for row in view(profile, "processes") if row["comm"] == "workload"]
    functions = {row["function"] for row in view(profile, "functions")}
    return lacking(
        {
            "other processes": servers,
            "container ids": any(row["container"] for row in servers),
            "pods": any(row["pod"] for row in servers),
            "pods' functions": "alpha" in functions,
            "the node's functions": "child" in functions,
        }
    )


@once
@pytest.mark.thorough
def test_it_needs_the_log_folders_and_no_apparmor_profile(node, scratch):
    pod = profd_pod()
    unmount(pod["spec"], "pod-logs", "container-logs")
    pod["spec"]["containers"][0]["securityContext"]["appArmorProfile"]["type"] = "RuntimeDefault"
    assert shortfalls(node, scratch, pod) == {"pods", "the node's functions"}


@once
@pytest.mark.thorough
def test_it_needs_the_nodes_cgroups_and_says_so(node, scratch):
    pod = profd_pod()
    unmount(pod["spec"], "cgroups")
    assert shortfalls(node, scratch, pod) == {"container ids", "pods"}
    assert "mount the host's /sys/fs/cgroup" in node.log("profd")


@once
@pytest.mark.thorough
def test_it_needs_the_nodes_pids(node, scratch):
    pod = profd_pod()
    del pod["spec"]["hostPID"]
    assert "other processes" in shortfalls(node, scratch, pod)


@pytest.mark.parametrize(
    "dropped, lost",
    [
        (None, set()),
        ("SYS_ADMIN", {"start"}),
        ("SETUID", {"start"}),
        ("SETGID", {"start"}),
        ("SYS_PTRACE", {"functions"}),
        ("DAC_READ_SEARCH", {"functions", "cgroups"}),
        ("SYSLOG", {"kernel functions"}),
        ("SYS_NICE", {"priority"}),
    ],
)
def test_each_capability_is_needed(scratch, spawn, workload, dropped, lost):
    """Outside the guest, where profd starts at once. As in the image, it finds no groups."""
    assert in_own_pid_namespace(), "start this through tests/isolate"
    kept = "".join(f",+{name.lower()}" for name in capabilities(profd_pod()["spec"]) if name != dropped)
    program = shutil.copy(workload, scratch)
    os.chown(program, NOBODY, NOBODY)
    os.chmod(program, 0o700)
    child = spawn(program, user=NOBODY)
    child.ask("ready")
    daemon = spawn(
        *("unshare", "--mount", "sh", "-ec", 'mount --bind /dev/null /etc/group; exec "$@"', "sh"),
        *("setpriv", "--no-new-privs", "--inh-caps=-all", f"--bounding-set=-all{kept}", PROFD),
        *("--config", "/dev/null", "--socket", scratch / "sock", "--state-dir", scratch / "state"),
    )

    def ctl(*args, **options):
        return profctl("--socket", scratch / "sock", *args, **options)

    wait_until(lambda: daemon.process.poll() or ctl("status", status=None).returncode == 0, "profd")
    has = {"start": daemon.process.poll() is None}
    if has["start"]:
        ctl("attach", "--all")
        child.ask("alpha 100")
        child.ask("touch 20000")
        ctl("detach", "-o", scratch / "run.profd")
        functions = {row["function"] for row in view(scratch / "run.profd", "functions")}
        has["functions"], has["kernel functions"] = "alpha" in functions, "handle_mm_fault" in functions
        has["cgroups"] = by_key(scratch / "run.profd", "processes", "pid")[child.pid]["cgroup"]
        has["priority"] = os.getpriority(os.PRIO_PROCESS, daemon.pid) < 0
    assert lacking(has) == lost


@pytest.fixture
def api_server(scratch, spawn):
    """A real one on loopback, outside any guest. Returns a function that gets a path, or posts to it."""
    etcd, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    run("openssl", "genrsa", "-out", scratch / "key")
    (scratch / "tokens").write_text("secret,admin,admin,system:masters\n")
    options = {"cwd": scratch, "stderr": subprocess.DEVNULL}
    spawn(
        conda.install("etcd") / "bin/etcd",
        *f"--listen-client-urls {etcd} --advertise-client-urls {etcd} --listen-peer-urls {peer}".split(),
        *f"--initial-advertise-peer-urls {peer} --initial-cluster default={peer}".split(),
        **options,
    )
    spawn(
        conda.install(f"kubernetes-server={KUBERNETES}") / "bin/kube-apiserver",
        *f"--etcd-servers {etcd} --bind-address 127.0.0.1 --secure-port {port} --cert-dir .".split(),
        *"--advertise-address 127.0.0.1 --endpoint-reconciler-type none --token-auth-file tokens".split(),
        *"--service-account-key-file key --service-account-signing-key-file key".split(),
        *"--service-account-issuer test --service-cluster-ip-range 192.0.2.0/24".split(),
        **options,
    )

    def send(path, body=None):
        curl = ["curl", "-sk", "--fail-with-body", "-H", "Authorization: Bearer secret"]
        curl += ["--json", json.dumps(body)] if body else []
        return run(*curl, f"https://127.0.0.1:{port}/{path}?fieldValidation=Strict", status=None)

    wait_until(lambda: send("readyz").returncode == 0, "the API server", patience=180)
    return send


def test_an_api_server_takes_the_manifest_and_admits_its_pod(api_server):
    for path, body in [
        ("api/v1/namespaces", NAMESPACE),
        ("apis/apps/v1/namespaces/profd/daemonsets", DAEMON_SET),
        # No controller is running to make these.
        ("api/v1/namespaces/profd/serviceaccounts", {"metadata": {"name": "default"}}),
        ("api/v1/namespaces/profd/pods", profd_pod()),
    ]:
        reply = api_server(path, body)
        assert reply.returncode == 0, reply.stdout
    assert "serviceaccount" not in json.dumps(json.loads(reply.stdout)["spec"]["containers"])
