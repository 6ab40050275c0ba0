"""Measures the viewer's page in Chromium while it shows a live run. It exits with 1 if a target is missed.

python benchmarks/page.py million    what an update of a million agents costs the main thread and the wire
python benchmarks/page.py soak       whether the tenth minute of 1,000 agents is as smooth as the first
"""

import argparse
import itertools
import json
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

SCRIPT_TARGET_MS, WIRE_TARGET_BYTES = 20, 16
DECAY_TARGET = 1.25
"""The last minute over the first."""

SCRIPT_EVENTS = {"FunctionCall", "RunMicrotasks", "FireAnimationFrame", "TimerFire", "EventDispatch", "EvaluateScript"}
GOSSIP = """\
import dgsim as dg

class Walker(dg.Agent):
    met: int = 0

model = dg.Model("gossip", space=dg.Plane(100, 100, wrap=True))
model.metric("met", dg.Mean(Walker, "met"))
model.metric("words", dg.Logged("word"))
model.show(Walker, color="met", icon="arrow")

@model.setup
def setup(world, params):
    world.spawn(Walker, 1000, x=world.rng.uniform(0, 100, 1000), y=world.rng.uniform(0, 100, 1000))

@model.behavior(Walker, sees=dg.Near(Walker, 4))
def walk(me, near, ctx):
    me.met = len(near)
    me.move(ctx.rng.uniform(-0.5, 1), ctx.rng.uniform(-0.5, 0.5))
    if len(near) and ctx.rng.random() < 0.05:
        ctx.log("word", to=near.pick())
"""
# Notes each new interval on the screen, and the time of each animation frame.
RECORDER = """() => {
  const picture = document.querySelector(".picture");
  const seen = (window.seen = { intervals: new Set(), frames: [] });
  new MutationObserver(() => seen.intervals.add(picture.dataset.interval)).observe(picture, {
    attributeFilter: ["data-interval"],
  });
  const note = (time) => { seen.frames.push(time); requestAnimationFrame(note); };
  requestAnimationFrame(note);
}"""
TAKE = """() => {
  const updates = seen.intervals.size - 1;
  seen.intervals = new Set([document.querySelector(".picture").dataset.interval]);
  return [updates, seen.frames.splice(0)];
}"""


@contextmanager
def watching(browser: Browser, folder: Path, *arguments: object) -> Iterator[Page]:
    """The page of a run that goes on until the block ends, once it has shown three intervals."""
    log = folder / "log"
    command = [sys.executable, "-m", "dgsim", "run", *arguments, "--intervals", 10**6, "--watch", "--no-browser"]
    with log.open("w") as output:
        run = subprocess.Popen(list(map(str, [*command, "--port", 0])), cwd=folder, stdout=output, stderr=output)
    try:
        while not (url := re.search(r"http://\S+(?=\s)", log.read_text())):
            if run.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.1)
        with browser.new_page(viewport={"width": 1280, "height": 760}) as page:
            page.set_default_timeout(600_000)
            page.goto(url[0])
            page.wait_for_selector(".picture[data-interval]")
            page.evaluate(RECORDER)
            page.wait_for_function("seen.intervals.size >= 3", polling=200)
            yield page
    finally:
        run.send_signal(signal.SIGINT)
        run.wait()


def script_ms(trace: bytes) -> tuple[float, float]:
    """The page's main thread's time in script, by the wall clock and by the processor's. Nested events count once."""
    events = json.loads(trace)["traceEvents"]
    thread = next((event["pid"], event["tid"]) for event in events if event["name"] == "FireAnimationFrame")
    scripts = [e for e in events if (e["pid"], e["tid"]) == thread and e["name"] in SCRIPT_EVENTS and "dur" in e]
    wall_us = cpu_us = covered = 0
    for event in sorted(scripts, key=lambda event: (event["ts"], -event["dur"])):
        if event["ts"] >= covered:
            wall_us, cpu_us, covered = wall_us + event["dur"], cpu_us + event.get("tdur", 0), event["ts"] + event["dur"]
    return wall_us / 1000, cpu_us / 1000


def million(browser: Browser, folder: Path, options: argparse.Namespace) -> bool:
    with watching(browser, folder, "flocking", "--set", f"birds={options.agents}", "--keep-every", 1000) as page:
        sizes: list[int] = []
        page.on(
            "response", lambda got: sizes.append(int(got.headers["content-length"])) if "/frames/" in got.url else None
        )
        browser.start_tracing(page=page, categories=["devtools.timeline", "v8.execute"])
        page.evaluate(TAKE)
        while page.evaluate("seen.intervals.size") <= options.updates:
            page.wait_for_timeout(500)
        updates, frames = page.evaluate(TAKE)
        wall_ms, cpu_ms = (total / updates for total in script_ms(browser.stop_tracing()))

    wire = max(sizes) / options.agents
    print(f"{options.agents:,} agents live: {updates} updates in {(frames[-1] - frames[0]) / 1000:.0f} s")
    print(f"All script on the main thread, over the updates: {cpu_ms:.1f} ms each (target: under {SCRIPT_TARGET_MS})")
    print(f"By the wall clock, which also counts waiting for a core: {wall_ms:.1f} ms")
    print(f"On the wire: {wire:.2f} bytes an agent (target: {WIRE_TARGET_BYTES} or fewer)")
    return cpu_ms < SCRIPT_TARGET_MS and wire <= WIRE_TARGET_BYTES


def soak(browser: Browser, folder: Path, options: argparse.Namespace) -> bool:
    (folder / "gossip.py").write_text(GOSSIP)
    minutes = []
    with watching(browser, folder, "gossip.py", "--pace", 10) as page:
        # A chosen agent's trail and history grow with the run, as the charts do.
        while not page.get_by_role("region", name="Agent", exact=True).is_visible():
            page.locator(".picture").click()
            page.wait_for_timeout(500)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        busy_s = 0.0
        print("minute   updates   frames   mean gap, ms   95th centile   work a frame, ms   heap, MB   DOM nodes")
        for minute in range(1, options.minutes + 1):
            page.evaluate(TAKE)
            page.wait_for_timeout(60_000)
            updates, frames = page.evaluate(TAKE)
            gaps = [after - before for before, after in itertools.pairwise(frames)]
            tools.send("HeapProfiler.collectGarbage")
            used = {metric["name"]: metric["value"] for metric in tools.send("Performance.getMetrics")["metrics"]}
            mean, slow, heap = statistics.mean(gaps), statistics.quantiles(gaps, n=20)[-1], used["JSHeapUsedSize"] / 1e6
            work, busy_s = 1000 * (used["TaskDuration"] - busy_s) / len(frames), used["TaskDuration"]
            row = f"{minute:6}{updates:10}{len(frames):9}{mean:15.1f}{slow:15.1f}{work:19.1f}{heap:11.1f}"
            print(f"{row}{used['Nodes']:12.0f}", flush=True)
            minutes.append((mean, heap, 1 / max(updates, 1)))

    slowing, growth, skipping = (last / first for first, last in zip(minutes[0], minutes[-1], strict=True))
    print(f"The last minute over the first, each to be under {DECAY_TARGET}:", end=" ")
    print(f"time between frames {slowing:.2f}, time between updates {skipping:.2f}, heap {growth:.2f}")
    return max(slowing, skipping, growth) < DECAY_TARGET


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=["million", "soak"])
    parser.add_argument("--agents", type=int, default=1_000_000, help="for million")
    parser.add_argument("--updates", type=int, default=20, help="for million")
    parser.add_argument("--minutes", type=int, default=10, help="for soak")
    options = parser.parse_args()
    if options.agents < 1 or options.updates < 1 or options.minutes < 2:
        parser.error("give at least one agent, one update and two minutes")
    if not (program := shutil.which("chromium")):
        parser.error("chromium is not on PATH; `make chromium` installs it")

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])
        met = {"million": million, "soak": soak}[options.case](browser, Path(folder), options)
    print("The targets are met." if met else "A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
