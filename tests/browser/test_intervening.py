"""Changing a run from the page, forking it, and playing the inventory game."""

import contextlib
import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import dgsim as dg
from browser import meadow
from browser.orbit import command
from cli.command import dgsim
from cluster.harness import eventually
from viz.client import Viewer

SERVE = "--no-browser", "--port", 0


@contextlib.contextmanager
def watching(tab, folder, *settings):
    (folder / "meadow.py").write_text(meadow.SOURCE)
    flags = [part for setting in settings for part in ("--set", setting)]
    with command(folder, "run", "meadow.py", *flags, "--no-compile", "--watch", "--paused", *SERVE) as url:
        tab.open(url)
        tab.status("paused")
        yield Viewer(url)
        tab.page.close()


def step_to(tab, interval):
    tab.press("Step the run")
    expect(tab.page.locator(".readout b")).to_have_text(str(interval))


def finish(tab):
    tab.press("Resume the run")
    tab.status("done")


def journal(tab, *lines):
    """Until it has these lines, oldest first."""
    expect(tab.panel("Interventions").get_by_role("listitem")).to_have_text(lines[::-1])


def enter(control, text):
    control.fill(text)
    control.press("Enter")


def set_elsewhere(viewer, **params):
    body = json.dumps({"action": "params", "params": params})
    viewer.ask("interventions", method="POST", body=body, headers={"Content-Type": "application/json"})


def forgive_refusals(tab):
    tab.errors[:] = [error for error in tab.errors if not re.search("status of 40[049]", error)]


def test_the_game_is_played_replayed_and_recomputed(tab, tmp_path):
    game = "run", "inventory", "--set", "auto=false", "--watch", "--paused", "--intervals", 300, "--out", "game.dgsim"
    with command(tmp_path, *game, *SERVE) as url:
        tab.open(url)
        step_to(tab, 1)
        tab.press("Order")
        expect(tab.page.get_by_text("Pending until the next step: Order, for every Shop")).to_be_visible()
        expect(tab.reading("Metrics", "orders")).to_have_text("0")
        step_to(tab, 2)
        expect(tab.reading("Metrics", "orders")).to_have_text("1")
        expect(tab.page.get_by_text("Pending until")).to_be_hidden()
        tab.press("Inspect a Shop")
        expect(tab.page.get_by_role("list", name="Pending events")).to_contain_text("7 delivery 20")

        tab.page.get_by_label("Limit on the run's pace").select_option("5")
        tab.press("Resume the run")
        expect(tab.reading("Metrics", "on_order")).to_have_text("0")
        tab.press("Order, for this agent")
        expect(tab.reading("Metrics", "orders")).to_have_text("2")
        page_pace = tab.page.get_by_label("Limit on the run's pace")
        Viewer(url).steer("pace", pace=4.03125)
        expect(page_pace.locator("option:checked")).to_have_text("≤ 4.03125 / s")
        tab.page.get_by_label("Limit on the run's pace").select_option("")
        tab.status("done")
        tab.page.goto("about:blank")

    run = dg.open(tmp_path / "game.dgsim")
    stock, metrics = run.log(), run.metrics()
    held = np.sum(stock["value"][:-1] * np.diff(stock["time"]))
    last = metrics.iloc[-1]
    assert (last["sold"], last["orders"]) == (60, 2)
    assert last["cost"] == pytest.approx(held + 2 * 500 + last["lost"] * 250)

    # Which customers came depends on the moment of the second order.
    then = metrics.query("lost >= 10").iloc[0]
    with command(tmp_path, "replay", "game.dgsim", *SERVE) as url:
        tab.open(f"{url}&at={then['interval']:.0f}")
        expect(tab.reading("Metrics", "cost")).to_have_text(f"{then['cost']:,.0f}")
        assert len(tab.glance(tab.figure("Gauges", "lost")).spots("#ff5a52")) == then["lost"]
        expect(tab.page.locator(".mark")).to_have_count(2)
        expect(tab.panel("Intervene")).to_be_hidden()
        tab.press("1: Order, for every Shop")
        expect(tab.reading("Metrics", "orders")).to_have_text("0")
        boxes = tab.glance(tab.figure("Gauges", "on_hand").locator(".boxes")).spots("#ffffff")
        assert len(boxes) == metrics["on_hand"][1]
        tab.press("Fork at this interval")
        expect(tab.page.get_by_role("alert")).to_contain_text("--allow-fork")
        forgive_refusals(tab)
        tab.page.close()

    assert run.digest() in dgsim(tmp_path, "verify", "game.dgsim", "--recompute").stdout


def test_parameters_are_changed_refused_and_shown_as_they_were(tab, tmp_path):
    page = tab.page
    growth, alert = page.get_by_label("growth", exact=True), page.get_by_role("alert")
    with watching(tab, tmp_path, "sheep=1"):
        expect(page.get_by_label("reach")).to_have_value("inf")
        expect(page.get_by_label("tag")).to_have_value(str(2**53 + 1))
        expect(page.get_by_label("space")).to_be_disabled()
        expect(page.get_by_text("Locked, as the space depends on it")).to_be_visible()
        step_to(tab, 1)
        for wrong in ("11", "1,5"):
            enter(growth, wrong)
            expect(alert).to_contain_text(f"can't be {wrong}")
            expect(growth).to_have_value(wrong)
        growth.press("Escape")
        expect(growth).to_have_value("1")
        growth.fill("0")
        tab.press("Resume the run")
        expect(alert).to_contain_text("held until growth is mended")
        expect(growth).to_be_focused()
        expect(page.locator(".parameters")).to_contain_text("can't be 0")
        forgive_refusals(tab)
        enter(growth, " 2.5")
        step_to(tab, 2)
        expect(alert).to_be_hidden()
        expect(tab.reading("Metrics", "wool")).to_have_text("3.5")

        page.get_by_label("Slide growth").press("End")
        page.get_by_role("combobox", name="season").select_option("WINTER")
        enter(page.get_by_label("bonus"), "(1, 2)")
        enter(page.get_by_label("cap"), "7")
        enter(page.get_by_label("sheep", exact=True), "5")
        expect(alert).to_contain_text(re.compile("setup", re.IGNORECASE))
        step_to(tab, 3)
        page.get_by_label("grazing").uncheck()
        changes = ("growth to 10", "season to WINTER", "bonus to [1,2]", "cap to 7")
        at_two = [*(f"2 Set {change}" for change in changes), re.compile("2 Set sheep to 5.+")]
        journal(tab, "1 Set growth to 2.5", *at_two, "3 Set grazing to false")
        finish(tab)
        expect(growth).to_be_disabled()
        tab.press("1: Set growth to 2.5")
        expect(growth).to_have_value("2.5")
        expect(page.get_by_role("combobox", name="season")).to_have_value("SPRING")
        page.keyboard.press("Home")
        expect(growth).to_have_value("1")
    assert dg.open(tmp_path / "meadow.dgsim").metrics()["wool"].tolist() == [0, 1, 3.5, *[13.5] * 10]


def test_what_the_user_does_is_neither_dropped_nor_undone(tab, tmp_path):
    page = tab.page
    growth, tag = page.get_by_label("growth", exact=True), page.get_by_label("tag", exact=True)
    with watching(tab, tmp_path, "sheep=1") as viewer:
        step_to(tab, 1)
        tag.fill("900719925474099")
        set_elsewhere(viewer, tag=5, growth=2)
        expect(growth).to_have_value("2")
        expect(page.get_by_text("Now 5.")).to_be_visible()
        tag.press("End")
        tag.press("5")
        step_to(tab, 2)
        tab.press("Previous interval")
        tab.press("Previous interval")
        expect(growth).to_have_value("1")
        enter(growth, "1")
        journal(tab, "1 Set tag to 5, growth to 2", f"1 Set tag to {2**53 + 3}", "2 Set growth to 1")

        viewer.steer("pace", pace=0.001)
        tab.press("Resume the run")
        expect(page.locator(".readout b")).to_have_text("3")
        tab.press("Fork at this interval")
        expect(page.get_by_role("dialog")).to_contain_text("This run goes on")
        tab.press("Cancel")
        page.get_by_role("button", name="Pause the run").hover()
        for count in (1, 2):  # a double click, with time for the button to change
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            tab.status("paused")
        enter(growth, "3")
        tab.press("Fork at this interval")
        expect(page.get_by_role("dialog")).to_contain_text(
            "leaves out the intervention made at 3 or later, still pending"
        )
        assert viewer.state()["paused"]
        tab.press("Fork at 3")
        expect(page.locator("header")).to_contain_text("Fork of meadow.dgsim at 3")
        expect(growth).to_have_value("1")


def test_agents_are_edited_removed_added_and_acted_on(tab, tmp_path):
    page = tab.page

    def choose(agent):
        enter(page.get_by_label("Find by id"), str(agent))
        expect(tab.panel("Agent").get_by_role("heading", level=2)).to_have_text(f"Sheep {agent}")

    def edit(field, text):
        tab.press(f"Edit {field}")
        enter(page.get_by_label(f"New {field}"), text)

    with watching(tab, tmp_path, "sheep=3"):
        choose(2)
        edit("wool", "much")
        expect(page.get_by_role("alert")).to_contain_text("much")
        forgive_refusals(tab)
        edit("wool", "1233.5678125")
        edit("name", "<i>Dolly</i> 007")
        edit("taste", "1.5, -2")
        edit("serial", str(10**16 + 1))
        for field, value, shown in (
            ("born", "WINTER", "SPRING→ WINTER"),
            ("shy", "true", "false→ true"),
            ("shy", "false", "false"),
        ):
            tab.press(f"Edit {field}")
            page.get_by_label(f"New {field}").select_option(value)
            expect(tab.field(field)).to_have_text(shown)
        choose(3)
        tab.press("Remove")
        choose(4)
        tab.press("Shear <b>, for this agent")
        page.get_by_label("Type to add").select_option("Sheep")
        tab.press("Add")
        expect(page.get_by_role("form")).to_contain_text("Filled in from Sheep 4, the chosen one")
        tab.press("Add Sheep")
        expect(page.get_by_text("Pending until the next step: 10 interventions")).to_be_visible()
        expect(tab.panel("Interventions")).to_contain_text("Set name = <i>Dolly</i> 007 for agent 2")
        step_to(tab, 1)
        choose(2)
        expect(tab.field("serial")).to_have_text(str(10**16 + 1))
        expect(tab.field("taste")).to_have_text("[1.5, -2]")
        expect(tab.field("wool")).to_have_text("1234.57")
        page.get_by_label("All digits").check()
        expect(tab.field("wool")).to_have_text("1234.5678125")
        for agent, told in ((3, "Removed. Last seen at 0"), (6, "none has had it. The highest so far is 5.")):
            enter(page.get_by_label("Find by id"), str(agent))
            expect(tab.panel("Agent")).to_contain_text(told)
        forgive_refusals(tab)
        finish(tab)

    sheep = dg.open(tmp_path / "meadow.dgsim").agents("Sheep", at=1)
    assert sheep["wool"].tolist() == [1234.5678125, 0, 1]
    assert sheep["id"].tolist()[:2] == [2, 4]
    assert sheep.loc[0, ["name", "born", "shy", "taste_0", "taste_1"]].tolist() == [
        "<i>Dolly</i> 007",
        1,
        False,
        1.5,
        -2,
    ]


@pytest.mark.parametrize(
    ("space", "expected", "within"),
    [
        ("plane", {"x": 12.32, "y": 13.68}, 0.15),
        ("grid", {"x": 12, "y": 14}, 0),
        ("earth", {"lon": 10.01232, "lat": 0.01368}, 0.00015),
    ],
)
def test_an_agent_is_placed_where_the_picture_is_clicked(tab, tmp_path, space, expected, within):
    with watching(tab, tmp_path, f"space={space}"):
        tab.settle(0)
        first, last = tab.look().spots(meadow.POST)
        point = first + (0.26, 0.73) * (last - first)
        tab.page.get_by_label("Type to add").select_option("Sheep")
        tab.press("Place")
        tab.click(point)
        expect(tab.page.get_by_role("button", name="Add Sheep")).to_be_focused()
        tab.page.get_by_role("form").get_by_label("name").fill("Dolly")
        tab.press("Add Sheep")
        expect(tab.page.get_by_text("Pending until the next step: Add 1 Sheep")).to_be_visible()
        ring = np.argwhere(tab.look().mask("#f2c14e"))[:, ::-1]
        step_to(tab, 1)
        tab.settle(1)
        sheep = tab.look().spot(meadow.SHEEP)
        assert ring.mean(axis=0) == pytest.approx(sheep, abs=2)
        expect(tab.reading("Gauges", "wool")).to_have_text("1")
        tab.click(first)
        expect(tab.page.get_by_role("form")).to_contain_text("Filled in from Sheep 2, the nearest")
        expect(tab.page.get_by_role("form").get_by_label("wool")).to_have_value("1")

        tab.page.keyboard.press("Escape")
        tab.click(sheep)
        expect(tab.field("name")).to_have_text("Dolly")
        enter(tab.page.get_by_label("Find by id"), "1")
        expect(tab.panel("Agent").get_by_role("heading")).to_have_text("Post 1")
        finish(tab)
    (placed,) = dg.open(tmp_path / "meadow.dgsim").agents("Sheep").to_dict("records")
    assert {axis: placed[axis] for axis in expected} == pytest.approx(expected, abs=within)


def test_the_stock_chart_follows_a_shop_that_is_edited_and_removed(tab, tmp_path):
    stock = tab.reading("Logged values", "stock").first
    with command(
        tmp_path, "run", "inventory", "--set", "gap=1e9", "--no-compile", "--watch", "--paused", *SERVE
    ) as url:
        tab.open(url)
        step_to(tab, 1)
        tab.press("Inspect a Shop")
        tab.press("Edit stock")
        enter(tab.page.get_by_label("New stock"), "55")
        expect(stock).to_have_text("20")
        step_to(tab, 2)
        expect(stock).to_have_text("55")
        tab.press("Remove")
        step_to(tab, 3)
        expect(stock).to_have_text("removed")
        tab.press("Previous interval")
        expect(stock).to_have_text("55")
        tab.page.close()


def test_a_fork_opens_paused_with_its_parent_laid_over_it(tab, tmp_path):
    (tmp_path / "meadow.py").write_text(meadow.SOURCE)
    parent = dg.run(tmp_path / "meadow.py", params={"sheep": 1}, out=tmp_path / "a.dgsim", compiled=False)
    before, wool = parent.path.read_bytes(), tab.figure("Metrics", "wool")
    with command(tmp_path, "replay", "a.dgsim", "--allow-fork", *SERVE) as url:
        tab.open(f"{url}&at=4")
        tab.press("Fork at this interval")
        tab.status("paused")
        expect(tab.page.locator("header")).to_contain_text("Fork of a.dgsim at 4")
        expect(tab.reading("Metrics", "wool")).to_have_text("4")
        enter(tab.page.get_by_label("growth", exact=True), "2.5")
        journal(tab, "4 Set growth to 2.5")
        finish(tab)
        expect(wool.locator("figcaption > *")).to_have_text(["wool", "12", "24"])

        def parents_end():
            """Its height in the plot, where the child's end is 1."""
            line = tab.glance(wool.locator(".u-over")).mask("#ff9d4d", within=60)
            return 1 - line.any(axis=1).argmax() / len(line) if line.any() else None

        eventually(lambda: parents_end() == pytest.approx(0.5, abs=0.04))
        tab.page.get_by_label("Compare with").select_option("")
        eventually(lambda: parents_end() is None)
        tab.page.get_by_role("link", name="a.dgsim").click()
        expect(tab.page).to_have_url(f"{url}&at=4")
        tab.page.get_by_label("Compare with").select_option(index=1)
        tab.page.get_by_role("slider", name="Interval").press("End")
        expect(wool.locator("figcaption > *")).to_have_text(["wool", "24", "12"])
        tab.page.close()
    assert parent.path.read_bytes() == before
