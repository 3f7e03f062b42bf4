"""No one process or client blinds history or pushes it out."""

import contextlib
import shutil
import time

import pytest
from fleet import connect_locally, past, past_calls, past_ms, send
from harness import one_line_error, run, wait_until
from profiles import about
from synthetic import COUNTERS, SECOND, Profile

QUARTER = 2**18  # of the history of `small`


@pytest.fixture
def small(start_daemon, start_workload):
    """A daemon with little room, whose history begins with the 111 calls of its `bystander`."""
    daemon = start_daemon("--history-size", "1M", "--count-syscalls", "always")
    daemon.bystander = start_workload()
    daemon.bystander.ask("getppid 111")
    daemon.ctl("mark", "flood")
    return daemon


def losses(daemon):
    return {kind: count for kind, count in daemon.json("status")["losses"].items() if count}


def check_unharmed(daemon):
    daemon.bystander.ask("getppid 2000")
    assert past_calls(daemon, "--since", "1h", "--comm", "workload") == 2111
    assert daemon.json("status")["history"]["size_bytes"] < QUARTER


def request(daemon, method, path, body=None):
    return send(connect_locally(daemon), method, path, body).status


def test_a_flood_of_renames_costs_only_its_own_names(small, build):
    pid = run(build("flood.c"), "renames", 500_000).stdout.strip()
    check_unharmed(small)
    assert past_calls(small, "--since", "flood", "--pid", pid) == 500_000
    lost = losses(small)
    # The kernel also reports each rename among the mappings, whose buffer a starved daemon lets fill.
    assert lost["renames"] > 450_000 and set(lost) <= {"renames", "task_identities", "mappings"}
    assert "renames" in small.ctl("report", "--since", "flood").stdout


def test_a_sample_has_the_name_of_its_moment_even_past_the_limit_on_renames(start_daemon, spawn, workload):
    daemon = start_daemon("--frequency", 1999)
    renames = [f"rename n{i}" for i in range(5000)]
    run(workload, *renames, "rename first", "alpha 100", *renames, "rename second", "beta 100")
    assert losses(daemon)["renames"]
    for name, own, other in [("first", "alpha", "beta"), ("second", "beta", "alpha")]:
        assert past_ms(daemon, own, "--since", "1m", "--comm", name) in about(100)
        assert not past_ms(daemon, other, "--since", "1m", "--comm", name)


@pytest.mark.parametrize("kind", ["threads", "children"])
def test_a_flood_of_tasks_is_folded_and_keeps_its_totals(small, build, start_workload, kind):
    pid = int(run(build("flood.c"), kind, 15000).stdout)
    check_unharmed(small)
    assert past_calls(small, "--since", "flood", "--comm", "flood") == 15000
    rows = past(small, "threads", "--since", "flood", "--comm", "flood")
    # Once a parent is past its quota, its own later names may be folded too.
    assert {row["pid"] for row in rows if not row["tid"]} | {pid} == {pid, pid if kind == "threads" else 0}
    assert (
        not all(row["tid"] for row in rows) and len(rows) < 2000 and losses(small)["task_identities"] > 13000
    )

    newcomer = start_workload()
    newcomer.ask("getppid 7")
    assert past_calls(small, "--since", "flood", "--pid", newcomer.pid) == 7


def test_a_flood_of_stacks_keeps_its_innermost_frames(small, build):
    pid = run(build("flood.c"), "stacks", 3000).stdout.strip()
    small.bystander.ask("alpha 300")
    check_unharmed(small)
    assert past_ms(small, "leaf", "--since", "flood", "--pid", pid) > 1500 and losses(small)["frames"]
    only = ["--since", "flood", "--pid", small.bystander.pid]
    assert past_ms(small, "main", *only) >= past_ms(small, "alpha", *only) > 0


def test_a_flood_of_marks_is_refused_and_short_ones_still_fit(small):
    texts = (f"{i}".ljust(1000, "x") for i in range(1000))
    statuses = [request(small, "POST", "/v1/marks", {"text": text}) for text in texts]
    kept = sum(status < 300 for status in statuses)
    assert 10 < kept < 100 and losses(small)["marks"] == 1000 - kept
    one_line_error(small.ctl("mark", "y" * 1000, status=1), "not kept", "history-size")
    small.ctl("mark", "deploy")
    check_unharmed(small)
    assert len(past(small, "marks", "--since", "1h")) == len(["start", "flood", "deploy"]) + kept


def test_a_flood_of_pauses_is_refused_and_resuming_never_is(small):
    def is_refused():
        statuses = [request(small, "POST", f"/v1/{verb}", {}) for verb in ("pause", "resume") * 50]
        assert set(statuses[1::2]) == {200}
        return statuses[-2] != 200

    wait_until(is_refused, "a pause to be refused")
    check_unharmed(small)


def test_polling_adds_no_counts_to_history(small):
    before = small.json("status")["history"]["size_bytes"]
    with contextlib.closing(connect_locally(small)) as connection:
        for _ in range(3000):
            connection.request("GET", "/metrics")
            assert b"profd_losses_total" in connection.getresponse().read()
    check_unharmed(small)
    # Each request's counts of the client, the server and the collector would take 100 KiB.
    assert small.json("status")["history"]["size_bytes"] - before < 40 * 1024


@pytest.mark.thorough
def test_a_flood_that_was_written_without_a_quota_can_be_read(daemon):
    renames, start = 1_400_000, time.time_ns() - 600 * SECOND
    profile = Profile(start=start).sample("main;work", 10).counts(calls={"getppid": 111})
    task_lines = []
    for name in ("ping", "pong"):
        profile.task(200, comm=name)
        task_lines.append(profile.records[-1])
    values = " ".join(str(int(name == "syscalls")) for name in COUNTERS)
    flood = (f"{task_lines[i % 2]}\ncounts {profile.now} {i + 3} {values}\n" for i in range(renames))
    daemon.stop()
    folder = daemon.state / "history" / "segments"
    shutil.rmtree(folder)
    folder.mkdir()
    profile.save(folder / f"00000001-{start}-00000001-{SECOND}.profd", more=flood)
    daemon.start()

    assert past_calls(daemon, "--since", "1h", "--comm", "app") == 111
    rows = past(daemon, "processes", "--since", "1h", "--until", "5m")
    assert {row["pid"]: row["syscalls"] for row in rows} == {100: 111, 200: renames}
