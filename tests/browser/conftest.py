"""Real Chromium. Every test fails if its page logs an error or asks anything of another server."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from browser.tab import TIMEOUT_MS, Tab
from surroundings import lacking_program
from viz.client import viewing
from viz.stored import store

UNWANTED = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,InitialWebUI,"  # a second of work for each window
    # The flag replaces Playwright's own, which keeps the browser from calling out and from holding back input.
    "AimEnabled,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,"
    "OptimizationHints,PaintHolding,DestroyProfileOnBrowserClose,AvoidUnnecessaryBeforeUnloadCheckSync"
)


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium")):
        lacking_program("chromium is not on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        # Without a graphics card, WebGL is drawn in software, which Chromium allows only when asked.
        flags = ["--enable-unsafe-swiftshader", f"--disable-features={UNWANTED}"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def tab(chromium):
    size = {"width": 900, "height": 600}
    with chromium.new_context(viewport=size, reduced_motion="reduce", ignore_https_errors=True) as context:
        tab = Tab(context.new_page())
        yield tab
    assert tab.errors == []
    assert tab.asked <= tab.servers


@pytest.fixture
def show(tab, tmp_path):
    """Stores a run of exactly the given states, and opens it at its last."""

    def open_run(space, states, *more, basemap="", **declared):
        path = store(tmp_path / "run.dgsim", space, states, *more, **declared)
        viewer = stack.enter_context(viewing(path, basemap=basemap))
        tab.open(f"http://127.0.0.1:{viewer.port}/?at={len(states) - 1}")
        tab.settle(len(states) - 1)

    with ExitStack() as stack:
        yield open_run
        tab.page.close()
