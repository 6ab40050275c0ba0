"""Streets, areas and links are drawn as lines and polygons, judged against two posts, and a flood rises."""

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

import dgsim as dg
from browser.orbit import command
from browser.test_intervening import SERVE, enter, finish, journal, step_to
from viz.client import viewing

POST, WEST, EAST, LINK, ZONE = "#ff00ff", "#00ffff", "#ffff00", "#00ff00", "#ff0000"
FILLED, SHALLOW, DEEP, OPEN, CLOSED = "#a1090d", "#2a6db5", "#6cb6f2", "#66738a", "#ff5a52"


class Post(dg.Agent):
    pass


class Street(dg.Agent):
    eastward: bool
    cost: float


class Zone(dg.Agent):
    row: int


class Rope(dg.Link):
    source: dg.Ref["Post"]
    target: dg.Ref["Post"]


def remove(me, ctx):
    ctx.remove(me)


def yard(space, unit):
    model = dg.Model("yard", space=space)
    shapes = [shapely.box(20, 40, 60, 70) - shapely.box(30, 50, 40, 60), shapely.box(70, 40, 80, 50)]
    model.polygons("zones", shapely.transform(shapes, lambda points: points * unit))
    model.network("streets", shapely.LineString(np.array([(20, 20), (80, 20), (80, 30)]) * unit))
    model.show(Post, color=POST, size=12)
    model.show(Street, color="eastward", palette=[WEST, EAST], size=6)
    model.show(Zone, color=ZONE, size=10)
    model.show(Rope, color=LINK, size=4)
    model.behavior(Zone, where="row == 1")(remove)

    @model.setup
    def setup(world, params):
        x, y = ("lon", "lat") if unit < 1 else ("x", "y")
        streets = world.layers.streets
        posts = world.spawn(Post, 2, **{x: np.array([10, 90]) * unit, y: np.array([10, 90]) * unit})
        is_eastward = getattr(streets.nodes, x)[streets.edges.start] < 50 * unit
        world.set(world.edges(Street, "streets"), eastward=is_eastward, cost=np.where(is_eastward, np.inf, 1))
        world.areas(Zone, "zones")
        world.spawn(Zone, row=2, **{x: 50 * unit, y: 85 * unit})
        world.spawn(Rope, source=posts[0], target=posts[1])

    return model


@pytest.mark.parametrize(("space", "unit"), [(dg.Earth(), 1e-4), (dg.Plane(100, 100, wrap=True), 1)])
def test_each_is_drawn_in_its_colour_and_chosen_by_a_click(tab, tmp_path, space, unit):
    with viewing(dg.run(yard(space, unit), 1, out=tmp_path / "run.dgsim", compiled=False).path) as viewer:
        tab.open(f"http://127.0.0.1:{viewer.port}/?at=0")
        tab.settle(0)
        first, last = (sight := tab.look()).spots(POST)

        def at(x, y, down=0):
            return first + (last - first) * (np.array([x, y]) - 10) / 80 + (0, down)

        def has(color, *place):
            return sight.mask(color)[*at(*place).astype(int)[::-1]]

        assert has(EAST, 35, 20, 3) and has(WEST, 35, 20, -3) and not has(EAST, 35, 20, 10), "each keeps to its right"
        assert [has(FILLED, *place) for place in [(25, 55), (35, 55), (75, 45), (65, 45)]] == [True, False, True, False]
        assert has(ZONE, 50, 85), "one that stands for nothing is a marker"
        around = unit == 1
        assert [has(LINK, side, side) for side in (5, 33, 95)] == [around, not around, around]

        for place, title in [((25, 55), "Zone 4"), ((5, 5) if around else (45, 45), "Rope 7"), ((50, 85), "Zone 6")]:
            tab.click(at(*place))
            expect(tab.panel("Agent").get_by_role("heading")).to_have_text(title)
        for down, cost in [(3, "inf"), (-3, "1")]:
            tab.click(at(50 + down, 20, down))
            expect(tab.field("cost")).to_have_text(cost)
        tab.click(at(35, 55))
        expect(tab.panel("Agent")).to_be_hidden()

        tab.page.get_by_role("slider", name="Interval").press("End")
        tab.settle(1)
        sight = tab.look()
        assert has(FILLED, 25, 55) and not has(FILLED, 75, 45), "one that is removed leaves a gap"
        tab.page.close()


def test_a_raster_with_times_follows_the_timeline_both_ways(tab, tmp_path):
    model = dg.Model("tide", space=dg.Plane(30, 10), dt=10)
    model.raster("water", np.array([[[0, 0, 0]], [[1, 0, 0]], [[2, 1, 1]]], float), times=[0, 15, 30])
    model.show(Post)
    with viewing(dg.run(model, 3, out=tmp_path / "run.dgsim").path) as viewer:
        tab.open(f"http://127.0.0.1:{viewer.port}/?at=2")
        for key, interval, cells in [("", 2, [1, 0]), ("End", 3, [2, 1]), ("Home", 0, [0, 0])]:
            if key:
                tab.page.get_by_role("slider", name="Interval").press(key)
            tab.settle(interval)
            sight = tab.look()
            cell = ((sight.pixels.shape[1] - 48) / 3) ** 2
            assert [sight.mask(color, 8).sum() / cell for color in (SHALLOW, DEEP)] == pytest.approx(cells, abs=0.05)
        tab.page.close()


def test_a_person_closes_a_street_the_cars_turn_and_a_fork_from_before_differs(tab, tmp_path):
    params = {"cars": 200, "delay": 0, "wading": 99}
    plain = dg.run("flood", 15, params=params)
    streets, lines = plain.agents("Street"), plain.layer("streets")

    def entering(run):
        """The edges on which cars are found after the refresh at interval 3, which were on another before."""
        edges = np.array([run.agents("Car", at).edge for at in range(3, 16)])
        return edges[1:][edges[1:] != edges[:-1]]

    busiest = np.bincount(entering(plain)).argmax()
    settings = [part for name, value in params.items() for part in ("--set", f"{name}={value}")]
    with command(tmp_path, "run", "flood", *settings, "--intervals", 15, "--watch", "--paused", *SERVE) as url:
        tab.open(url)
        step_to(tab, 1)
        tab.settle(1)
        tab.panel("Agents").get_by_label("Car").uncheck()
        rows, columns = np.nonzero(tab.look().mask(OPEN, 6)[:-60])
        west, south, east, north = lines.total_bounds
        x = np.interp(streets.lon[busiest], (west, east), (columns.min() + 2, columns.max() - 2))
        y = np.interp(streets.lat[busiest], (south, north), (rows.max() - 2, rows.min() + 2))
        title = tab.panel("Agent").get_by_role("heading")
        tab.click((x, y))
        expect(title).to_contain_text("Street")
        if title.text_content() != f"Street {busiest}":
            tab.click((x, y))  # it was the other direction
        expect(title).to_have_text(f"Street {busiest}")
        tab.press("Edit cost")
        enter(tab.page.get_by_label("New cost"), "inf")
        journal(tab, f"1 Set cost = inf for agent {busiest}")
        step_to(tab, 2)
        expect(tab.field("cost")).to_have_text("inf")
        tab.page.keyboard.press("Escape")
        tab.settle(2)
        assert tab.look().spot(CLOSED) == pytest.approx((x, y), abs=5)
        finish(tab)

        closed = dg.open(tmp_path / "flood.dgsim")
        assert np.count_nonzero(entering(plain) == busiest) > 5 and busiest not in entering(closed)
        tab.page.get_by_role("slider", name="Interval").press("Home")
        tab.settle(0)
        tab.press("Fork at this interval")
        tab.press("Fork at 0")
        tab.status("paused")
        finish(tab)
        safe = [str(run.metrics().safe.iloc[-1]) for run in (closed, plain)]
        assert safe[0] != safe[1]
        expect(tab.figure("Metrics", "safe").locator("figcaption > *")).to_have_text(["safe", *safe])
        tab.settle(15)
        assert not tab.look().spots(CLOSED)
        tab.page.close()
