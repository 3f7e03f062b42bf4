"""
The first picture of a million samples, and a zoom, beside speedscope's in the same Chromium.

speedscope gets the two exports that it reads, made beforehand, and is judged by its better result. It draws
with WebGL, which a machine without a GPU emulates, so CPU time counts only the page's own process. Ours also
counts profctl, from its start.
"""

import contextlib
import functools
import http.server
import os
import shutil
import threading
import time
from pathlib import Path

from bench_analysis import STACKS, write_profile
from browser import Browser, Opened
from harness import BUILD, profctl, wait_until
from measure import interleave, print_head, print_row, scratch_folder, spread, verdict_at_least

SAMPLES = 10**6
ROUNDS = 9
CLOCK_TICK = 1 / os.sysconf("SC_CLK_TCK")  # the grain of CPU times
EXPORTS = {"pprof": "big.pb.gz", "its own format": "big.speedscope.json"}
SOFTWARE_WEBGL = ("--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-accelerated-2d-canvas")

# Both pages write their boxes' names on a canvas, so one hook tells when either has drawn a picture.
HOOK = """
const fillText = CanvasRenderingContext2D.prototype.fillText;
CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
    if (!window.drawing && /function\\d/.test(text)) {
        window.drawing = new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(Date.now);
    }
    return fillText.call(this, text, ...rest);
};
"""
# Both zoom to the same box, which has 81% of the samples. The events are made in the page, so that the
# driver's own delays stay out of the time.
POINT = """
const [selector, y] = arguments, canvas = [...document.querySelectorAll(selector)].pop();
const { left, top, width } = canvas.getBoundingClientRect();
const place = { bubbles: true, clientX: left + width / 2, clientY: top + y };
window.send = (type) => canvas.dispatchEvent(new MouseEvent(type, place));
send("mousemove");
"""
ZOOM = """
return (async () => {
    const began = Date.now();
    window.drawing = null;
    send(arguments[0]);
    while (!window.drawing) await new Promise((resolve) => requestAnimationFrame(resolve));
    return (await window.drawing) - began;
})();
"""


def page_seconds(browser):
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")


def server_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) * CLOCK_TICK


def is_at_rest(browser):
    """The work that loading leaves behind, such as collecting garbage, is no part of a zoom."""
    before = page_seconds(browser)
    browser.settle()
    time.sleep(1)
    return page_seconds(browser) - before <= CLOCK_TICK


@contextlib.contextmanager
def new_tab(browser):
    """Each has a process of its own, whose CPU time starts at nothing."""
    first = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    browser.resize(1440, 900)
    browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": HOOK})
    browser.driver.execute_cdp_cmd("Performance.enable", {})
    yield
    browser.driver.close()
    browser.driver.switch_to.window(first)


def measure(browser, url, began, zoom, server=None):
    """Wall and CPU seconds of the first picture, and then of a zoom."""
    browser.driver.get(url)
    drawn = wait_until(lambda: browser.script("return window.drawing"), "the first picture", 600)
    browser.settle()
    loading = page_seconds(browser) + (server_seconds(server.pid) if server else 0)
    selector, y, event = zoom
    browser.script(POINT, selector, y)
    wait_until(lambda: is_at_rest(browser), "the browser to finish the first picture")
    before = page_seconds(browser)
    zoomed = browser.script(ZOOM, event) / 1000
    return drawn / 1000 - began, loading, zoomed, page_seconds(browser) - before


def ours(browser, path):
    with new_tab(browser):
        began = time.time()
        with Opened(path) as opened:
            figures = measure(browser, opened.url, began, (".flame canvas", 14.5 * 19, "click"), opened)
            assert "(81." in browser.texts(".box-status")[0]
            return figures


def theirs(browser, origin, name):
    with new_tab(browser):
        url = f"{origin}/index.html#profileURL={name}&view=left-heavy"
        return measure(browser, url, time.time(), ("canvas", 13.5 * 20, "dblclick"))


@contextlib.contextmanager
def serving(folder):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def main():
    with scratch_folder() as folder, serving(folder) as origin:
        shutil.copytree(BUILD / "speedscope/dist/release", folder, dirs_exist_ok=True)
        path = write_profile(folder / "big.profd", SAMPLES)
        for name in EXPORTS.values():
            profctl("export", path, "-o", folder / name)
        browser = Browser(graphics=SOFTWARE_WEBGL)
        try:
            runs = interleave(
                lambda: ours(browser, path), lambda: theirs(browser, origin, EXPORTS["pprof"]), rounds=ROUNDS
            )
            # Its own format takes it half a minute, so that is loaded once.
            own_format = theirs(browser, origin, EXPORTS["its own format"])
        finally:
            browser.quit()

    title = f"The flame graph of {SAMPLES:,} samples and {STACKS:,} stacks (median of {ROUNDS})"
    print_head(
        title,
        "Measure",
        "profd",
        *(f"speedscope, from {each}" for each in EXPORTS),
        "Ratio",
        "Target",
        "Result",
    )
    measures = [
        f"{what}: {clock}" for what in ("First picture", "Zoom") for clock in ("wall time", "CPU time")
    ]
    for name, own, peer, once in zip(measures, *(zip(*each) for each in runs), own_format):
        faster = [min(other, once) / max(seconds, CLOCK_TICK) for seconds, other in zip(own, peer)]
        times = spread(own, 1000, " ms"), spread(peer, 1000, " ms"), f"{once * 1000:,.0f} ms"
        print_row(name, *times, f"{spread(faster)} times as fast", "1", verdict_at_least(faster, 1))


if __name__ == "__main__":
    main()
