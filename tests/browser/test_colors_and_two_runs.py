"""What the legend says a colour means, and a fork beside its parent."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import dgsim as dg
from browser.orbit import command
from cluster.harness import eventually

POST, WALKER = "#00ffff", "#ff00ff"
NO_VALUE, NO_FIELD = "#808080", "#39424f"
SOURCE = f"""\
import enum
import numpy as np
import dgsim as dg

Code = enum.IntEnum("Code", {{f"C{{n}}": value for n, value in enumerate([256, 0, 512, 1, 2, 3, 4, 5, -7, 10**12])}})

class Params(dg.Params):
    speed: float = 1

class Post(dg.Agent):
    pass

class Walker(dg.Agent):
    code: Code
    depth: float
    post: dg.Ref["Post"]

model = dg.Model("walkers", space=dg.Plane(100, 100), params=Params, intervals=4)
model.show(Post, color="{POST}", size=20)
model.show(Walker, color="depth", palette=["transparent", "{WALKER}"], size=20)

@model.setup
def setup(world, params):
    world.spawn(Post, 2, x=[20, 80], y=[20, 80])
    depth, post = [0, 0.5, np.nan, *[1] * 7], [0, 1, -1, *[0] * 7]
    world.spawn(Walker, 10, x=np.arange(14, 90, 8), y=40, code=list(Code), depth=depth, post=post)

@model.behavior(Walker)
def walk(me, ctx):
    me.y += ctx.params.speed
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Of a fork at 2 whose walkers go 5 a step, until 6. Its parent's go 1, until 4."""
    (path := tmp_path_factory.mktemp("walkers") / "walkers.py").write_text(SOURCE)
    parent = dg.run(path, out=path.with_name("a.dgsim"), compiled=False)
    parent.fork(at=2, params={"speed": 5}, intervals=6, out=path.with_name("b.dgsim"))
    with command(path.parent, "replay", "b.dgsim", "--no-browser", "--port", 0) as url:
        yield url


def test_each_agent_has_the_colour_that_the_legend_gives_its_value(tab, url):
    tab.open(f"{url}&at=0")
    tab.settle(0)
    sight, keys = tab.look(), tab.panel("Agents").locator(".key > span")
    first, last = sight.spots(POST)

    def colors(sight, places=tuple((x, 40) for x in range(14, 90, 8))):
        pixels = np.int_(first + (np.array(places) - 20) / 60 * (last - first))
        return sight.pixels[pixels[:, 1], pixels[:, 0]]

    def rgb(color):
        return list(bytes.fromhex(color[1:]))

    (ground,) = colors(sight, [(50, 10)])
    half = (ground + rgb(WALKER)) / 2
    assert colors(sight)[:4] == pytest.approx(np.array([ground, half, rgb(NO_VALUE), rgb(WALKER)]), abs=3)
    expect(keys).to_have_text(["01", "not finite"])

    tab.page.get_by_label("Colour by").select_option("code")
    expect(keys).to_have_text([*(f"C{n}" for n in range(10)), "has no code"])
    swatches = keys.locator("i").evaluate_all("(all) => all.map((each) => each.style.backgroundColor)")
    keyed = np.array([re.findall(r"\d+", swatch) for swatch in swatches], int)
    assert len(set(swatches)) == 11
    sight = tab.look()
    assert colors(sight) == pytest.approx(keyed[:10], abs=3)
    assert colors(sight, [(20, 20)])[0] == pytest.approx(rgb(NO_FIELD), abs=3)

    tab.page.get_by_label("Colour by").select_option("post")
    expect(keys).to_have_text([re.compile("the same Post"), "nobody", "has no post"])
    one, other, nobody, same, *_ = colors(tab.look()).tolist()
    assert one == same != other
    assert nobody == pytest.approx(rgb(NO_VALUE), abs=3)


def test_a_fork_and_its_parent_stand_side_by_side_with_one_timeline_and_one_camera(tab, url):
    tab.page.set_viewport_size({"width": 1100, "height": 500})
    tab.open(f"{url}&at=4")
    tab.page.get_by_label("Side by side").check()
    pictures, names = tab.page.locator(".picture"), tab.page.locator(".nameplate")

    def sights():
        for picture in pictures.all():
            expect(picture).to_have_attribute("aria-busy", "false")
        return [tab.glance(picture) for picture in pictures.all()]

    def walkers_y(sight):
        first, last = sight.spots(POST)
        return 20 + 60 * (sight.spots(WALKER)[-1][1] - first[1]) / (last[1] - first[1])

    def cameras_agree_and_left(before):
        left, right = (np.array(sight.spots(POST)) for sight in sights())
        return left.shape == right.shape == (2, 2) and abs(left - right).max() < 1 < abs(left - before).max() - 10

    expect(pictures.last).to_have_attribute("data-interval", "4")
    expect(names).to_have_text(["b.dgsim", "a.dgsim"])
    both = sights()
    assert [walkers_y(sight) for sight in both] == pytest.approx([52, 44], abs=0.5)

    tab.page.mouse.move(600, 250)
    tab.page.mouse.down()
    tab.page.mouse.move(625, 270, steps=2)
    eventually(lambda: cameras_agree_and_left(both[0].spots(POST)), timeout_s=30)
    tab.page.mouse.up()
    tab.press("Show all agents")
    tab.press("Zoom out")
    eventually(lambda: cameras_agree_and_left(both[0].spots(POST)), timeout_s=30)

    tab.press("Next interval")
    expect(names.last).to_have_text("a.dgsim · It ended at 4.")
    expect(tab.page).to_have_url(f"{url}&at=5&beside=1")
    tab.page.get_by_label("Side by side").uncheck()
    tab.press("Next interval")
    tab.settle(6)
