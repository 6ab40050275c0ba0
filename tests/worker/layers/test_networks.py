import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import geopandas as gpd
import networkx as nx
import numpy as np
import pyproj
import pytest
import shapely

import dgsim as dg
from dgsim_worker.layers.network import path_memory, routes
from stdb.geodata.places import in_setup, layer
from surroundings import real_data

GEOD, PLANE = pyproj.Geod(ellps="WGS84"), dg.Plane(1000, 1000)
BENDS = [shapely.LineString([(50 * n, 50 * n), (50 * n + 50, 50 * n), (50 * n + 50, 50 * n + 50)]) for n in range(3)]


def lattice(side, seed=0):
    """Unit streets, so that paths tie, of which some are one-way, some free of cost and some missing."""
    rng, corners = np.random.default_rng(seed), np.stack(np.mgrid[:side, :side], axis=-1)
    ends = [np.stack([each[:-1], each[1:]], axis=2).reshape(-1, 2, 2) for each in (corners, corners.swapaxes(0, 1))]
    lines = shapely.linestrings(np.concatenate(ends))
    lines = lines[rng.random(len(lines)) < 0.9]
    columns = {"oneway": rng.choice(["no", "yes", "-1"], len(lines), p=[0.7, 0.15, 0.15])}
    return gpd.GeoDataFrame(columns | {"toll": rng.choice([0, 0.1, 0.2, 0.3], len(lines))}, geometry=lines)


def graph_of(frame, cost, oneway):
    graph = nx.MultiDiGraph()
    for row in frame.itertuples():
        for a, b in pairwise(row.geometry.coords):
            ways = {"yes": [(a, b)], "-1": [(b, a)]}.get(row.oneway if oneway else "", [(a, b), (b, a)])
            graph.add_edges_from(ways, weight=cost(row, a, b))
    return graph


def assert_distances(streets, graph, axes, goals):
    places = list(zip(*(getattr(streets.nodes, axis).tolist() for axis in axes), strict=True))
    for goal in goals:
        costs = nx.single_source_dijkstra_path_length(graph.reverse(copy=False), places[goal])
        expected = [costs.get(place, np.inf) for place in places]
        np.testing.assert_allclose(streets.distance(np.arange(len(places)), goal), expected, rtol=1e-11, atol=1e-9)


@pytest.mark.parametrize("oneway", [False, True])
def test_distance_matches_networkx_over_geodesics_in_helsinki(oneway):
    frame = gpd.read_file(path := real_data("helsinki_streets.gpkg"))
    graph = graph_of(frame, lambda row, a, b: GEOD.inv(*a, *b)[2], oneway)
    streets = layer("network", path, oneway=oneway)
    assert oneway or streets.nodes.component.max() + 1 == 46
    assert_distances(streets, graph, ("lon", "lat"), range(0, len(streets.nodes), 250))


def test_distance_matches_networkx_with_costs_and_one_way_streets():
    streets = layer("network", frame := lattice(12), PLANE, oneway=True, cost="toll")
    assert_distances(streets, graph_of(frame, lambda row, a, b: row.toll, True), "xy", range(0, 140, 9))


@pytest.mark.parametrize("cost", ["length", "toll"])
def test_no_memory_or_order_or_thread_changes_a_bit_of_any_path(monkeypatch, cost):
    frame, rng = lattice(24), np.random.default_rng(1)
    nodes, goals = rng.integers(570, size=6000), rng.choice([*range(0, 570, 19), -1], 6000)

    def opened(world):
        goals[goals < 0] = world.layers.it.goal("corners", [0, 300, 500])
        return world.layers.it

    def answers(tree_bytes, recent_words, threads):
        monkeypatch.setattr(path_memory, "TREE_BYTES", tree_bytes)
        monkeypatch.setattr(path_memory, "RECENT_WORDS", recent_words)
        streets = in_setup(opened, PLANE, it=("network", frame, {"oneway": True, "cost": cost}))
        found = np.empty((2, len(nodes)))

        def ask(some):
            found[:, some] = streets.edge(nodes[some], goals[some]), streets.distance(nodes[some], goals[some])

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(ask, np.array_split(rng.permutation(len(nodes)), 20)))
        return found

    expected = answers(2**30, 2**20, 1)
    assert np.isinf(expected[1]).any()
    for limits in [(0, 8, 1), (0, 2**20, 4), (3000, 64, 4), (2**30, 8, 4)]:
        np.testing.assert_array_equal(answers(*limits), expected)


@pytest.mark.parametrize("cost", ["length", "toll", "wild"])
def test_searches_that_landmarks_guide_take_the_first_edge_of_a_cheapest_path(monkeypatch, cost):
    monkeypatch.setattr(path_memory, "TREE_BYTES", 0)
    monkeypatch.setattr(path_memory, "_REFILLS_BEFORE_FORGETTING", 10**6)
    frame, rng = lattice(24), np.random.default_rng(2)
    frame["toll"], frame["wild"] = rng.integers(1, 4, len(frame)), 2.0 ** rng.integers(40, size=len(frame))
    streets = layer("network", frame, PLANE, oneway=True, cost=cost)
    start, end, costs = (np.asarray(getattr(streets.edges, name)) for name in ("start", "end", "cost"))
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from(zip(end.tolist(), start.tolist(), costs.tolist(), strict=True))
    for goal in range(0, len(graph), 4):
        found = nx.single_source_dijkstra_path_length(graph, goal)
        left = np.array([found.get(node, np.nan) for node in range(len(graph))])
        best, first = np.flatnonzero(left[start] == costs + left[end]), np.full(len(graph), -1)
        first[start[best[::-1]]] = best[::-1]
        nodes = rng.choice(len(graph), 25)
        np.testing.assert_array_equal(streets.edge(nodes, goal), first[nodes])
        assert goal < 200 or streets._router._counts[routes.HAS_LANDMARKS]


def test_connected_keeps_the_largest_part_in_which_all_can_reach_each_other():
    frame = lattice(12)
    whole = graph_of(frame, lambda row, a, b: row.toll, True)
    graph = whole.subgraph(max(nx.strongly_connected_components(whole), key=len))
    streets = layer("network", frame, PLANE, oneway=True, cost="toll", connected=True)
    assert len(whole) > len(graph) == len(streets.nodes) and graph.number_of_edges() == len(streets.edges)
    assert_distances(streets, graph, "xy", range(0, len(graph), 9))
    middles = shapely.points(*streets.point(np.arange(len(streets.edges)), 0.5))
    assert shapely.intersects(frame.geometry.values[streets.edges.row], middles).all()
    np.testing.assert_array_equal(streets.edges.cost, streets.edges.toll)
    with pytest.raises(dg.InputError, match="connected=True leaves nothing"):
        layer("network", gpd.GeoDataFrame({"oneway": ["yes"] * 3}, geometry=BENDS), PLANE, oneway=True, connected=True)


@pytest.mark.parametrize("asker", ["nearest", "snap", "behaviour"])
def test_landing_on_an_island_is_warned_of_once_unless_the_network_is_connected(asker):
    def warned(x, connected=False):
        model = dg.Model("islands", space=PLANE)
        model.network("roads", [*BENDS, shapely.LineString([(900, 0), (950, 0)])], connected=connected)

        @model.setup
        def setup(world, params):
            world.spawn(Car, len(x), x=x, y=0)
            for each in x * (asker != "behaviour"):
                getattr(world.layers.roads, asker)(each, 0)

        if asker == "behaviour":
            model.behavior(Car, compiled=False)(lambda me, ctx: ctx.layers.roads.snap(me.x, me.y) and None)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            dg.run(model, 2)
        return [str(each.message) for each in caught]

    (message,) = warned([0, 10, 920, 930, 20])
    assert "2 of 5 positions on islands" in message and "connected=True" in message
    assert warned([0, 10]) == warned([0, 920], connected=True) == []


def test_a_hub_with_hundreds_of_lines():
    streets = layer("network", [shapely.LineString([(0, 0), (n, 500)]) for n in range(400)], PLANE)
    hub, tips = streets.nearest(0, 0), streets.nearest(np.arange(400), 500)
    for _ in range(2):  # by searches, and then from trees
        np.testing.assert_array_equal(streets.edges.end[streets.edge(hub, tips)], tips)
        np.testing.assert_allclose(streets.distance(tips[:, None], tips[-2:])[0], 500 + np.hypot([398, 399], 500))


def test_one_long_move_and_many_short_ones_end_at_the_goal_along_the_bends():
    streets = layer("network", BENDS, PLANE)
    goal, (edge, offset) = streets.nearest(150, 150), streets.snap(0, 0)
    assert streets.distance(streets.nearest(0, 0), goal) == 300 and len(streets.nodes) == 4
    *far, arrived = streets.travel(edge, offset, goal, 1000)
    assert arrived and streets.point(*far) == (150, 150)
    route = shapely.line_merge(shapely.MultiLineString(BENDS))
    for step in range(1, 101):
        edge, offset, arrived = streets.travel(edge, offset, goal, 10)
        assert streets.point(edge, offset) == pytest.approx(route.interpolate(10 * step).coords[0])
        assert arrived == (step >= 30)
    assert [edge, offset] == far


def test_travel_turns_round_only_where_it_may_and_reports_no_route():
    lines = gpd.GeoDataFrame({"oneway": ["no", "yes", "no"]}, geometry=BENDS)
    streets = layer("network", lines, PLANE, oneway=True)
    home, far = streets.nearest([0, 150], [0, 150]).tolist()
    assert streets.point(*streets.travel(*streets.snap(30, -5), home, 10)[:2]) == pytest.approx((20, 0))
    assert streets.travel(*streets.snap(60, 50), home, 10) == (-1, 0, False)
    assert (streets.distance(far, home), streets.edge(far, home), streets.edge(far, far)) == (np.inf, -1, -1)
    for call, message in [
        (lambda: streets.point(-1, 0), "can't be reached"),
        (lambda: streets.point(0, 101), "between 0 and its edge's length"),
        (lambda: streets.edge(4, 0), "no such node"),
        (lambda: streets.distance([0], -1), "no such goal"),
        (lambda: streets.distance(0, "shops"), "no goal 'shops'"),
        (lambda: streets.travel(0, 0, 1, np.nan), "0 or more"),
        (lambda: streets.nearest(np.nan, 0), "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_lines_join_at_shared_vertices_and_not_where_they_only_cross():
    lines = [[(0, 5), (5, 5), (5, 5), (9, 5)], [(5, 0), (5, 5), (5, 9)], [(7, 0), (7, 9)]]
    streets = layer("network", list(map(shapely.LineString, lines)), PLANE)
    assert streets.distance(streets.nearest(0, 5), streets.nearest([5, 7], 9)).tolist() == [9, np.inf]
    assert np.bincount(streets.nodes.component).tolist() == [5, 2]


def test_nearest_and_snap_match_shapely():
    rng = np.random.default_rng(0)
    lines = shapely.linestrings(rng.uniform(0, 900, (300, 1, 2)) + rng.uniform(0, 100, (300, 4, 2)))
    streets, (x, y) = layer("network", lines, PLANE), rng.uniform(-200, 1200, (2, 500))
    apart = np.hypot(streets.nodes.x - x[:, None], streets.nodes.y - y[:, None])
    np.testing.assert_array_equal(streets.nearest(x, y), apart.argmin(axis=1))
    on_x, on_y = streets.point(*streets.snap(x, y))
    np.testing.assert_allclose(
        np.hypot(on_x - x, on_y - y), shapely.multilinestrings(lines).distance(shapely.points(x, y))
    )


def test_a_long_line_follows_the_geodesic_across_the_antimeridian():
    streets = layer(
        "network", [shapely.LineString(ends) for ends in ([(170, 60), (180, 61)], [(-180, 61), (-170, 60)])]
    )
    goal, (heading, _, half) = streets.nearest(-170, 60), GEOD.inv(170, 60, 180, 61)
    assert streets.distance(streets.nearest(170, 60), goal) == pytest.approx(2 * half)
    reached = streets.point(*streets.travel(*streets.snap(170, 60), goal, 123_456)[:2])
    assert GEOD.inv(*reached, *GEOD.fwd(170, 60, heading, 123_456)[:2])[2] < 0.05
    assert streets.bounds[::2] == (170, 190)


def test_random_points_lie_on_the_lines_by_length_and_weight():
    lines = [shapely.LineString([(0, y), (length, y)]) for y, length in enumerate([10, 30])]
    frame = gpd.GeoDataFrame({"oneway": ["yes", "no"], "homes": [9, 1]}, geometry=lines)
    draws = in_setup(
        lambda world: [world.layers.it.random_points(400, weight)[1] for weight in (None, "homes")],
        PLANE,
        it=("network", frame, {"oneway": True}),
    )
    assert [[(y == 0).sum(), (y == 1).sum()] for y in draws] == [[100, 300], [300, 100]]


@pytest.mark.parametrize(
    ("columns", "limits"),
    [
        ({"maxspeed": ["50", " 25 MPH", "FI:urban"]}, [50, 40.2336, np.nan]),
        ({"MaxSpeed": [50, 7.5, None]}, [50, 7.5, np.nan]),
        ({}, [np.nan] * 3),
    ],
)
def test_speed_limits_are_numbers_whatever_the_source(columns, limits):
    frame = gpd.GeoDataFrame(columns, geometry=[shapely.LineString([(n, 0), (n + 1, 0)]) for n in range(3)], crs=4326)
    edges = layer("network", frame).edges
    np.testing.assert_allclose(edges.maxspeed, np.take(limits, edges.row))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"oneway": "way"}, "row 1: in column 'way', 'maybe' does not say"),
        ({"oneway": True}, "no column 'oneway'"),
        ({"cost": "toll"}, "row 2: its cost, in column 'toll', is -1"),
        ({"mode": "walk"}, "no column 'highway'"),
        ({"mode": "fly"}, 'mode= is "walk", "bike", "drive" or None'),
    ],
)
def test_bad_options_name_the_row_or_the_column(options, message):
    frame = gpd.GeoDataFrame({"way": ["", "maybe", None], "toll": [1, 0, -1]}, geometry=BENDS)
    with pytest.raises(dg.InputError, match=message):
        layer("network", frame, PLANE, **options)


class Car(dg.Agent):
    edge: int
    offset: float
    goal: int
    paid: float
    left: float


@pytest.mark.filterwarnings("ignore:.*on islands")
def test_behaviours_get_one_answer_compiled_or_not_and_however_split():
    model = dg.Model("drive", space=PLANE)
    model.network("roads", lattice(15), oneway=True)

    @model.setup
    def setup(world, params):
        roads = world.layers.roads
        x, y = roads.random_points(200)
        edge, offset = roads.snap(x, y)
        roads.goal("depots", [3, 200])
        roads.goal("shops", [7])
        world.spawn(Car, 200, x=x, y=y, edge=edge, offset=offset, goal=world.rng.integers(len(roads.nodes), size=200))

    @model.behavior(Car, where="edge >= 0")
    def drive(me, ctx):
        roads = ctx.layers.roads
        me.paid += roads.edges.toll[me.edge] + roads.nodes.x[roads.edges.end[me.edge]]
        me.left = roads.distance(roads.nearest(me.x, me.y), "depots" if me.id % 2 else "shops")
        me.edge, me.offset, _ = roads.travel(me.edge, me.offset, me.goal, 0.7)
        if me.edge >= 0:
            me.x, me.y = roads.point(me.edge, me.offset)

    run = dg.run(model, 60, threads=1)
    cars = run.agents(Car).query("edge >= 0")
    roads = layer("network", lattice(15), PLANE, oneway=True)
    assert len(cars) > 180 and (roads.nodes.x[cars.goal.values] == cars.x).all()
    assert dg.run(model, 60, threads=3, chunk_size=40).digest() == run.digest()
    assert dg.run(model, 5, compiled=False).digest() == run.digest(5)
