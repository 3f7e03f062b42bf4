"""Kubernetes' names, from cgroups and log folders that are laid out as the kubelet does it."""

import json
import os
import uuid
from pathlib import Path

import pytest
from fleet import connect_locally, past, send
from harness import PROFD, in_own_pid_namespace, one_line_error, profctl, run, view, wait_until
from otlp import read_request
from pprof import read_pprof
from profiles import by_key
from pyroscope import Pyroscope

LAYOUTS = {
    "containerd, cgroupfs": "kubepods/burstable/pod{uid}/{id}",
    "containerd, systemd": "kubepods.slice/kubepods-pod{escaped}.slice/cri-containerd-{id}.scope",
    "containerd, mixed": "system.slice/kubepods-besteffort-pod{escaped}.slice:cri-containerd:{id}",
    "CRI-O, cgroupfs": "kubepods/pod{uid}/crio-{id}",
    "CRI-O, systemd": "kubepods.slice/kubepods-burstable-pod{escaped}.slice/crio-{id}.scope/container",
    "CRI-O, systemd, runc": "kubepods.slice/kubepods-pod{escaped}.slice/crio-{id}.scope",
    "CRI-O, an exec": "kubepods.slice/kubepods-pod{escaped}.slice/crio-{id}.scope/container/exec",
}
# CRI-O's monitor has the container's id in its cgroup's name, but is outside the container.
MONITORS = [
    "kubepods/pod{uid}/crio-conmon-{id}",
    "kubepods.slice/kubepods-pod{escaped}.slice/crio-conmon-{id}.scope",
]


@pytest.fixture
def logs():
    assert in_own_pid_namespace(), "start this through tests/isolate"
    run("mount", "-t", "tmpfs", "none", "/var/log")
    for name in ("pods", "containers"):
        Path("/var/log", name).mkdir()
    yield Path("/var/log")
    run("umount", "--lazy", "/var/log")


@pytest.fixture
def start_container(make_cgroup, logs, start_workload):
    """Its `link()` does what the kubelet does once a container has started."""

    def start(namespace, pod, name, layout=LAYOUTS["containerd, systemd"], uid=None):
        uid, child = uid or str(uuid.uuid4()), start_workload()
        child.id = os.urandom(32).hex()
        (logs / "pods" / f"{namespace}_{pod}_{uid}").mkdir()
        cgroup = make_cgroup(layout.format(uid=uid, escaped=uid.replace("-", "_"), id=child.id))
        (cgroup / "cgroup.procs").write_text(str(child.pid))
        link = logs / "containers" / (f"{pod}_{namespace}_{name}-{child.id}"[:251] + ".log")
        child.link = lambda: link.symlink_to("0.log")
        return child

    return start


def names(row):
    return row["namespace"], row["pod"], row["container_name"]


def test_each_runtime_and_cgroup_driver_gives_the_names(start_container, start_daemon):
    wanted = [("shop", f"api-{i}", "side-car", layout) for i, layout in enumerate(LAYOUTS.values())]
    shop = len(wanted)
    wanted += [("kube-system", "etcd.node-1", "etcd", LAYOUTS["containerd, cgroupfs"], os.urandom(16).hex())]
    wanted += [("long", "p" * 210, "db")]
    children = [start_container(*each) for each in wanted]
    for child in children:
        child.link()
    daemon = start_daemon()
    session = daemon.attach("--all")
    for child in children:
        child.ask("alpha 30")
    profile = daemon.detach(session)
    live = {row["pid"]: row for row in daemon.json("top", "--limit", 0)["rows"]}
    for rows in (by_key(profile, "processes", "pid"), live):
        assert [names(rows[child.pid]) for child in children] == [each[:3] for each in wanted]
        assert [rows[child.pid]["container"] for child in children] == [child.id for child in children]

    def picked(*filters):
        return {row["pid"] for row in view(profile, "processes", *filters)}

    assert (
        picked("--namespace", "shop") == picked("--pod", "api-*") == {child.pid for child in children[:shop]}
    )
    assert picked("--pod", "shop/api-1") == picked("--container", children[1].id[:12]) == {children[1].pid}
    assert picked("--container", "db") == {children[-1].pid}
    assert by_key(profile, "processes", "namespace", "--group-by", "namespace")["shop"]["processes"] == shop
    assert "shop/api-3" in by_key(profile, "processes", "pod", "--group-by", "pod")
    assert "shop" in profctl("report", profile, "--namespace", "absent", status=None).stderr
    exported = profctl("export", profile, "-f", "otlp", "--pod", "api-2", text=False).stdout
    keys = ("k8s.namespace.name", "k8s.pod.name", "k8s.container.name")
    assert tuple(read_request(exported)[0].resource[key] for key in keys) == wanted[2][:3]
    assert [read_request(exported)[0].resource[f"service.{key}"] for key in ("namespace", "name")] == [
        "shop",
        "side-car",
    ]
    exported = profctl("export", profile, "-f", "pprof", "--pod", "api-2", text=False).stdout
    assert {"namespace", "pod", "container_name"} <= read_pprof(exported).labels
    by_name = by_key(profile, "processes", "container_name", "--group-by", "container_name")
    assert by_name["side-car"]["processes"] == shop
    history = daemon.ctl("report", "--since", "1m", "--pod", "etcd.node-1", "-v", "processes", "--json")
    assert [row["pid"] for row in json.loads(history.stdout)["rows"]] == [children[shop].pid]
    metrics = send(connect_locally(daemon), "GET", "/metrics").data.decode()
    assert f'container="{children[0].id}",namespace="shop",pod="api-0"}}' in metrics


def test_a_monitor_is_in_the_pod_but_in_no_container(start_container, start_daemon):
    monitors = [start_container("shop", "api", "server", layout) for layout in MONITORS]
    for monitor in monitors:
        monitor.link()
    rows = {row["pid"]: row for row in start_daemon().json("top", "--limit", 0)["rows"]}
    for monitor in monitors:
        row = rows[monitor.pid]
        assert names(row)[:2] == ("shop", "api") and not row["container_name"] and not row["container"]


def test_a_container_has_its_pod_at_once_and_its_own_name_once_linked(start_container, start_daemon):
    daemon = start_daemon()
    child = start_container("shop", "api", "server")

    def names_now():
        child.ask("alpha 5")
        return next(names(row) for row in daemon.json("top", "--limit", 0)["rows"] if row["pid"] == child.pid)

    assert wait_until(lambda: names_now()[0] and names_now(), "its pod")[:2] == ("shop", "api")
    assert not names_now()[2]
    session = daemon.attach(child.pid)
    child.link()
    wait_until(lambda: names_now()[2], "its name")
    child.ask("beta 100")
    assert by_key(daemon.detach(session), "functions", "function", "--container", "server")["beta"]["samples"]


def test_triggers_select_by_pod_and_namespace(start_container, start_daemon, scratch):
    api, job = start_container("shop", "api-1", "server"), start_container("batch", "job-1", "main")
    rules = {"by-pod": "pod = api-*", "by-namespace": "namespace = batch"}
    sections = (f"[trigger {name}]\n{key}\ncpu = 5\nduration = 1s\n" for name, key in rules.items())
    (scratch / "profd.conf").write_text("".join(sections))
    daemon = start_daemon("--config", scratch / "profd.conf")

    def ended():
        api.ask("alpha 100"), job.ask("alpha 100")
        rows = [row for row in daemon.json("list")["rows"] if not row["live"]]
        return len(rows) == len(rules) and rows

    ids = {row["name"]: row["id"] for row in wait_until(ended, "both triggers to fire")}
    pids = {name: [row["pid"] for row in past(daemon, "processes", id)] for name, id in ids.items()}
    assert pids == {"by-pod": [api.pid], "by-namespace": [job.pid]}


def test_pushes_have_the_names(start_container, start_daemon):
    child = start_container("shop", "api", "server")
    child.link()
    with Pyroscope() as server:
        start_daemon("--push", server.url, "--push-interval", "1s", "--host-name", "node-1.example")

        def pushed():
            child.ask("alpha 50")
            return [upload.labels for upload in server.uploads if upload.labels.get("container") == child.id]

        labels = wait_until(pushed, "a push")[0]
        assert names(labels) == ("shop", "api", "server") and labels["host"] == "node-1.example"


def test_a_session_has_the_nodes_name_instead_of_the_pods(start_daemon, start_workload):
    daemon, child = start_daemon("--host-name", "node-1"), start_workload()
    session = daemon.attach(child.pid)
    child.ask("alpha 20")
    assert list(by_key(daemon.detach(session), "processes", "host", "--group-by", "host")) == ["node-1"]
    # What Kubernetes passes if the variable is not defined.
    one_line_error(run(PROFD, "--host-name=$(NODE_NAME)", status=2), "--host-name", "letters")
