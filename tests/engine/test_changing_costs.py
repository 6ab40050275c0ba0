"""A network whose costs are a field of its edges' agents."""

import math

import geopandas
import networkx as nx
import pytest
import shapely

import dgsim as dg
from dgsim.running.launch import Execution, resume_run
from dgsim.watcher import Watcher
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.verify import find_faults
from engine import tolls

MODEL = tolls.__file__


@pytest.fixture(scope="module")
def run():
    return dg.run(MODEL, threads=1)


def test_every_route_has_the_cost_that_networkx_finds_with_the_costs_of_the_latest_refresh(run):
    ends, cut_off = run.agents("Street", at=0).end.to_numpy(), 0
    for at in range(1, 12):
        graph = nx.MultiDiGraph()
        graph.add_nodes_from(range(81))
        for street in run.agents("Street", at=(at - 1) // 3 * 3, where="edge >= 0").itertuples():
            if street.toll < math.inf:
                graph.add_edge(street.end, street.start, weight=street.toll)
        for car in run.agents("Car", at=at).itertuples():
            costs = nx.multi_source_dijkstra_path_length(graph, {3, 70} if car.goal == 81 else {car.goal})
            cost = costs.get(ends[car.edge], math.inf)
            assert (car.left, car.paid) == pytest.approx((cost, cost if cost < math.inf else 0))
            cut_off += cost == math.inf
    assert cut_off and len(run.agents("Street")) < len(ends)


@pytest.mark.parametrize(
    "how",
    [{"keep_every": 100}, {"threads": 3}, {"chunk_size": 50, "threads": 2}, {"compiled": False, "threads": 2}],
    ids=["stretches", "threads", "rounds", "interpreted"],
)
def test_however_it_is_computed_it_has_one_digest_and_a_sound_file(run, how):
    other = dg.run(MODEL, **how)
    assert other.digest() == run.digest()
    with RunFile.open(other.path) as file:
        assert find_faults(file, lambda *_: None) == [] and file.spec().format == 2


@pytest.mark.parametrize("chunk_size", [None, 50])
def test_a_resume_and_a_fork_between_two_refreshes_go_on_with_the_costs_in_force(run, tmp_path, chunk_size):
    short = dg.run(MODEL, 5, keep_every=100, chunk_size=chunk_size, out=tmp_path / "short.dgsim")
    assert short.fork(4, intervals=11).digest() == run.digest()
    resume_run(short.path, Execution(until=11), Watcher())
    assert short.digest() == run.digest()
    assert repr(short.explain(0, 7).to_dict()["after"]["left"]) == repr(float(run.agents("Car", 8).left[0]))


def test_a_cluster_gives_the_same_digest_from_the_start_and_from_between_two_refreshes(run, cluster, tmp_path):
    assert dg.run(MODEL, cluster=True).digest() == run.digest()
    short = dg.run(MODEL, 4, chunk_size=100, out=tmp_path / "short.dgsim")
    resume_run(short.path, Execution(until=11, cluster=True), Watcher())
    assert short.digest() == run.digest()


def test_a_sweep_s_runs_share_a_network_and_each_has_its_own_costs():
    digests = dg.sweep(MODEL, seeds=4, threads=2, progress=False).set_index("seed").digest
    assert digests.to_dict() == {seed: dg.run(MODEL, seed=seed).digest() for seed in digests.index}


def test_the_digest_has_the_costs_in_force_even_where_no_agent_shows_them():
    def digest(first):
        model = line(every=5, seconds=first)
        model.behavior(Street)(lambda me, ctx: setattr(me, "seconds", 1.0))
        return dg.run(model, 2, compiled=False).digest()

    assert digest(2.0) != digest(3.0) != digest(0.0) == digest(-0.0)


@pytest.mark.parametrize("chunk_size", [None, 50])
def test_a_refresh_follows_the_interventions_of_its_interval_and_a_slip_is_declined(chunk_size):
    live = dg.start(MODEL, paused=True, chunk_size=chunk_size)
    live.step(3)
    streets = live.agents("Street", where="edge >= 0").id
    with pytest.raises(dg.InputError, match=r"Street.toll of agent 40, the cost of edge 0 .* can't be -2"):
        live.set(40, toll=-2)
    with pytest.raises(dg.InputError, match="every can't change during a run"):
        live.set_params(every=1)
    live.set(streets, toll=math.inf)
    live.step(1)
    stuck = live.agents("Car")
    live.step(2)
    assert set(stuck.left) <= {0, math.inf} and (stuck.left == math.inf).sum() > 30
    waiting = stuck.left == math.inf
    assert live.agents("Car")[waiting].equals(stuck[waiting])
    live.play()
    assert (live.wait().agents("Car").left < math.inf).sum() > 30
    assert live.fork(5).digest() == live.digest()


class Street(dg.Agent):
    edge: int
    seconds: float
    is_open: bool


class Lane(dg.Agent):
    seconds: float


def line(seconds=1.0, cost=(Street, "seconds"), made=Street, oneway=False, **options):
    """Nodes 0 to 3, ten apart. Edges 0, 2 and 4 lead up it, and 1, 3 and 5 down."""
    lines = [shapely.LineString([(10 * n, 0), (10 * n + 10, 0)]) for n in range(3)]
    model = dg.Model("line", space=dg.Plane(40, 40))
    frame = geopandas.GeoDataFrame({"oneway": ["no", "yes" if oneway else "no", "no"]}, geometry=lines)
    model.network("roads", frame, oneway=True, cost=cost, **options)

    @model.setup
    def setup(world, params):
        assert world.layers.roads.distance(0, 3) == 30, "in setup, paths go by length"
        world.layers.roads.goal("ends", [0, 3])
        world.set(world.edges(made, "roads"), seconds=seconds)

    return model


def priced(seconds, **options):
    model, seen = line(seconds, **options), []
    model.behavior(Street, where="edge == 0", compiled=False)(lambda me, ctx: seen.append(ctx.layers.roads))
    dg.run(model, 1)
    return seen[0]


INF = math.inf


@pytest.mark.parametrize(
    ("seconds", "offset", "goal", "expected"),
    [
        pytest.param([1, 2, INF, INF, 1, 1], 1, "ends", (2, 2, False), id="on a closed edge, to the cheaper end"),
        pytest.param([1, 1, INF, INF, 2, 1], 9, "ends", (3, 2, False), id="and back, however far that is"),
        pytest.param([1, 1, INF, INF, 1, 1], 1, "ends", (2, 2, False), id="forward on a tie"),
        pytest.param([1, 1, INF, INF, 2, 1], 10, "ends", (4, 1, False), id="but never back through it from its end"),
        pytest.param([1, 2, INF, INF, 1, 1], 0, "ends", (1, 1, False), id="nor into it from its start"),
        pytest.param([1, 1, INF, INF, 1, 1], 4, 3, (2, 5, False), id="on, though its start is cut off"),
        pytest.param([1, 1, INF, INF, 1, 1], 0, 3, (2, 0, False), id="waits at its start"),
        pytest.param([1, INF, 1, 1, INF, 1], 4, "ends", (2, 4, False), id="waits where it is"),
        pytest.param([1, 1, 1, INF, 9, 1], 1, "ends", (2, 2, False), id="no turn into a closed edge"),
        pytest.param([1, 1, 1, 9, 3, 1], 5, "ends", (2, 6, False), id="a turn has the other way's cost"),
        pytest.param([1, 1, 1, 1, 3, 1], 5, "ends", (3, 6, False), id="turns where that is cheaper"),
    ],
)
def test_travel_from_the_middle_street(seconds, offset, goal, expected):
    roads = priced(seconds)
    assert roads.edges.cost.tolist() == seconds
    assert roads.travel(2, offset, goal, 1) == expected


def test_a_closed_one_way_street_is_left_forwards():
    assert priced([1, 1, INF, 9, 1], oneway=True).travel(2, 1, "ends", 1) == (2, 2, False)


@pytest.mark.parametrize("chunk_size", [None, 2])
@pytest.mark.parametrize(
    ("cost", "message"),
    [
        (math.nan, "can't be nan. A cost is 0 or more, or inf to close"),
        (-1.0, "can't be -1"),
        (1e308, r"can't be 1e\+308. A cost is 0 or more, and below 1e\+150"),
        (
            1e30,
            r"is 1e\+30, beside which 5 other costs are too small to tell apart. To close an edge, give it math.inf",
        ),
    ],
)
def test_a_cost_that_is_none_stops_the_run_at_its_refresh(tmp_path, cost, message, chunk_size):
    model = line(every=2)
    model.behavior(Street, where="edge == 4")(lambda me, ctx: setattr(me, "seconds", cost))
    said = rf"start of interval 2: Street.seconds of agent 4, the cost of edge 4 of network 'roads', {message}"
    with pytest.raises(dg.RunError, match=said):
        dg.run(model, 5, compiled=False, chunk_size=chunk_size, out=tmp_path / "run.dgsim")
    assert dg.open(tmp_path / "run.dgsim").intervals == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"made": Lane}, r"from Street, but the agents of its edges are of type Lane. Call world.edges\(Street,"),
        ({"cost": (tolls.Car, "paid")}, "takes its costs from Car, but"),
        ({"cost": (Street, "second")}, "Did you mean 'seconds'"),
        ({"cost": (Street, "is_open")}, "is of kind bool, and a cost is a number"),
        ({"cost": ("Street", "seconds")}, "or an agent type and the name of its field"),
        ({"cost": Street}, "or an agent type and the name of its field"),
        ({"every": 0}, "`every`"),
        ({"connected": "no"}, "connected= is True or False"),
        ({"cost": "length", "every": 5}, "is a column, which never changes"),
    ],
)
def test_a_wrong_declaration_is_refused_with_its_fix(options, message):
    model = line(**options)
    model.show(Street)
    with pytest.raises(dg.InputError, match=message):
        dg.run(model, 1)


def test_costs_that_setup_leaves_at_0_are_warned_of():
    with pytest.warns(UserWarning, match=r'leaves Street.seconds at 0 for every edge.*columns={"seconds": "length"}'):
        dg.run(line(0.0), 0)


def set_one(me, ctx):
    ctx.layers.roads.edges.cost[me.edge] = 5.0


def double_one(me, ctx):
    ctx.layers.roads.edges.cost[me.edge] *= 2


def set_all(me, ctx):
    ctx.layers.roads.edges.cost = 5.0


@pytest.mark.parametrize("rule", [set_one, double_one, set_all])
def test_assigning_to_the_layer_says_how_costs_do_change(rule, compiled):
    model = line()
    model.behavior(Street)(rule)
    with pytest.raises(dg.Error, match=r'Costs change through agents: .* world.edges\(Street, "roads"\)'):
        dg.run(model, 1, compiled=compiled)
