"""A Kubernetes node in a guest: containerd, and a kubelet that runs static pods with no API server."""

import contextlib
import json
import shlex
import time
from urllib.parse import quote

import yaml
from harness import ROOT

NAME = "node-1"
PATIENCE = 600  # seconds
NAMESPACE, DAEMON_SET = yaml.safe_load_all((ROOT / "kubernetes/daemonset.yaml").read_text())

# The defaults would take all of an emulated CPU.
LIGHTLY = ["--frequency=19", "--history-waits=no", "--count-syscalls=sessions"]

CONTAINERD = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/workload:latest"
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc = {{ runtime_type = "io.containerd.runc.v2", options.SystemdCgroup = {systemd} }}
"""
NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "192.0.2.0/24"}}],
}
# The guest has no network card, so only the tests can reach it.
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": "127.0.0.1",
    "readOnlyPort": 10255,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "staticPodPath": "/etc/pods",
    "resolvConf": "",
    "makeIPTablesUtilChains": False,
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "localStorageCapacityIsolation": False,
}


def profd_pod():
    """What the DaemonSet's controller would make."""
    template = json.loads(json.dumps(DAEMON_SET["spec"]["template"]))
    template["metadata"].update(DAEMON_SET["metadata"])
    return {"apiVersion": "v1", "kind": "Pod", **template}


class Node:
    """The guest's disk is make-node's, and its /opt must hold the modules for overlayfs and veth."""

    def __init__(self, guest, driver):
        self.guest, self.driver = guest, driver
        guest.run("mkdir -p /etc/pods /etc/cni/net.d; for module in /opt/*.ko*; do insmod $module; done")
        self.write("/etc/containerd/config.toml", CONTAINERD.format(systemd=json.dumps(driver == "systemd")))
        self.write("/etc/cni/net.d/pods.conflist", json.dumps(NETWORK))
        self.write("/etc/kubelet", json.dumps({**KUBELET, "cgroupDriver": driver}))
        guest.run("echo 127.0.0.1 localhost > /etc/hosts; systemctl start containerd")
        guest.run(
            f"systemd-run -p Type=exec -u kubelet kubelet --config /etc/kubelet --hostname-override {NAME}"
        )

    @contextlib.contextmanager
    def awake(self):
        """The kubelet sleeps between its jobs, as its polling would take most of an emulated CPU."""
        self.guest.run("pkill -CONT -x kubelet")
        yield
        self.guest.run("pkill -STOP -x kubelet")

    def write(self, path, text):
        self.guest.run(f"printf %s {shlex.quote(text)} > /run/new; mv /run/new {path}")

    def wait_until(self, condition, what):
        """It asks seldom, because the guest's one emulated CPU has better things to do."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, f"no {what}:\n{self.guest.text('journalctl -n 40')}"
            time.sleep(3)
        return value

    def wait_until_idle(self):
        """Naming the node's large programs is so slow here that profd misses its deadlines for others."""

        def is_idle():
            ticks = self.guest.text("read a < /proc/stat; sleep 2; read b < /proc/stat; echo $a; echo $b")
            before, after = (line.split()[1:] for line in ticks.split("\n"))
            spent = [int(b) - int(a) for a, b in zip(before, after)]
            return spent[3] > sum(spent) / 3

        self.wait_until(is_idle, "idle time")

    def status(self, name):
        """Of a pod's container; empty until it has one."""
        pods = json.loads(self.guest.text("curl -s localhost:10255/pods || echo {}")).get("items") or []
        found = [pod["status"] for pod in pods if pod["metadata"]["name"] == f"{name}-{NAME}"]
        return found[0].get("containerStatuses", [{}])[0] if found else {}

    def create(self, pod):
        """A static pod's UID is a hash of it. With an earlier pod's, it would get that one's status too."""
        pod = {**pod, "metadata": {**pod["metadata"], "annotations": {"made": str(time.time())}}}
        self.write(f"/etc/pods/{pod['metadata']['name']}.json", json.dumps(pod))

    def settle(self, name):
        """Returns the container's status once it is ready or has failed."""

        def settled():
            status = self.status(name)
            has_ended = "terminated" in {**status.get("state", {}), **status.get("lastState", {})}
            return status if status.get("ready") or has_ended else None

        with self.awake():
            return self.wait_until(settled, f"pod {name}")

    def delete(self, name):
        self.guest.run(f"rm /etc/pods/{name}.json")
        with self.awake():
            self.wait_until(lambda: not self.status(name), f"end of {name}")
            self.guest.wait_until(f"! pgrep -x {name}")

    def start_profd(self, pod):
        pod["spec"]["containers"][0]["args"] += LIGHTLY
        self.create(pod)
        status = self.settle("profd")
        assert status["ready"] and status["restartCount"] == 0, self.log("profd")
        self.profd = int(self.guest.text("pgrep -ox profd"))

    def profctl(self, arguments):
        """In profd's container, without the runtime, which is slow to emulate."""
        return self.guest.text(f"nsenter -t {self.profd} --mount --pid --wd profctl {arguments}")

    def log(self, name):
        return self.guest.text(f"cat /var/log/containers/{name}-{NAME}_*")

    def exec(self, command):
        """Has the kubelet run a command in profd's container. It splits the command at each space."""
        url = f"https://127.0.0.1:10250/run/profd/profd-{NAME}/profd"
        with self.awake():
            return self.guest.text(f"curl -sk --fail-with-body -X POST {url}?cmd={quote(command)}")
