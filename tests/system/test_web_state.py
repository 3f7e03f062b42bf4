"""The page follows the daemon's true state, and its controls do what was meant, once."""

import contextlib
import signal
import time
from datetime import datetime, timedelta

import pytest
from browser import Opened
from fleet import call, free_port, make_certificate, private_file
from harness import summary, view, wait_until
from selenium.webdriver import Keys

STALL = 5.2  # seconds; profd tells of five
CROWD = 2000

with_history = pytest.mark.parametrize("listening", [49], indirect=True)


def show(browser, daemon, state):
    browser.visit(f"{daemon.origin}/#{state}")


def states(daemon):
    return [row["state"] for row in daemon.json("list")["rows"]]


def slow_clicks(browser, selector, text, count=1):
    """As a hand clicks: the daemon has answered, and the page has been drawn again, before the next event."""
    find = """const [selector, text] = arguments;
        const element = [...document.querySelectorAll(selector)].find((each) => each.textContent === text);
        const { x, y, width, height } = element.getBoundingClientRect();
        return { x: x + width / 2, y: y + height / 2 }"""
    place = browser.script(find, selector, text)
    for number in range(1, count + 1):
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "button": "left", "clickCount": number, **place}
            browser.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)
            time.sleep(0.1)
            browser.settle()


def cpu_of(browser, name):
    browser.type("Filter the rows", name)
    return lambda: [row["cpu_pct"] for row in browser.rows(".live")]


def test_a_sessions_page_follows_its_end(browser, listening, busy):
    target = busy()
    listening.attach(target.pid)
    listening.attach(busy().pid)
    browser.sign_in(listening)
    show(browser, listening, "source=session:s1&view=functions")
    browser.shows(".session-state", "recording")
    target.kill()
    assert browser.shows(".session-state", "ended") == "ended: its targets exited"
    browser.choose("Source", "session:s2")
    browser.shows(".session-state", "recording")
    listening.ctl("detach", "s2")
    browser.shows(".session-state", "ended: detached")
    wait_until(lambda: "live" not in str(browser.texts("[aria-label=Source] option")), "the menu")
    listening.ctl("rm", "s2")
    browser.shows(".session-state", "deleted")


def test_a_stall_and_a_crash_are_told(browser, listening, busy):
    target = busy()
    listening.attach(target.pid)
    browser.sign_in(listening)
    listening.process.send_signal(signal.SIGSTOP)
    stopped = time.monotonic()
    browser.shows(".banner", "profd does not answer")
    browser.shows(".session", "unknown")
    time.sleep(max(0, stopped + STALL - time.monotonic()))
    listening.process.send_signal(signal.SIGCONT)
    browser.shows(".banner", "profd did not run for")
    browser.shows(".session", "recording")
    browser.click("Dismiss")
    assert browser.texts(".banner") == []

    browser.click("Pause all")
    browser.shows(".banner", "All collection was paused")
    browser.click(None, ".session a")
    browser.shows(".session-state", "paused")
    listening.process.kill()
    listening.process.wait()
    listening.start()
    browser.shows(".banner", "That ended session s1 and lifted the pause of all collection.")
    assert len(browser.texts(".banner")) == 1
    browser.shows(".session-state", "cut short: profd died")
    browser.click("Live")
    browser.shows(".session", "cut short: profd died")


def test_a_pause_shows_no_rates_and_double_clicks_act_once(browser, listening, busy):
    target = busy("spinner")
    target.ask("spin")
    browser.sign_in(listening)
    cpu = cpu_of(browser, "spinner")
    wait_until(lambda: cpu() != [""], "a rate")
    slow_clicks(browser, "button", "Pause all", 2)
    browser.shows(".rows .badge", "paused")
    assert cpu() == [""] and listening.json("status")["paused"]

    browser.type("Targets", str(target.pid))
    slow_clicks(browser, "button", "Attach", 2)
    browser.shows(".toast", "Session s1 is paused")
    browser.type("Mark", "once\n\n")
    browser.shows(".toast", "Marked")
    assert states(listening) == ["paused"]
    assert [row["text"] for row in listening.json("report", "s1", "-v", "marks")["rows"]] == ["start", "once"]


def test_detach_ends_the_session_that_was_meant(browser, listening, busy):
    target = busy()
    for _ in range(4):
        listening.attach(target.pid)
    browser.sign_in(listening)
    browser.script("(window.held = document.querySelector('[data-id=s2] button:last-child')).focus()")
    wait_until(lambda: not browser.script("return held.isConnected"), "a refresh")
    browser.press(Keys.ENTER)
    browser.shows("[data-id=s2]", "ended")
    browser.press(Keys.ENTER)
    # The next session's button takes its place.
    slow_clicks(browser, "[data-id=s4] button", "Detach", 2)
    browser.shows("[data-id=s4]", "ended")
    assert states(listening) == ["live", "ended", "live", "ended"]


def test_every_session_is_listed_with_its_date(browser, listening, busy):
    target = busy()
    for _ in range(32):
        id = call(listening, "POST", "/v1/sessions", {"pids": [target.pid]}, status=201)["id"]
        began = call(listening, "POST", f"/v1/sessions/{id}/detach")["time"]
    browser.sign_in(listening)
    browser.click("Show 2 older")
    entries = browser.texts(".session")
    local = datetime.fromisoformat(began).astimezone()
    assert len(entries) == 32 and f"from {local:%F %T} " in entries[0]


@contextlib.contextmanager
def browser_in(browser, zone):
    browser.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})
    try:
        yield
    finally:
        browser.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})


@with_history
def test_history_by_a_relative_link_in_another_zone(browser, listening, start_workload):
    start_workload().ask("alpha 200")
    listening.ctl("pause")  # naming the browser's code would be slow
    browser.sign_in(listening)
    with browser_in(browser, "Asia/Kolkata"):
        show(browser, listening, "source=history&since=10m")
        browser.shows(".zone", "GMT+5:30")
        since, until = (datetime.fromisoformat(browser.state()[key]) for key in ("since", "until"))
        assert timedelta(seconds=0.2) < until - since <= timedelta(minutes=10)
        browser.shows(".panel", f"from {since.astimezone():%F %T %Z}")

        browser.choose("Length", "1")
        # Four years back is a date on any day, which a month back is not.
        keys = 2 * Keys.ARROW_RIGHT + 4 * Keys.ARROW_DOWN
        browser.act_on("[aria-label=Until]", None, lambda field: field.send_keys(keys))
        typed = browser.script(
            "return new Date(document.querySelector('[aria-label=Until]').value).toISOString()"
        )
        slow_clicks(browser, "button", "‹ Earlier")
        assert abs(datetime.fromisoformat(typed) - until) > timedelta(days=1)
        assert datetime.fromisoformat(browser.state()["until"]) == datetime.fromisoformat(typed) - timedelta(
            minutes=1
        )
    show(browser, listening, "source=history&since=no-such-mark")
    browser.shows(".failed", "no-such-mark")
    show(browser, listening, "page=compare&before=history&before-since=10m&after=history&after-since=5m")
    browser.shows(".verdict", "before")


@with_history
def test_saving_history_keeps_to_the_range_and_the_process(browser, listening, start_workload, busy, scratch):
    target = start_workload()
    busy("confidential").ask("spin")
    listening.ctl("mark", "begin")
    target.ask("alpha 800")
    listening.ctl("mark", "end")
    listening.ctl("pause")  # naming the browser's code would be slow
    browser.sign_in(listening)
    show(browser, listening, f"source=history&since=begin&until=end&pid={target.pid}")
    browser.drag_timeline(0.3, 0.9)
    state, saved = browser.state(), scratch / "history.profd"
    browser.driver.execute_cdp_cmd(
        "Page.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(scratch)}
    )
    browser.choose("Save", "profd")
    wait_until(saved.exists, "the download")
    flags = [word for key in ("since", "until", "from", "to", "pid") for word in (f"--{key}", state[key])]
    assert summary(saved)["samples"] == listening.json("report", *flags)["samples"] > 0
    assert [row["pid"] for row in view(saved, "processes")] == [target.pid]


@pytest.mark.parametrize("way", ["the daemon's listener", "profctl open -H"])
def test_the_page_over_tls(browser, start_daemon, start_workload, scratch, way):
    cert, key = make_certificate(scratch, "daemon")
    port, token = free_port(), private_file(scratch / "token", b"controls")
    flags = ["--listen", f"127.0.0.1:{port}", "--token-file", token, "--tls-cert", cert, "--tls-key", key]
    daemon, target = start_daemon(*flags, "--frequency", 0), start_workload()
    daemon.origin, daemon.token_file = f"https://127.0.0.1:{port}", token
    with contextlib.ExitStack() as stack:
        if way == "profctl open -H":
            opened = stack.enter_context(
                Opened("-H", daemon.origin, "--token-file", token, "--ca-file", cert)
            )
            browser.visit(opened.url)
        else:
            trust = "Security.setIgnoreCertificateErrors"
            browser.driver.execute_cdp_cmd(trust, {"ignore": True})
            stack.callback(browser.driver.execute_cdp_cmd, trust, {"ignore": False})
            browser.sign_in(daemon)
        browser.type("Targets", f"{target.pid}\n")
        browser.shows(".session", "recording")
        target.ask("alpha 100")
        browser.click(None, ".session a")
        browser.click("Functions")
        assert browser.rows()[0]["function"] == "alpha"
        daemon.stop()
        daemon.start()
        browser.shows(".banner", "That ended session s1.")
        browser.shows(".session-state", "ended: profd was stopped")


@pytest.mark.thorough
def test_live_with_thousands_of_processes(browser, listening, busy, spawn):
    target = busy("spinner")
    browser.sign_in(listening)
    # Each child sleeps until the pipe closes.
    children = f"for (1..{CROWD}) {{ fork or sysread(STDIN, $_, 1), exit }}"
    script = f"$| = 1; {children} print qq(ready\n); 1 until wait < 0"
    crowd = spawn("perl", "-e", script)
    assert crowd.read_line() == "ready"
    target.ask("spin")
    browser.type("Filter the rows", "perl")
    browser.shows("output", f"{CROWD + 1:,} of ")
    assert len(browser.rows(".live")) < 100
    browser.type("Filter the rows", "spinner")
    wait_until(lambda: float(browser.rows(".live")[0]["cpu_pct"][:-1] or 0) > 2, "its rate")
    browser.click(str(target.pid), "[data-key=pid]")
    browser.click("Attach")
    browser.shows(".session", f"spinner ({target.pid})")
    crowd.finish()
