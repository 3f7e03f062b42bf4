"""What profctl explain makes of simulated machines. Most tests ask it about seconds 60 to 120."""

import datetime
import json
import re
import shlex

import pytest
from harness import one_line_error, profctl
from simulated import MIB, Machine, during
from synthetic import SECOND, START

IDLE = "main;serve;next_request;libc!epoll_wait"
QUERY = "main;serve;handle;load_user;query;libc!poll"
MUTEX = "main;serve;handle;update_cache;libc!pthread_mutex_lock"
FSYNC = "main;serve;handle;commit;flush_log;libc!fdatasync"
WORK = {"main;serve;handle;parse": 0.1, "main;serve;handle;render;libc!memcpy": 0.15}
KEYS = {
    "rank",
    "kind",
    "comm",
    "function",
    "cause",
    "before",
    "after",
    "unit",
    "since",
    "until",
    "text",
    "next",
}


def incident(value, otherwise=0):
    return during(60, 120, value, otherwise)


def scaled(rates, factor):
    return {stack: incident(rate * factor, rate) for stack, rate in rates.items()}


@pytest.fixture
def machine():
    return Machine(120)


@pytest.fixture
def explain(scratch):
    def ask(machine, *options):
        ask.path = machine.save(scratch / "machine.profd", {60: "slow"})
        ask.table = json.loads(
            profctl("explain", ask.path, "--json", *(options or ["--since", "slow"])).stdout
        )
        assert ask.table["view"] == "findings"
        for rank, row in enumerate(ask.table["rows"], 1):
            assert KEYS <= set(row) and row["rank"] == rank
            assert profctl(*shlex.split(row["next"])[1:]).stderr == ""
        return ask.table["rows"]

    return ask


def gist(rows):
    return [(row["role"], row["comm"], row["function"]) for row in rows]


def second_of(time):
    return datetime.datetime.fromisoformat(time).timestamp() - START / SECOND


def test_a_slow_path_is_named_by_its_innermost_own_function(machine, explain):
    slow = {"main;serve;handle;render;sort_rows;libc!qsort": incident(0.6)}
    machine.process("api", {**WORK, **slow}, {IDLE: incident(0.15, 0.75)}, syscalls=900)
    [row] = explain(machine)
    assert (row["kind"], row["role"], row["function"], row["unit"]) == (
        "cpu",
        "higher_cost",
        "sort_rows",
        "cores",
    )
    assert row["before"] == 0 and row["after"] == pytest.approx(0.6, rel=0.1)
    assert (second_of(row["since"]), second_of(row["until"])) == (60, 120)
    assert "same load" in row["text"] and "under render < handle" in row["text"]


def test_a_slow_path_in_a_saturated_server_is_found_though_its_total_is_level(machine, explain):
    cpu = {"main;serve;handle;parse": incident(0.3, 1), "main;serve;handle;retry": incident(0.7)}
    machine.process("api", cpu, syscalls=incident(300, 1000))
    assert gist(rows := explain(machine)) == [("higher_cost", "api", "retry")]
    assert "got less done" in rows[0]["text"]


def test_more_load_is_told_from_a_higher_cost(machine, explain):
    machine.process("api", scaled(WORK, 3), {IDLE: incident(0.25, 0.75)}, syscalls=incident(2700, 900))
    machine.process("db", scaled(WORK, 3), syscalls=900)
    assert {row["comm"]: row["role"] for row in explain(machine)} == {"api": "more_load", "db": "higher_cost"}


@pytest.mark.parametrize("call", ["epoll_wait", "accept4", "pthread_cond_wait", "recv", "nanosleep"])
def test_workers_with_less_to_do_are_no_finding(machine, explain, call):
    waits = {f"main;serve;next_request;libc!{call}": incident(3.9, 1.5), QUERY: incident(0.05, 1.5)}
    machine.process("api", scaled(WORK, 0.03), waits, syscalls=incident(30, 900))
    assert explain(machine) == []
    assert explain.table["notes"][0] == "Nothing unusual was found." and "api" in explain.table["notes"][1]


def test_a_shell_that_runs_a_command_is_no_finding(machine, explain):
    prompt, child = "main;read_command;libc!pselect", "main;run;execute;wait_for;libc!wait4"
    machine.process("bash", waits={prompt: incident(0, 1), child: incident(1)})
    machine.process("sleep", waits={"main;libc!nanosleep": incident(1, 0.02)}, voluntary_switches=5)
    assert explain(machine) == []


@pytest.mark.parametrize("others, found", [(900, []), (100, ["pause_between_writes"])])
def test_a_paced_background_job_counts_only_if_the_rest_suffers(machine, explain, others, found):
    machine.process("db", WORK, {IDLE: 4}, voluntary_switches=incident(others, 900))
    idle, paced = (
        "main;checkpointer;libc!epoll_wait",
        "main;checkpointer;pause_between_writes;libc!epoll_wait",
    )
    machine.process("db", waits={idle: incident(0, 1), paced: incident(1)}, voluntary_switches=incident(10))
    assert [row["function"] for row in explain(machine)] == found


def test_a_saturated_server_that_runs_out_of_work_is_no_finding(machine, explain):
    machine.process("api", scaled(WORK, 0.03), {IDLE: incident(3.9), QUERY: incident(0.05, 3)})
    assert explain(machine) == []


def test_a_lock_outranks_its_callers_and_the_idle(machine, explain):
    lock = "main;serve;run_query;lock_row;sleep_on_lock;wait_for_event;libc!epoll_wait"
    idle = "main;serve;read_query;wait_for_event;libc!epoll_wait"
    machine.process("db", scaled(WORK, 0.1), {lock: incident(3.8), idle: incident(0.2, 3.7)})
    machine.process("api", scaled(WORK, 0.1), {QUERY: incident(40, 0.5), IDLE: incident(0.1, 39)})
    machine.process("proxy", scaled(WORK, 0.1), {IDLE: incident(0.98, 0.6)})
    assert gist(rows := explain(machine)) == [("blocked", "db", "sleep_on_lock"), ("caller", "api", "query")]
    assert rows[0]["kind"] == "wait" and rows[0]["after"] == pytest.approx(3.8, rel=0.1)


def test_a_slow_backend_is_found_where_waiting_for_it_was_the_commonest_wait(machine, explain):
    machine.process("api", scaled(WORK, 0.2), {QUERY: incident(3.9, 2.3), IDLE: incident(0, 1.2)})
    assert gist(explain(machine)) == [("caller", "api", "query")]


def test_a_stalled_disk_outranks_the_lock_that_is_held_meanwhile(machine, explain):
    waits = {FSYNC: incident(0.95, 0.05), MUTEX: incident(30), IDLE: incident(1, 31)}
    machine.process("db", scaled(WORK, 0.1), waits)
    machine.process("backup", {"main;copy": 0.02}, born=60, disk_written_bytes=80 * MIB)
    rows = explain(machine)
    assert gist(rows)[:2] == [("disk_wait", "db", "flush_log"), ("blocked", "db", "update_cache")]
    assert rows[0]["cause"] == "backup" and (rows[2]["kind"], rows[2]["comm"]) == ("io", "backup")


def test_a_neighbour_is_named_even_when_the_filter_leaves_it_out(machine, explain):
    machine.process("api", WORK, run_queue_ns=incident(0.6 * SECOND, 0.01 * SECOND))
    machine.process("encoder", {"main;encode": 1.7}, born=60, run_queue_ns=5 * SECOND)
    assert gist(explain(machine)) == [("crowded_out", "api", None), ("new_work", "encoder", "encode")]
    [row] = json.loads(profctl("explain", explain.path, "--since", "slow", "--comm", "api", "--json").stdout)[
        "rows"
    ]
    assert (row["kind"], row["cause"]) == ("runqueue", "encoder")


@pytest.mark.parametrize("born", [None, 58])
@pytest.mark.parametrize("early_share", [0.02, 0.4])
def test_a_neighbours_first_moments_are_no_earlier_load(machine, explain, born, early_share):
    def rising_to(rate):
        return lambda second: rate * (1 if second >= 60 else early_share if second >= 58 else 0)

    machine.process("api", WORK, run_queue_ns=incident(0.6 * SECOND, 0.01 * SECOND))
    cpu, calls = {"main;encode": rising_to(1.7)}, rising_to(60_000)
    machine.process("encoder", cpu, born=born, syscalls=calls, run_queue_ns=rising_to(5 * SECOND))
    assert gist(explain(machine)) == [("crowded_out", "api", None), ("new_work", "encoder", "encode")]


def test_more_load_outranks_the_queue_that_it_makes(machine, explain):
    for comm, factor in [("api", 5), ("db", 2)]:
        delay = incident(SECOND, 0.01 * SECOND)
        machine.process(comm, scaled(WORK, factor), syscalls=incident(900 * factor, 900), run_queue_ns=delay)
    assert gist(explain(machine))[0][:2] == ("more_load", "api")


@pytest.mark.parametrize(
    "db_load, before, after, first",
    [(4, 0.2, 0.9, "more_load"), (4, 0.05, 3, "disk_wait"), (1, 0.2, 0.9, "disk_wait")],
)
def test_more_load_outranks_a_disk_wait_that_grew_with_it(machine, explain, db_load, before, after, first):
    machine.process("api", scaled(WORK, 4), syscalls=incident(3600, 900))
    waits = {FSYNC: incident(after, before), IDLE: incident(4 - after, 4 - before)}
    machine.process("db", {"main;serve;handle": 0.02}, waits, syscalls=incident(300 * db_load, 300))
    roles = [row["role"] for row in explain(machine)]
    assert roles[0] == first and sorted(roles) == ["disk_wait", "more_load"]


def test_a_main_thread_that_only_waits_is_not_the_workers_idle_wait(machine, explain):
    waits = {
        "libc!pthread_cond_wait": 1,
        "client;libc!nanosleep": incident(7, 3),
        "client;call;libc!recv": incident(1, 5),
    }
    machine.process("clients", WORK, waits)
    assert explain(machine) == []


def test_a_limit_on_an_ancestor_explains_the_run_queue(machine, explain):
    machine.process("api", WORK, cgroup="/pod/api", run_queue_ns=incident(3 * SECOND))
    throttled = dict(length=2 * SECOND, cpu_limit_milli=250, throttled_ns=SECOND)
    machine.every_tick(lambda profile, second: second >= 60 and profile.cgroup_counts("/pod", **throttled))
    [row] = explain(machine)
    assert (row["kind"], row["comm"], row["cause"]) == (
        "throttled",
        "api",
        "the CPU limit of 0.25 cores on /pod",
    )


def test_a_leak_is_told_from_a_collected_heap_and_a_full_cache(machine, explain):
    machine.process("leaky", WORK, resident=lambda second: (100 + max(second - 60, 0)) * MIB)
    machine.process("collected", WORK, resident=lambda second: (200 + second % 20 * 10) * MIB)
    machine.process("cache", WORK, resident=lambda second: min(second, 40) * 10 * MIB + MIB)
    [row] = explain(machine)
    assert (row["kind"], row["comm"]) == ("memory", "leaky") and row["after"] == pytest.approx(MIB, rel=0.1)


def test_a_leak_that_began_long_ago_is_found(machine, explain):
    machine.process("leaky", WORK, resident=lambda second: (50 + second) * MIB)
    assert gist(explain(machine)) == [("growth", "leaky", None)]
    hunt = explain.table["rows"][0]["record"]
    assert re.fullmatch(
        r"profctl attach \d+ -e alloc:128K -d 30s -o (\S+) && profctl report \1 -v leaks", hunt
    )
    assert f"Next: {hunt}\n" in profctl("explain", explain.path, "--since", "slow").stdout


def test_a_kill_comes_first(machine, explain):
    victim = machine.process("api", WORK, resident=lambda second: (100 + 9 * max(second - 60, 0)) * MIB)
    machine.every_tick(lambda profile, second: second == 100 and profile.oom_kill(victim, 512 * MIB))
    assert gist(rows := explain(machine)) == [("killed", "api", None), ("growth", "api", None)]
    assert "512 MiB" in rows[0]["text"] and second_of(rows[0]["since"]) == 102


def test_a_storm_is_laid_to_the_parent_and_explains_its_children(machine, explain):
    machine.process("cron", {"main;spawn_job;libc!fork": incident(0.3)})

    def fork(profile, second):
        for i in range(200 if second >= 60 else 2):
            profile.now = second * SECOND + i * SECOND // 100 + 1
            born = 1000 * SECOND + profile.now
            child = profile.task(
                1000 + second * 200 + i, comm="job", parent=(101, "cron"), born=born, parent_born=5
            )
            profile.counts(child, cpu_ns=SECOND // 200, minor_faults=900)

    machine.every_tick(fork)
    [row] = explain(machine)
    assert (row["kind"], row["comm"], row["function"]) == ("processes", "cron", "spawn_job")
    assert row["after"] == pytest.approx(100, rel=0.05) and "mostly job" in row["text"]


def test_it_finds_when_within_a_long_range(explain):
    machine = Machine(3000)
    machine.process(
        "api", {"main;serve": 0.02}, {MUTEX: during(1900, 1960, 2), IDLE: during(1900, 1960, 0, 2)}
    )
    machine.process("cron", {"main;rotate": lambda second: 0.9 * (second % 300 < 30)})
    [row] = explain(machine, "--since", "1h")
    assert row["function"] == "update_cache"
    assert (second_of(row["since"]), second_of(row["until"])) == pytest.approx((1900, 1960), abs=4)


def test_an_incident_that_began_before_the_range_is_still_found(machine, explain):
    machine.process("api", WORK, {MUTEX: during(40, 120, 2), IDLE: during(40, 120, 0, 2)})
    [row] = explain(machine)
    assert second_of(row["since"]) == 40


def test_without_a_baseline_the_earlier_half_is_the_usual_one(machine, explain):
    machine.process(
        "api", WORK, {MUTEX: incident(2), "main;serve;handle;pace;libc!nanosleep": incident(0, 2)}
    )
    assert gist(explain(machine, "--since", "1h")) == [("blocked", "api", "update_cache")]


def test_a_named_baseline_alone_is_the_reference(machine, explain):
    machine.process("api", WORK, {MUTEX: during(20, 120, 2), IDLE: during(20, 120, 0, 2)})
    assert explain(machine, "--around", "slow", "--window", "30s") == []
    options = ["--since", "slow", "--baseline-since", "slow-1m", "--baseline-until", "slow-40s"]
    [row] = json.loads(profctl("explain", explain.path, "--json", *options).stdout)["rows"]
    assert (row["function"], row["before"], second_of(row["since"])) == ("update_cache", 0, 60)


def test_a_pause_is_not_taken_for_a_quiet_time(machine, explain):
    machine.process("api", {stack: during(20, 56, 0, rate) for stack, rate in WORK.items()})
    machine.every_tick(lambda profile, second: second == 18 and profile.pause(36 * SECOND, "process", 101))
    assert explain(machine) == []


def test_chance_makes_no_finding(explain):
    for seed in range(10):
        machine = Machine(80, seed)
        for i in range(10):
            waits = {IDLE: 1.3, QUERY: 0.05 * i, MUTEX: 0.1, FSYNC: 0.2}
            machine.process(f"api{i}", {f"main;serve;f{j}": 0.02 for j in range(4)}, waits, syscalls=500)
        assert explain(machine) == [], seed


def test_filters_on_stacks_and_events_hold(machine, explain):
    machine.process(
        "api", {"main;serve;retry": incident(0.7, 0.01)}, {MUTEX: incident(2), IDLE: incident(0, 2)}
    )
    assert len(explain(machine)) == 2
    for options, function in [(["-e", "waits"], "update_cache"), (["--ignore", "update_cache"], "retry")]:
        rows = json.loads(profctl("explain", explain.path, "--json", "--since", "slow", *options).stdout)[
            "rows"
        ]
        assert [row["function"] for row in rows] == [function]


def test_names_stay_text(machine, explain):
    machine.process("a\033[2J'$(b)", {"main;x\033]0;y\a": incident(0.7, 0.01)})
    explain(machine)
    text = profctl("explain", explain.path, "--since", "slow").stdout
    assert "\033" not in text and "\n1. " in text and "\nNext: profctl report " in text


@pytest.mark.parametrize(
    "options, words",
    [
        (["--window", "5s"], "--around"),
        (["--around", "slow", "--since", "1m"], "leave out"),
        (
            ["--since", "slow", "--baseline-since", "slow+1s", "--baseline-until", "slow+9s"],
            "within the range",
        ),
        (["--since", "slow", "--baseline-since", "nonsense"], "for the baseline"),
        (["-e", "alloc"], "cpu, waits or wall"),
        (["-f", "html"], "profctl open"),
    ],
)
def test_bad_options_are_refused(machine, scratch, options, words):
    machine.process("api", WORK)
    one_line_error(
        profctl("explain", machine.save(scratch / "a.profd", {60: "slow"}), *options, status=2), words
    )
