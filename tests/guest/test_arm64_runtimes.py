"""What profd knows of arm64's code: runtimes, thread-local labels and disassembly."""

import os

import pytest
from arm64 import cross_build, recorder, start_guest
from harness import BUILD, PROGRAMS, folded, run, view
from profiles import by_key, samples_in, the_stack_of, user_stacks, whole_share
from runtimes import advice, chains_to, in_order

HAS_LEAK = "sed -n /main.newSession/p | read row"  # the guest has no grep
TLS_MODELS = {
    "descriptors": [],
    "general-dynamic": ["-mtls-dialect=trad"],
    "initial-exec": ["-ftls-model=initial-exec", "-Wl,-Bsymbolic"],
}
# The command, the prefix of a function's name, and the frames around `callback` on the way to `compare`.
SCRIPTS = {
    "php": ("php8.2 -n /opt/scenes.php", "", "{main}", ("usort",)),
    "ruby": (
        "ruby3.1 --disable-gems /opt/scenes.rb",
        "Object#",
        "<main>",
        ("Array#sort", "block in Object#callback"),
    ),
}


def build_go(source, path):
    settings = {"GOCACHE": str(BUILD / "go-cache"), "GOARCH": "arm64", "CGO_ENABLED": "0"}
    run("/usr/bin/go", "build", "-ldflags=-s -w", "-o", path, source, env={**os.environ, **settings})
    return path


@pytest.fixture(scope="module")
def guest(tmp_path_factory, build):
    folder = tmp_path_factory.mktemp("guest")
    files = [
        *PROGRAMS.glob("scenes.*"),
        PROGRAMS / "nodeish.js",
        *(build_go(PROGRAMS / f"{name}.go", folder / f"{name}-go") for name in ("labelled", "grower")),
        cross_build(build, "workload.c"),
        cross_build(build, "labelled.c", "-DHOST", name="host"),
        *(
            cross_build(build, "labelled.c", "-DLIBRARY", "-shared", "-fPIC", *flags, name=f"{model}.so")
            for model, flags in TLS_MODELS.items()
        ),
    ]
    with start_guest(folder, files) as guest:
        yield guest


@pytest.fixture
def record(guest, scratch):
    return recorder(guest, scratch)


@pytest.mark.parametrize("command", ["/opt/labelled-go", *(f"/opt/host /opt/{m}.so" for m in TLS_MODELS)])
def test_labels_are_found(record, command):
    profile = record(f"sh -c '{{ yes warm | head -n 100; yes tenants | head -n 3; }} | {command}'")
    for tenant in "acme", "globex":
        flags = ("--focus", f"for_{tenant}$", "--group-by", "label:tenant")
        assert list(by_key(profile, "labels", "label:tenant", *flags)) == [tenant]
    assert whole_share(profile, "--focus", "for_acme$", in_guest=True) == 1


def test_go_s_heap_profile_is_read(guest, scratch):
    pid = guest.text("mkfifo /tmp/in; /opt/grower-go leak 0<>/tmp/in > /dev/null 2>&1 & echo $!")
    try:
        session = guest.json(f"profctl attach {pid} -e alloc --json")["id"]
        guest.wait_until(f"sleep 2; profctl report {session} -v allocations | {HAS_LEAK}")
        guest.run(f"profctl detach {session} -o /tmp/go.profd")
    finally:
        guest.run(f"kill {pid}")
    profile = guest.fetch("/tmp/go.profd", scratch)
    assert by_key(profile, "allocations", "function")["main.newSession"]["live_bytes"] > 0
    chains = chains_to(profile, "main.remember", "-e", "alloc")
    assert {chain[-2:] for chain in chains} == {("main.main", "main.remember")}, user_stacks(profile)


def test_the_cost_of_a_loop_lies_in_its_instructions(guest, record):
    profile = record("/opt/workload 'alpha 500'")
    assert the_stack_of(profile, "alpha")[0] == "_start"
    rows = guest.json("profctl report /tmp/run.profd -v disassembly --focus '^alpha$' --json")["rows"]
    (back,) = (row for row in rows if row["target"] and row["target"] < row["address"])
    loop = [row for row in rows if back["target"] <= row["address"] <= back["address"]]
    assert any(row["instruction"].startswith("mul") for row in loop)
    total = next(row for row in view(profile, "functions") if row["function"] == "alpha")["exclusive"]
    assert sum(row["exclusive"] for row in loop) > 0.9 * total


@pytest.fixture(scope="module")
def scripts(guest, tmp_path_factory):
    """In one session, because an emulated CPU is slow to verify the programs for waits."""
    scenes = "warm_up " * 10 + "callback callback callback nap"
    commands = "; ".join(f"{command} {scenes}" for command, *_ in SCRIPTS.values())
    return recorder(guest, tmp_path_factory.mktemp("scripts"))(f"sh -ec '{commands}'", "-e cpu,waits")


@pytest.mark.parametrize("language", SCRIPTS)
def test_an_interpreter_s_frames_lie_among_native_ones(scripts, language):
    command, prefix, top, sorter = SCRIPTS[language]
    chain, own = (top, f"{prefix}callback", *sorter, f"{prefix}compare"), ("--comm", command.split()[0])
    assert list(chains_to(scripts, chain[-1], *own, "--runtime-only")) == [chain]
    assert all(in_order(stack, "_start", *chain) for stack in chains_to(scripts, chain[-1], *own))
    assert (top, f"{prefix}nap") in chains_to(scripts, f"{prefix}nap", *own, "-e", "waits", "--runtime-only")


def test_perl_has_native_frames_and_says_why(record):
    """Its layout is known only for x86-64."""
    profile = record("perl /opt/scenes.pl warm_up callback callback callback")
    assert samples_in(profile, "Perl_runops_standard") > 20 and not samples_in(profile, "main::callback")
    assert "cannot read the frames of Perl" in advice(profile)["perl_frames"]["finding"]


@pytest.mark.parametrize("tier", ["--jitless", "--no-turbo-inlining"])
def test_javascript_has_its_true_callers(record, tier):
    profile = record(f"node {tier} /opt/nodeish.js chain 3")
    stacks = [(frames, samples) for frames, samples in folded(profile, "--runtime-only") if "leaf" in frames]
    right = sum(samples for frames, samples in stacks if frames[-3:] == ["outer", "middle", "leaf"])
    unread = sum(samples for frames, samples in stacks if "[unread JavaScript frames]" in frames)
    assert right > 20 and right + unread == sum(samples for _, samples in stacks), stacks
    assert whole_share(profile, "--focus", "^outer$", in_guest=True) == 1
