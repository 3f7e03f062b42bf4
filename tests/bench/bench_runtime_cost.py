"""What always-on collection costs real programs in each runtime, and what they cost the daemon."""

import subprocess
import time

import bench_java
import bench_node
import bench_runtimes
import bench_scripts
from harness import run
from measure import MIB, daemon_memory, daemon_seconds, interleave, mib
from measure import print_head, print_row, running_daemon, scratch_folder, spread, verdict, verdict_at_most

DEFAULT_RATE = 49
# A slowdown of 1% is lost in the noise, so it is measured at this many times the rate, and divided.
MAGNIFIED = 50
RUNS = 6
SECONDS = 45
MEMORY_TARGET = 48 * MIB


def programs(folder):
    bench_java.write_sources(folder, classes=20)
    scripts = bench_scripts.programs(folder)
    return {
        "javac": bench_java.javac(folder),
        "tsc": bench_node.check_web_page(),
        "Python": bench_runtimes.work(folder),
        **{name: scripts[name] for name in ("Twig", "rdoc", "pod2man")},
    }


def own_seconds(folder, *command):
    """The CPU time of the last program of a command, which includes the BPF programs that interrupt it."""
    run(*command, status=None)
    return sum(map(float, (folder / "seconds").read_text().split()[-2:]))


def measure_slowdown(folder, commands):
    print_head(f"CPU time added to a program at {DEFAULT_RATE} Hz", "Program", "Slowdown (target 1%)")
    for name, command in commands.items():
        timed = ["/usr/bin/time", "-o", folder / "seconds", "-f", "%U %S", *command]
        profiled = [*bench_java.under_profd(folder, MAGNIFIED * DEFAULT_RATE), *timed]
        pairs = interleave(
            lambda: own_seconds(folder, *timed), lambda: own_seconds(folder, *profiled), rounds=RUNS
        )
        added = [(slow / plain - 1) / MAGNIFIED for plain, slow in zip(*pairs)]
        print_row(name, f"{spread(added, 100, '%')}, {verdict_at_most(added, 0.01)}")


def measure_daemon(commands):
    with running_daemon() as daemon:
        started, peak, end, before = {}, 0, time.monotonic() + SECONDS, daemon_seconds(daemon)
        while time.monotonic() < end:
            for name, command in commands.items():
                if name not in started or started[name].poll() is not None:
                    started[name] = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
            peak = max(peak, sum(daemon_memory(daemon)))
            time.sleep(0.1)
        cores = (daemon_seconds(daemon) - before) / SECONDS
        for process in started.values():
            process.kill()
            process.wait()
    title = f"The default daemon for {SECONDS} s, while all of them run again and again"
    print_head(title, f"Peak memory (target {MEMORY_TARGET // MIB} MiB)", "CPU of one core")
    print_row(f"{mib(peak)}, {verdict(peak <= MEMORY_TARGET)}", f"{cores:.2%}")


def main():
    with scratch_folder() as folder:
        commands = programs(folder)
        measure_daemon(commands)
        measure_slowdown(folder, commands)


if __name__ == "__main__":
    main()
