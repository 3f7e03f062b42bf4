"""Run-queue delay, disk I/O, memory, throttling, pressure and out-of-memory kills, and triggers on them."""

import os
import re
import signal
from pathlib import Path

import pytest
from fleet import connect_locally, join_cgroup, past, send
from harness import BUILD, PATIENCE, PROFD, one_line_error, profctl, run, summary, view, wait_until
from pytest import approx
from synthetic import SECOND, START, Profile

MIB = 2**20


@pytest.fixture
def limit(make_cgroup):
    """limit(cgroup, controller, amount, child) sets it on whichever hierarchy has the controller."""
    made = []

    def apply(cgroup, controller, amount, child):
        found = run("findmnt", "-n", "-o", "TARGET", "-t", "cgroup", "-O", controller, status=None).stdout
        if not found:
            (cgroup.parent / "cgroup.subtree_control").write_text(f"+{controller}")
            (cgroup / f"{controller}.max").write_text(str(amount))
            return cgroup
        lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
        (own,) = (path[1:] for _, names, path in lines if controller in names.split(","))
        twin = Path(found.split()[0]) / own / cgroup.parent.name / cgroup.name
        twin.mkdir(parents=True)
        made.extend([twin, twin.parent])
        (twin / ("cpu.cfs_quota_us" if controller == "cpu" else "memory.limit_in_bytes")).write_text(
            str(amount)
        )
        join_cgroup(twin, child)
        return twin

    yield apply
    for folder in sorted(set(made), reverse=True):
        folder.rmdir()


@pytest.fixture
def strain(limit, build, spawn):
    def start(name="strain", *commands, cgroup=None):
        child = spawn(build("strain.c", name=name), cwd=BUILD)
        if cgroup:
            join_cgroup(cgroup, child)
        for command in ("ready", *commands):
            child.ask(command)
        return child

    return start


def path_of(child):
    return Path(f"/proc/{child.pid}/cgroup").read_text().split("0::")[1].strip()


def number_in(path, label):
    return int(re.search(rf"{label}\s*(\d+)", Path(path).read_text())[1])


def resident(child):
    return number_in(f"/proc/{child.pid}/status", "VmRSS:") * 1024


def freeze(child):
    child.process.send_signal(signal.SIGSTOP)
    os.waitpid(child.pid, os.WUNTRACED)


def top_row(daemon, child):
    return next(row for row in daemon.json("top")["rows"] if row["pid"] == child.pid)


def metric(daemon, name, label):
    text = send(connect_locally(daemon), "GET", "/metrics").data.decode()
    return float(re.search(rf"^profd_{name}{{.*{re.escape(label)}.*}} (.*)", text, re.M)[1])


def test_run_queue_delay_and_disk_io_are_the_kernels_own_figures(daemon, strain):
    child = strain()
    session = daemon.attach(child.pid)
    assert int(child.ask("disk 8")) == 12 * MIB
    os.sched_setaffinity(child.pid, {min(os.sched_getaffinity(0))})
    child.ask("spin"), child.ask("spin")

    def delays():
        threads = Path(f"/proc/{child.pid}/task").iterdir()
        return {int(path.name): int((path / "schedstat").read_text().split()[1]) for path in threads}

    wait_until(lambda: sum(delays().values()) > SECOND / 2, "two threads to queue for one CPU")
    freeze(child)
    expected, profile = delays(), daemon.detach(session)
    for rows in (past(daemon, "threads", "--since", "5m", "--pid", child.pid), view(profile, "threads")):
        for row in (row for row in rows if row["tid"] != child.pid):
            assert row["run_queue_ns"] == approx(expected[row["tid"]], abs=500_000)
        assert len(rows) == 3
    (in_history,) = past(daemon, "processes", "--since", "5m", "--pid", child.pid)
    for row in (in_history, top_row(daemon, child), summary(profile)):
        assert row["disk_read_bytes"] == approx(4 * MIB, abs=MIB / 2)
        assert row["disk_written_bytes"] == approx(8 * MIB, abs=MIB / 2)
    assert top_row(daemon, child)["run_queue_ns"] == approx(sum(expected.values()), abs=60_000)
    assert sum(row["disk_written_bytes"] for row in view(profile, "counters")) >= 8 * MIB


def test_history_has_a_leaks_slope_and_a_sleepers_memory_in_any_range(start_daemon, strain, scratch):
    sleeper = strain("sleeper", "grow 30")
    # Segments last two seconds, so the range crosses several.
    daemon = start_daemon("--history-age", "20s")
    leaker = strain("leaker", "leak 1")
    daemon.ctl("mark", "begin")
    start = resident(leaker)
    wait_until(lambda: resident(leaker) > start + 9 * MIB, "the leak")
    daemon.ctl("save", "--since", "begin", "-o", scratch / "cut.profd")
    levels = [
        (row["time_ns"], row["resident_bytes"])
        for row in view(scratch / "cut.profd", "counters", "--pid", leaker.pid)
    ]
    rises = [now for before, now in zip(levels, levels[1:]) if before[1] and now[1] > before[1]]
    (first_time, first), (last_time, last) = rises[0], rises[-1]
    assert (last - first) / (last_time - first_time) * SECOND == approx(MIB, rel=0.3)
    rows = view(scratch / "cut.profd", "counters", "--pid", sleeper.pid)
    assert [row["resident_bytes"] for row in rows] == [approx(resident(sleeper), abs=MIB)] * len(rows)
    assert rows[-1]["machine_memory_bytes"] > 30 * MIB and rows[-1]["machine_cpu_pct"] is not None
    assert top_row(daemon, sleeper)["resident_bytes"] == approx(resident(sleeper), abs=MIB)
    assert metric(daemon, "group_resident_bytes", "") > 30 * MIB


def test_a_limit_on_an_ancestor_shows_as_throttling(make_cgroup, limit, daemon, strain, scratch):
    limited, inner, free = make_cgroup("limited"), make_cgroup("limited/inner"), make_cgroup("free")
    child, bystander = strain("held", cgroup=inner), strain("bystander", "serve", cgroup=free)
    stat = limit(limited, "cpu", 2000, child) / "cpu.stat"
    session = daemon.attach(child.pid)
    child.ask("spin")
    wait_until(lambda: number_in(stat, "nr_throttled") >= 20, "the limit to bite")
    freeze(child)
    assert top_row(daemon, child)["throttled_ns"] > SECOND / 2
    profile, ancestor = daemon.detach(session), path_of(child).removesuffix("/inner")
    daemon.ctl("save", "--since", "5m", "--pid", child.pid, "-o", scratch / "own.profd")
    for source in (profile, scratch / "own.profd"):
        rows = {row["cgroup"]: row for row in view(source, "cgroups")}
        assert rows[ancestor]["throttled_periods"] == approx(number_in(stat, "nr_throttled"), abs=2)
        assert rows[ancestor]["cpu_limit_cores"] == 0.02 and rows[ancestor]["throttled_pct"] > 50
        assert rows[path_of(child)]["throttled_ns"] == 0 and path_of(bystander) not in rows
    assert ancestor not in [
        row["cgroup"] for row in past(daemon, "cgroups", "--since", "5m", "--pid", bystander.pid)
    ]
    assert metric(daemon, "cgroup_throttled_periods_total", f'"{ancestor}"') >= 19
    assert "CPU limit held work back" in profctl("report", profile).stdout


def test_pressure_is_the_cgroups_own_figure(make_cgroup, daemon, strain):
    cgroup = make_cgroup("crowded")
    child = strain(cgroup=cgroup)
    session = daemon.attach(child.pid)
    before = number_in(cgroup / "cpu.pressure", "total=")
    os.sched_setaffinity(child.pid, {min(os.sched_getaffinity(0))})
    child.ask("spin"), child.ask("spin")
    wait_until(
        lambda: number_in(cgroup / "cpu.pressure", "total=") > before + 10**6, "a second of pressure"
    )
    freeze(child)
    (row,) = (row for row in view(daemon.detach(session), "cgroups") if row["cgroup"] == path_of(child))
    assert row["cpu_pressure_ns"] == approx(
        1000 * (number_in(cgroup / "cpu.pressure", "total=") - before), rel=0.05
    )
    assert row["memory_pressure_pct"] < 5 < row["cpu_pressure_pct"]


def test_only_the_oom_killers_victim_is_named(make_cgroup, limit, start_daemon, strain, scratch):
    (scratch / "conf").write_text("[trigger oom]\noom-kill = yes\nfor = 1h\nduration = 1s\n")
    daemon, cgroup = start_daemon("--config", scratch / "conf"), make_cgroup("small.service")
    victim, other = strain("victim", "serve", cgroup=cgroup), strain("other", "grow 5")
    limit(cgroup, "memory", 48 * MIB, victim)
    session = daemon.attach(victim.pid, other.pid)
    other.kill()
    victim.send("grow 100")
    assert victim.process.wait(PATIENCE) == -signal.SIGKILL
    profile = daemon.detach(session)
    wait_until(
        lambda: [row for row in daemon.json("list")["rows"] if row["name"] == "oom" and not row["live"]],
        "the trigger",
    )
    for source in ([profile], ["--since", "5m"], ["oom"]):
        (kill,) = daemon.json("report", *source, "-v", "cgroups")["oom_kills"]
        assert (kill["pid"], kill["comm"]) == (victim.pid, "victim")
        assert kill["resident_bytes"] == approx(48 * MIB, abs=4 * MIB)
    assert [row["comm"] for row in view(profile, "processes") if row["oom_killed"]] == ["victim"]
    assert top_row(daemon, victim)["oom_killed"] and not top_row(daemon, other)["oom_killed"]
    assert metric(daemon, "group_oom_kills_total", "small.service") == 1
    assert re.search(r"victim .* lack of memory, at (4[4-9]|5[0-2])", daemon.log.read_text())
    assert "killed victim" in profctl("report", profile).stdout


def test_triggers_fire_on_each_metric_and_on_a_stall(make_cgroup, limit, start_daemon, strain, scratch):
    conditions = {
        "big": "comm = leaker, server\nMemory = 20 MiB",
        "leak": "comm = leaker, server\nmemory_growth = 512k/s\nfor = 3s",
        "writes": "disk-write = 1M",
        "reads": "comm = writer\ndisk-read = 500 KB/s",
        "throttled": "throttled = 20%",
        "queued": "comm = held\nrun-queue = 1",
        "pressure": "comm = held\ncpu-pressure = 1 %",
        "stall": "comm = server, steady, writer\nsyscalls-drop = 90%",
        "calm": "comm = steady\nsyscalls-drop = 95%\ncpu-drop = 95%\nmemory-growth = 1M\nthrottled = 1",
    }
    text = "".join(
        f"[trigger {name}]\n{keys}\nduration = 1s\nfrequency = 49\n" for name, keys in conditions.items()
    )
    (scratch / "conf").write_text(text)
    daemon, cgroup = start_daemon("--config", scratch / "conf", "--count-syscalls", "always"), make_cgroup(
        "limited"
    )
    server, steady, writer = strain("server", "serve"), strain("steady", "serve"), strain("writer")
    leaker, held = strain("leaker", "grow 6", "leak 1"), strain("held", cgroup=cgroup)
    limit(cgroup, "cpu", 10000, held)
    os.sched_setaffinity(held.pid, {min(os.sched_getaffinity(0))})
    held.ask("spin"), held.ask("spin")

    def causes():
        return dict(re.findall(r"trigger (\w+): attach \S+ because (.*)", daemon.log.read_text()))

    wait_until(lambda: "leak" in causes(), "the leak's trigger")
    writer.ask("disk 16")
    # That takes the leaker over twelve seconds, in which the server was busy.
    wait_until(lambda: "big" in causes(), "the size's trigger")
    assert "stall" not in causes()
    server.ask("stall")
    wait_until(lambda: "stall" in causes(), "the stall's trigger")
    assert {name: cause.split()[0] for name, cause in causes().items()} == {
        **dict.fromkeys(["big", "leak"], "leaker"),
        **dict.fromkeys(["writes", "reads"], "writer"),
        **dict.fromkeys(["throttled", "queued", "pressure"], "held"),
        "stall": "server",
    }
    assert re.fullmatch(
        rf"server \({server.pid}\) fell from \d+ to \d+ system calls a second", causes()["stall"]
    )
    assert leaker.process.poll() is None and steady.process.poll() is None


@pytest.mark.parametrize(
    "line, words",
    [
        ("memory = 2", ["line 2", "such as 2G"]),
        ("disk-write = fast", ["line 2", "10M/s"]),
        ("cpu-drop = 150%", ["line 2", "1% to 100%"]),
        ("oom-kill = no", ["never fire"]),
    ],
)
def test_bad_conditions_are_refused(scratch, line, words):
    (scratch / "conf").write_text(f"[trigger a]\n{line}\n")
    places = ["--socket", scratch / "sock", "--state-dir", scratch / "state"]
    one_line_error(run(PROFD, "--config", scratch / "conf", *places, status=2), *words)


def four_seconds(path, is_new, **options):
    profile = Profile(**options)
    task = profile.task(cgroup="/a/b")
    if is_new:
        profile.covers().gauge("resident", 7 * MIB, task)
    for _ in range(4):
        profile.now += SECOND
        profile.counts(task, cpu_ns=SECOND // 2, run_queue_ns=is_new * SECOND // 4)
        if is_new:
            profile.cgroup_counts("/a", periods=10, throttled_periods=4, io_pressure_ns=SECOND // 2)
            profile.cgroup_counts("/a/bc", io_pressure_ns=SECOND)
    return profile.save(path)


def test_what_was_not_recorded_is_null_and_a_cut_keeps_its_share(scratch):
    old = four_seconds(scratch / "old.profd", False)
    new = four_seconds(scratch / "new.profd", True, start=START + 4 * SECOND)
    assert view(old, "processes")[0]["run_queue_ns"] is None is summary(old)["disk_read_bytes"]
    assert {row["throttled_pct"] for row in view(old, "cgroups")} == {None}
    assert view(new, "processes")[0]["disk_read_bytes"] == 0

    profctl("merge", old, new, "-o", scratch / "both.profd")
    assert [row["run_queue_ns"] for row in view(scratch / "both.profd", "counters")] == [None] * 4 + [
        SECOND // 4
    ] * 4
    assert "for part of this time" in profctl("report", scratch / "both.profd", "-v", "threads").stdout

    profctl("save", new, "--since", "1.5s", "--pid", 100, "-o", scratch / "cut.profd")
    for source in ([scratch / "cut.profd"], [new, "--since", "1.5s", "--pid", 100]):
        rows = {row["cgroup"]: row for row in view(source[0], "cgroups", *source[1:])}
        assert set(rows) == {"/", "/a", "/a/b"}
        assert (rows["/a"]["periods"], rows["/a"]["throttled_pct"], rows["/a"]["io_pressure_pct"]) == (
            15,
            40,
            50,
        )
        assert view(source[0], "processes", *source[1:])[0]["peak_resident_bytes"] == 7 * MIB
