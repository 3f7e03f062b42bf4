"""How often profctl explain puts a planted cause first, and how often it finds something in a quiet time."""

import json
import os
import tempfile
import time
from pathlib import Path

from harness import Daemon
from incidents import INCIDENTS, Shop, leads, play

SECONDS = 20
ROUNDS = int(os.environ.get("ROUNDS", 1))
QUIET_RANGES = int(os.environ.get("QUIET_RANGES", 20))
SETTLING_SECONDS = 3


def findings(daemon, *options):
    return json.loads(daemon.ctl("explain", "--json", *options).stdout)["rows"]


def first_text(rows):
    return rows[0]["text"] if rows else "none"


def score_incidents(daemon, shop):
    """Each is asked about twice: with its exact times, and within a range three times as long."""
    print(f"{'incident':16}{'exact':7}{'within':8}first finding")
    for name in list(INCIDENTS) * ROUNDS:
        exact = findings(daemon, *play(daemon, shop, name, SECONDS))
        time.sleep(SECONDS)
        loose = findings(daemon, "--since", f"{name} began-{SECONDS}s", "--until", f"{name} ended+{SECONDS}s")
        verdicts = ["right" if leads(rows, INCIDENTS[name].expected) else "WRONG" for rows in (exact, loose)]
        print(f"{name:16}{verdicts[0]:7}{verdicts[1]:8}{first_text(exact)}", flush=True)
        if not leads(loose, INCIDENTS[name].expected):
            print(f"{'':31}in the longer range: {first_text(loose)}", flush=True)
        time.sleep(SECONDS)


def score_quiet_ranges(daemon):
    alarms = 0
    time.sleep(SECONDS)
    for _ in range(QUIET_RANGES):
        time.sleep(SECONDS)
        rows = findings(daemon, "--since", f"{SECONDS}s")
        alarms += bool(rows)
        for row in rows:
            print("in a quiet range:", row["text"], flush=True)
    print(f"{alarms} of {QUIET_RANGES} quiet ranges had a finding (target: at most one in twenty)")


with tempfile.TemporaryDirectory(prefix="profd-bench-") as folder:
    Path(folder).chmod(0o755)
    (Path(folder) / "shop").mkdir()
    shop, daemon = Shop(Path(folder) / "shop"), Daemon(folder)
    try:
        time.sleep(SETTLING_SECONDS)
        score_quiet_ranges(daemon)
        score_incidents(daemon, shop)
    finally:
        daemon.stop()
        shop.close()
