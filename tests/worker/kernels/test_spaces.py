"""Moves and distances in each space, and the small inputs that other simulators got wrong."""

import math

import numpy as np
import pytest

import dgsim as dg
from engine.splitting import run_split
from worker.search import brute_force
from worker.search.brute_force import WGS84

MOVE, TOWARD = 0, 1


class Mover(dg.Agent):
    how: int
    a: float
    b: float
    most: float
    before: float
    arrived: bool


def go(me, ctx):
    if me.how == MOVE:
        me.move(me.a, me.b)
    else:
        me.before = me.distance_to(me.a, me.b)
        me.arrived = me.move_toward(me.a, me.b, me.most)


def placed(space, positions, **fields):
    model, columns = (
        dg.Model("spaces", space=space),
        dict(zip(brute_force.axes(space), np.transpose(positions), strict=True)),
    )
    model.setup(lambda world, params: world.spawn(Mover, len(positions), **columns, **fields))
    return model


def after_going(space, starts, how, goals, most=0.0):
    """Where each ends, and its row. Both modes must agree."""
    model = placed(space, starts, how=how, a=np.transpose(goals)[0], b=np.transpose(goals)[1], most=most)
    model.behavior(Mover)(go)
    movers, interpreted = (dg.run(model, intervals=1, compiled=mode).agents(Mover) for mode in (True, False))
    np.testing.assert_allclose(movers.to_numpy(float), interpreted.to_numpy(float), rtol=1e-12)
    return movers[list(brute_force.axes(space))].to_numpy(), movers


FLAT = [dg.Plane(30, 8), dg.Plane(30, 8, wrap=True), dg.Grid(30, 7), dg.Grid(30, 7, wrap=True)]


def flat_points(space, rng, n):
    points = rng.random((n, 2)) * (space.width, space.height)
    return np.floor(points) if isinstance(space, dg.Grid) else points


@pytest.mark.parametrize("space", FLAT, ids=repr)
def test_a_move_wraps_or_stops_at_the_edge(space):
    rng = np.random.default_rng(0)
    starts = flat_points(space, rng, 300)
    steps = np.round(rng.normal(0, 1, (300, 2)) * rng.choice([1, 10, 1000], (300, 1)), isinstance(space, dg.Plane) * 3)
    ends, _ = after_going(space, starts, MOVE, steps)
    np.testing.assert_array_equal(ends, [brute_force.moved(space, p, *d) for p, d in zip(starts, steps, strict=True)])


def test_a_tiny_step_back_over_the_seam_stays_inside_a_torus():
    ends, _ = after_going(FLAT[1], [(0, 0)], MOVE, [(-1e-300, -1e-17)])
    assert (ends >= 0).all() and (ends < (30, 8)).all()


@pytest.mark.parametrize("space", FLAT, ids=repr)
def test_moving_toward_a_point_takes_the_short_way_and_never_overshoots(space):
    rng = np.random.default_rng(1)
    starts, goals, most = flat_points(space, rng, 300), flat_points(space, rng, 300), rng.integers(0, 12, 300)
    goals[:20] = starts[:20]
    ends, movers = after_going(space, starts, TOWARD, goals, most)

    def apart(these, those):
        return np.array([brute_force.offset(space, p, q)[2] for p, q in zip(these, those, strict=True)])

    whole = apart(starts, goals)
    np.testing.assert_allclose(movers.before, whole)
    np.testing.assert_array_equal(movers.arrived, whole <= most)
    np.testing.assert_array_equal(ends[movers.arrived], goals[movers.arrived])
    np.testing.assert_allclose(apart(starts, ends), np.minimum(whole, most), atol=1e-9)
    np.testing.assert_allclose(apart(ends, goals), np.maximum(whole - most, 0), atol=1e-9)


def journeys(n):
    """Starts, bearings, lengths from a millimetre to 15,000 km, and pyproj's ends."""
    rng = np.random.default_rng(2)
    lon = np.where(rng.random(n) < 0.3, rng.choice([-180, 180, 179.9999], n), rng.uniform(-180, 180, n))
    polar = rng.choice([-1, 1], n) * (90 - 10 ** rng.uniform(-7, 0, n) * (rng.random(n) < 0.9))
    lat = np.where(rng.random(n) < 0.3, polar, rng.uniform(-90, 90, n))
    azimuth = np.where(rng.random(n) < 0.2, rng.choice([0, 90, 180, 270], n), rng.uniform(0, 360, n))
    metres = 10 ** rng.uniform(-3, 7.17, n)
    return np.column_stack([lon, lat]), azimuth, metres, np.column_stack(WGS84.fwd(lon, lat, azimuth, metres)[:2])


def assert_within_promise(error_m, metres):
    np.testing.assert_array_less(np.abs(error_m), metres * np.where(metres <= 500_000, 0.001, 0.005) + 1e-6)


def test_a_move_on_earth_follows_the_geodesic_over_poles_and_the_antimeridian():
    starts, azimuth, metres, expected = journeys(2000)
    steps = np.column_stack([np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))]) * metres[:, None]
    ends, _ = after_going(dg.Earth(), starts, MOVE, steps)
    assert (np.abs(ends) <= (180, 90)).all()
    assert_within_promise(WGS84.inv(*ends.T, *expected.T)[2], metres)


def test_moving_toward_a_point_on_earth_follows_the_geodesic():
    starts, azimuth, metres, goals = journeys(2000)
    most = metres * np.random.default_rng(3).choice([0, 0.1, 0.9, 1.01, 5], len(metres))
    ends, movers = after_going(dg.Earth(), starts, TOWARD, goals, most)
    assert_within_promise(movers.before - metres, metres)
    np.testing.assert_array_equal(movers.arrived, most > metres)
    np.testing.assert_array_equal(ends[movers.arrived], goals[movers.arrived])
    expected = WGS84.fwd(*starts.T, azimuth, np.minimum(most, metres))[:2]
    assert_within_promise(WGS84.inv(*ends.T, *expected)[2], np.minimum(most, metres))


def test_an_antipode_is_half_the_globe_away_and_can_be_set_out_for():
    starts, goals = np.array([(0, 0), (10, 90), (30, 45)]), np.array([(180, 0), (10, -90), (-150, -45)])
    ends, movers = after_going(dg.Earth(), starts, TOWARD, goals, 1000.0)
    np.testing.assert_allclose(movers.before, 20_003_931, rtol=0.005)
    np.testing.assert_allclose(WGS84.inv(*starts.T, *ends.T)[2], 1000, rtol=0.001)


@pytest.fixture(params=[dg.run, run_split], ids=["whole", "split"])
def sightings(request):
    """For each interval, agent and neighbour in turn: (interval, agent, neighbour, dx, dy)."""

    def run(model, radius, intervals=1):
        @model.behavior(Mover, sees=dg.Near(Mover, radius))
        def look(me, near, ctx):
            for other in near:
                ctx.log("dx", to=other, value=other.dx)
                ctx.log("dy", to=other, value=other.dy)

        log = request.param(model, intervals=intervals, compiled=False, chunk_size=1).log()
        return sorted(zip(log.interval[::2], log.agent[::2], log.to[::2], log.value[::2], log.value[1::2], strict=True))

    return run


@pytest.mark.parametrize("space", [dg.Plane(100, 100, wrap=True), dg.Grid(100, 100, wrap=True)], ids=repr)
def test_offsets_on_a_torus_go_the_short_way(sightings, space):
    seen = sightings(placed(space, [(51, 51), (49, 49), (99, 0), (1, 0)]), 5)
    assert seen == [(0, 0, 1, -2, -2), (0, 1, 0, 2, 2), (0, 2, 3, 2, 0), (0, 3, 2, -2, 0)]


def test_a_radius_as_wide_as_the_torus_finds_each_once(sightings):
    seen = sightings(placed(dg.Plane(100, 100, wrap=True), [(0, 0), (50, 50), (99, 20)]), 100)
    assert [row[1:3] for row in seen] == [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)]


@pytest.mark.parametrize(
    ("space", "counts"), [(dg.Plane(2, 2), [2, 3, 2, 3, 4, 3, 2, 3, 2]), (dg.Grid(3, 3), [3, 5, 3, 5, 8, 5, 3, 5, 3])]
)
def test_the_radius_is_inclusive_on_a_unit_lattice(sightings, space, counts):
    seen = sightings(placed(space, [(x, y) for x in range(3) for y in range(3)]), 1)
    assert np.bincount([row[1] for row in seen]).tolist() == counts


@pytest.mark.parametrize("space", [dg.Plane(9, 9), dg.Grid(9, 9), dg.Earth()], ids=repr)
def test_two_on_one_spot_see_each_other(sightings, space):
    assert sightings(placed(space, [(3, 4), (3, 4)]), 0) == [(0, 0, 1, 0, 0), (0, 1, 0, 0, 0)]


def test_one_who_comes_from_afar_is_seen_in_the_next_interval(sightings):
    model = placed(dg.Plane(200, 200), [(0, 0), (100, 0)])
    model.behavior(Mover, where="x == 100")(lambda me, ctx: me.move(-99, 0))
    assert sightings(model, 2, intervals=2) == [(1, 0, 1, 1, 0), (1, 1, 0, -1, 0)]


def test_neighbours_across_the_antimeridian_are_222_metres_apart(sightings):
    seen = sightings(placed(dg.Earth(), [(179.999, 0), (-179.999, 0)]), 223)
    np.testing.assert_allclose(seen, [(0, 0, 1, 222.6, 0), (0, 1, 0, -222.6, 0)], atol=0.05)


def test_a_radius_is_metres_in_every_direction(sightings):
    ring = [WGS84.fwd(5, 52, azimuth, metres)[:2] for metres in (99.95, 100.05) for azimuth in range(0, 360, 30)]
    seen = sightings(placed(dg.Earth(), [(5, 52), *ring]), 100)
    assert [row[2] for row in seen if row[1] == 0] == list(range(1, 13))


def test_offsets_are_from_where_i_began_the_stage_and_distance_to_from_where_i_am():
    model = placed(dg.Plane(50, 50), [(0, 0), (3, 4)])

    @model.behavior(Mover, sees=dg.Nearest(Mover), where="id == 0")
    def approach(me, near, ctx):
        me.move(3, 0)
        me.a, me.b, me.before = near[0].dx, near[0].distance, me.distance_to(near[0].x, near[0].y)

    for compiled in (True, False):
        me = dg.run(model, intervals=1, compiled=compiled).agents(Mover).iloc[0]
        assert (me.x, me.a, me.b, me.before) == (3, 3, 5, 4)


@pytest.mark.parametrize(("lon", "swapped"), [(40, True), (120, False)])
def test_latitude_95_is_refused_by_row_and_swapped_columns_are_suggested_where_that_fits(lon, swapped):
    with pytest.raises(dg.InputError, match=r"(?s)[Rr]ow 2.*95") as refusal:
        dg.run(placed(dg.Earth(), [(10, 10), (20, 20), (lon, 95)]), intervals=0)
    assert ("swap" in str(refusal.value)) == swapped


@pytest.mark.parametrize("space", [dg.Earth(), *FLAT], ids=repr)
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_setup_refuses_a_position_that_is_not_finite(space, value):
    with pytest.raises(dg.InputError, match=f"can't be {value}"):
        dg.run(placed(space, [(1, 1), (value, 1)]), intervals=0)
