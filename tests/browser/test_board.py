"""The page of a model without geography: its step charts and gauges."""

import numpy as np
import pytest
from playwright.sync_api import expect

import dgsim as dg
from browser.orbit import command
from cluster.harness import eventually
from dgsim_shared.records.spec import Metric, Space
from viz.client import viewing
from viz.stored import store

SOURCE = """\
import dgsim as dg

LEVELS = (0, 7, 2.5, -3, 3e9, float("inf"))

class Tank(dg.Agent):
    level: float
    kind: int

model = dg.Model("tanks", intervals=5)
model.metric("level", dg.Max(Tank, "level"))
model.metric("tanks", dg.Count(Tank, by="kind"))
model.gauge("level", color="#00ff00")

@model.setup
def setup(world, params):
    world.spawn(Tank, 6)
    world.schedule(fill, [0, 1.25, 3.6], to=5, value=[2, 8, 4])
    world.schedule(fill, 0, to=[0, 1, 2, 3, 4], value=1)

@model.behavior(Tank)
def drift(me, ctx):
    me.level = LEVELS[ctx.interval + 1]
    me.kind = me.id < ctx.interval
    ctx.log("tick")

@model.event(Tank)
def fill(me, ctx):
    ctx.log("depth", value=ctx.value)
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    path = tmp_path_factory.mktemp("tanks") / "tanks.py"
    path.write_text(SOURCE)
    with viewing(dg.run(path, out=path.with_suffix(".dgsim"), compiled=False).path) as viewer:
        yield f"http://127.0.0.1:{viewer.port}/"


def test_logged_values_are_drawn_as_steps_at_their_exact_times_up_to_the_cursor(tab, url):
    tab.open(f"{url}?at=1")
    chart = tab.figure("Logged values", "depth")
    expect(tab.panel("Logged values").get_by_role("figure")).to_have_count(1)
    expect(chart.locator(".keys button:visible")).to_have_text([f"agent {agent}:1" for agent in range(4)])
    tab.page.keyboard.press("End")
    tab.page.get_by_label("Find by id").fill("5")
    tab.page.keyboard.press("Enter")
    expect(chart.locator(".keys button:visible")).to_have_text(["agent 5:4"])

    def levels(*times):
        line = tab.glance(chart.locator(".u-over")).mask("#56b4f5", within=90)
        columns = [line[:, int(time / 5 * line.shape[1])] for time in times]
        return [round(8 * (1 - np.flatnonzero(each).mean() / len(each))) if each.any() else None for each in columns]

    eventually(lambda: levels(1.2, 1.3, 3.55, 3.65, 4.9) == [2, 8, 8, 4, 4], timeout_s=30)
    box = chart.locator(".u-over").bounding_box()
    chart.locator(".u-over").click(position={"x": 0.4 * box["width"], "y": 30})
    expect(chart.locator(".keys button:visible")).to_have_text(["agent 5:8"])
    assert levels(1.9, 2.1) == [8, None]


def test_a_gauge_takes_fractions_negatives_and_huge_values(tab, url):
    tab.open(f"{url}?at=0")
    gauge = tab.figure("Gauges", "level")

    def filled(text):
        tab.press("Next interval")
        expect(gauge.locator("data")).to_have_text(text)
        return tab.glance(gauge.locator(".boxes")).mask("#00ff00", within=100).sum()

    expect(gauge.locator("data")).to_have_text("0")
    box = filled("7") / 7
    assert filled("2.5") / box == pytest.approx(2.5, abs=0.15)
    assert 0.5 < filled("-3") / box < 2
    assert filled("3,000,000,000") / box == pytest.approx(60, rel=0.05)
    expect(gauge).to_contain_text("a box is 50,000,000")
    assert filled("–") == 0  # noqa: RUF001


def test_a_grouped_metric_has_a_line_and_a_value_for_each_group(tab, url):
    tab.open(f"{url}?at=5")
    chart = tab.figure("Metrics", "tanks")
    expect(chart.locator(".keys > *")).to_have_text(["by kind", "0: 2", "1: 4"])
    expect(chart.locator("figcaption data")).to_have_text("6")

    def heights(color):
        line = tab.glance(chart.locator(".u-over")).mask(color, within=90)
        columns = [line[:, int(interval / 5 * line.shape[1]) - 3] for interval in (2, 3, 5)]
        return [round(6 * (1 - np.flatnonzero(each).mean() / len(each))) if each.any() else None for each in columns]

    eventually(lambda: (heights("#56b4f5"), heights("#ff9d4d")) == ([5, 4, 2], [1, 2, 4]), timeout_s=30)


def test_a_phone_gets_the_board_without_scrolling_sideways(tab, url):
    tab.page.set_viewport_size({"width": 360, "height": 700})
    tab.open(f"{url}?at=1")
    expect(tab.figure("Logged values", "depth")).to_be_in_viewport(ratio=1)
    assert tab.page.locator(".board").evaluate("(board) => board.scrollWidth") == 360


def test_two_replayed_runs_open_compared_by_date_and_the_choice_is_kept(tab, tmp_path):
    for name, start, values in (("a", "2026-03-01T00:00:00", [1, 2, 3, 4]), ("b", "2026-03-01T00:00:01", [20, 30])):
        declared = {"start": start, "metrics": (Metric("n", "count", "Dot"),), "values": {"n": values}}
        store(tmp_path / f"{name}.dgsim", Space("none"), [{"id": [0]}] * len(values), run_id=name * 16, **declared)
    caption, choice = tab.figure("Metrics", "n").locator("figcaption > *"), tab.page.get_by_label("Compare with")
    with command(tmp_path, "replay", "a.dgsim", "b.dgsim", "--no-browser", "--port", 0) as url:
        tab.open(f"{url}&at=0")
        expect(tab.panel("Compare").locator("span, option:checked")).to_have_text(["a.dgsim", "b.dgsim"])
        for values in (["none", "1"], ["20", "2"], ["30", "3"], ["none", "4"]):
            expect(caption).to_have_text(["n", *values])
            tab.press("Next interval")
        choice.select_option("")
        expect(tab.page).to_have_url(f"{url}&at=3&compare=")
        tab.page.reload()
        expect(caption).to_have_text(["n", "", "4"])
        expect(choice).to_have_value("")
        tab.page.close()
