"""Source lines and inlined functions in history, which must not depend on the files that are there later."""

import shutil
import struct
from pathlib import Path

from fleet import past
from harness import children_of, run, view, wait_until


def install(program, folder):
    """Stripped, with its debug file beside it. Both are replaced by renaming, as a package manager does."""
    run("objcopy", "--only-keep-debug", program, folder / "new.debug")
    (folder / "new.debug").rename(folder / "app.debug")
    run("objcopy", "-S", "--add-gnu-debuglink=app.debug", program, "new", cwd=folder)
    return (folder / "new").rename(folder / "app")


def source_line(text):
    lines = (Path(__file__).parent.parent / "programs/workload.c").read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if text in line)


def check_lines(rows, names):
    """Each spinner is one line of the source, and is called through the inlined spin_for."""
    for name in names:
        assert {row["line"] for row in rows if row["function"] == name} == {source_line(f"SPINNER({name})")}
        call = source_line(f"spin_for({name},")
        assert [row for row in rows if (row["function"], row["line"]) == ("run_command", call)]
    assert [row for row in rows if row["function"] == "spin_for" and row["file"].endswith("spin.h")]


def test_lines_outlast_a_deploy_of_the_program_and_its_debug_file(
    start_daemon, start_workload, build, scratch
):
    daemon = start_daemon("--frequency", 199)
    old = start_workload(install(build("workload.c", "-g"), scratch))
    old.ask("alpha 100")
    check_lines(past(daemon, "lines", "--since", "10m", "--pid", old.pid), ["alpha"])

    # The old process runs on, into code that it has not run before, after the worker has closed its files.
    new = start_workload(install(build("workload.c", "-g", "-O1"), scratch))
    workers = [pid for pid, name in children_of(daemon.pid).items() if name == "profd-worker"]
    run("kill", "-KILL", *workers)
    old.ask("beta 100"), new.ask("omega 100")
    past(daemon, "processes", "--since", "10m")
    old.finish(), new.finish()
    (scratch / "app").unlink(), (scratch / "app.debug").unlink()
    check_lines(past(daemon, "lines", "--since", "10m", "--pid", old.pid), ["alpha", "beta"])
    check_lines(past(daemon, "lines", "--since", "10m", "--pid", new.pid), ["omega"])


def test_lines_that_were_put_off_reach_the_disk_unasked_once_the_program_exits(
    start_daemon, start_workload, build, scratch
):
    daemon, program = start_daemon("--frequency", 199), shutil.copy(
        build("workload.c", "-g"), scratch / "app"
    )
    child = start_workload(program)
    child.ask("alpha 100")
    past(daemon, "lines", "--since", "10m")
    child.ask("beta 100"), child.ask("omega 100")
    child.finish()
    Path(program).unlink()

    def holds_it():
        return str(program) in run("ls", "-l", f"/proc/{daemon.pid}/fd", status=None).stdout

    wait_until(lambda: not holds_it(), "profd to let go of the deleted program")
    daemon.stop()
    (segment,) = (daemon.state / "history/segments").glob("*.profd")
    check_lines(view(segment, "lines", "--pid", child.pid, "--limit", 0), ["alpha", "beta", "omega"])


def test_debug_info_that_unpacks_to_too_much_costs_only_the_lines(
    start_daemon, start_workload, build, scratch
):
    run("objcopy", "--compress-debug-sections=zlib-gabi", build("workload.c", "-g"), scratch / "app")
    sections = run("readelf", "-SW", scratch / "app").stdout
    offset = int(sections.split(".debug_info")[1].split()[2], 16)
    with open(scratch / "app", "r+b") as file:
        file.seek(offset + 8)
        file.write(struct.pack("<Q", 300 * 2**20))
    daemon, child = start_daemon("--frequency", 199), start_workload(scratch / "app")
    child.ask("alpha 100")
    assert past(daemon, "functions", "--since", "10m", "--pid", child.pid)[0]["function"] == "alpha"
    assert "too much for history" in daemon.ctl("report", "--since", "10m", "-v", "symbols", "--json").stdout
