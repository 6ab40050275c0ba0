import geopandas as gpd
import numpy as np
import pytest
import shapely
from scipy import optimize

import dgsim as dg
from dgsim.models.traffic import LENGTH, town
from stdb.geodata.places import layer
from surroundings import real_data

CORNER, UTM = np.array([500_000, 5_000_000]), 32631


def saved(path, shapes, **columns):
    shapes = shapely.transform(shapes, lambda metres: metres * 0.9996 + CORNER)  # the scale on UTM's central meridian
    gpd.GeoDataFrame(geometry=shapes, crs=UTM).assign(**columns).to_file(path)
    return path


def one_way(path, lines, limits):
    """With the generated town's columns, so that its compiled code serves."""
    return saved(path, list(map(shapely.LineString, lines)), highway="primary", oneway="yes", maxspeed=limits)


def spacing(speed, limit):
    """From one front bumper to the next, when IDM's acceleration is zero for all."""
    return LENGTH + (2 + 1.5 * speed) / np.sqrt(1 - (speed / (limit / 3.6)) ** 4)


def gaps(cars):
    return cars.sort_values("offset").groupby("edge").offset.diff().dropna() - LENGTH


@pytest.mark.parametrize(("cars", "pieces"), [(10, 1), (35, 60)])
def test_a_ring_carries_the_flow_of_idms_equilibrium(tmp_path, cars, pieces):
    angles = np.linspace(0, 2 * np.pi, 421)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * 660 / (2 * np.pi)
    step = 420 // pieces
    ring = one_way(tmp_path / "ring.gpkg", [points[first : first + step + 1] for first in range(0, 420, step)], 0)
    params = {"cars": cars, "streets": ring, "speed_limit": 50}
    run = dg.run("traffic", 250, params=params, keep_every=250)
    speed = optimize.brentq(lambda speed: spacing(speed, 50) - 660 / cars, 0, 13.88)
    assert run.metrics().speed.iloc[-1] == pytest.approx(speed, rel=0.005), "and flow is speed times density"


def test_drivers_split_between_two_routes_so_that_neither_is_quicker(tmp_path):
    lines = {
        "origin": [(0, 0), (60, 0)],
        "short": [(60, 0), (360, 0)],
        "bottleneck": [(360, 0), (420, 0)],
        "short's end": [(420, 0), (560, 0)],
        "long": [(60, 0), (60, 400), (560, 400), (560, 0)],
        "goal": [(560, 0), (620, 0)],
        "back": [(620, 0), (620, -20), (0, -20), (0, 0)],
    }
    streets = one_way(tmp_path / "streets.gpkg", lines.values(), [10 if name == "bottleneck" else 50 for name in lines])
    places = saved(tmp_path / "places.gpkg", shapely.points([(30, 0), (590, 0)]))
    params = {"cars": 44, "streets": streets, "places": places, "detour": 2.7, "explore": 0.2, "learning": 0.3}
    run = dg.run("traffic", 3500, params=params, keep_every=50)

    # A trip's route is the one that its driver had chosen at the last kept interval before it ended.
    rows = layer("network", streets, oneway=True).edges.row
    trips = run.log().query("kind == 'arrival' and 2000 <= time")
    kept = {at: run.agents("Car", at=at).set_index("id") for at in range(2000, 3500, 50)}
    drivers = [kept[trip.time // 50 * 50].loc[trip.agent] for trip in trips.itertuples()]
    route = np.array([list(lines)[rows[int(car.tour_2 if car.stop in (2, 3) else car.tour_0)]] for car in drivers])
    short, long, back = (trips.value[route == name] for name in ("short", "long", "back"))
    assert len(short) + len(long) + len(back) == len(trips)

    # Wardrop: the bottleneck runs at its capacity, and its queue grows until the long way is as quick.
    capacity = -optimize.minimize_scalar(lambda speed: -speed / spacing(speed, 10), bounds=(0, 2.77)).fun

    def free_speed(flow):
        return optimize.brentq(lambda speed: speed / spacing(speed, 50) - flow, 9, 13.888)

    def cars_needed(flow):
        """By Little's law, with 1,300 m of long route and 780 m that all share."""
        return flow * (1300 / free_speed(flow - capacity) + 780 / free_speed(flow))

    flow = optimize.brentq(lambda flow: cars_needed(flow) - params["cars"], capacity + 0.05, 0.4)
    assert len(short) / (len(short) + len(long)) == pytest.approx(capacity / flow, abs=0.08)
    assert short.mean() == pytest.approx(long.mean(), rel=0.2)


def braess(folder, has_link, seed=0):
    """The mean time of a trip, once it has settled, between two routes that each have a bottleneck and a long road."""
    lines = {
        "origin": [(0, 0), (60, 0)],
        "first approach": [(60, 0), (360, 0)],
        "first bottleneck": [(360, 0), (400, 0)],
        "first exit": [(400, 0), (440, 0)],
        "long road after": [(440, 0), (440, 530), (880, 530), (880, 0)],
        "long road before": [(60, 0), (60, -530), (500, -530), (500, 0)],
        "second approach": [(500, 0), (800, 0)],
        "second bottleneck": [(800, 0), (840, 0)],
        "second exit": [(840, 0), (880, 0)],
        "goal": [(880, 0), (940, 0)],
        "back": [(940, 0), (940, -20), (0, -20), (0, 0)],
    } | ({"link": [(440, 0), (500, 0)]} if has_link else {})
    streets = one_way(folder / f"{has_link}.gpkg", lines.values(), [10 if "neck" in name else 50 for name in lines])
    places = saved(folder / "places.gpkg", shapely.points([(30, 0), (910, 0)]))
    params = {"cars": 68, "streets": streets, "places": places, "reroute": True, "memory": 600}
    trips = dg.run("traffic", 4000, seed, params, keep_every=4000).log().query("kind == 'arrival' and time > 2000")
    return trips.value[trips.lon > trips.lon.mean()].mean()


def test_on_braess_s_network_an_extra_link_slows_drivers_who_reroute_to_the_known_equilibrium(tmp_path):
    """With the link, each bottleneck's queue grows until going round it is as quick. So a trip takes two long roads,
    less the link. Without it, each bottleneck gets half of the cars, which it can pass.
    """
    pace = 3.6 / 50
    assert braess(tmp_path, False) == pytest.approx((60 + 340 + 1500) * pace + 40 * 3.6 / 10, rel=0.1)
    assert braess(tmp_path, True) == pytest.approx((60 + 2 * 1500 - 60) * pace, rel=0.05)


@pytest.mark.parametrize("name", ["town", "helsinki_streets.gpkg", "helsinki.osm.pbf"])
def test_cars_keep_apart_and_to_the_limits_and_finish_trips(name):
    streets = None if name == "town" else real_data(name)
    run = dg.run("traffic", 300, params={"cars": 300, "streets": streets}, keep_every=30)
    edges = layer("network", streets or town(), mode="drive", oneway=True).edges
    for at in range(0, 301, 30):
        cars = run.agents("Car", at=at)
        assert gaps(cars).min() > 0
    limits = np.nan_to_num(edges.maxspeed[cars.edge], nan=30)
    assert 0.85 < np.quantile(cars.speed * 3.6 / limits, 0.9) < 1.02
    assert (edges.start[cars.turn] == edges.end[cars.edge]).all()
    assert (run.log().kind == "arrival").sum() > 50 and run.metrics().queueing.max() > 0


def test_a_driver_who_has_lost_patience_squeezes_past():
    run = dg.run("traffic", 150, params={"cars": 2000, "patience": 10}, keep_every=150)
    assert (run.log().kind == "gridlock").any()
    assert run.agents("Car").query("waited > 15").speed.min() > 0.5


def test_too_many_cars_and_places_that_are_cut_off_are_named(tmp_path):
    ring, island = [(0, 0), (102, 0), (102, 100), (0, 100), (0, 0)], [(500, 0), (600, 0)]
    params = {"cars": 5, "streets": one_way(tmp_path / "streets.gpkg", [ring, island], 50)}
    with pytest.raises(dg.InputError, match="room for 40 cars, not 41"):
        dg.run("traffic", 0, params=params | {"cars": 41})
    with pytest.raises(dg.InputError, match="Every place is by a street that is cut off"):
        dg.run("traffic", 0, params=params | {"places": saved(tmp_path / "one.gpkg", shapely.points([(550, 0)]))})
    with pytest.warns(UserWarning, match="Nobody drives to 1 of the places"):
        dg.run(
            "traffic",
            0,
            params=params | {"places": saved(tmp_path / "two.gpkg", shapely.points(ring[:1] + island[1:]))},
        )
