"""Every query in every space against brute force, on seeded random worlds that are rich in edges and ties."""

import collections
import enum
import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dgsim as dg
from engine.splitting import run_split
from worker.search import brute_force


class Side(enum.IntEnum):
    RED = 0
    BLUE = 1


class Params(dg.Params):
    bar: float = 0.5


class Walker(dg.Agent):
    side: Side
    lane: np.int16
    rank: float
    boss: dg.Ref["Walker"]


class Runner(Walker):
    pace: float


class Tree(dg.Agent):
    side: Side
    lane: int
    rank: float
    boss: dg.Ref["Walker"]


CLASSES = (Walker, Runner, Tree)
WORDS = {**Side.__members__, "params": SimpleNamespace(bar=0.5), "NOBODY": -1}
SHARED = [None, None, "side == BLUE", "rank >= params.bar or lane == 1", "not 0 <= lane < 2", "rank > 9"]
PERSONAL = ["side != me.side", "rank > me.rank", "id % 3 != me.id % 3", "lane + me.lane < 3 and boss != me.id"]


def look(me, seen, ctx):
    ctx.log("asked", value=len(seen))
    for other in seen:
        ctx.log("saw", to=other, value=other.rank)


def measure(me, seen, ctx):
    ctx.log("asked", value=len(seen))
    for other in seen:
        ctx.log("saw", to=other, value=other.rank)
        ctx.log("offset", value=other.dx)
        ctx.log("offset", value=other.dy)
        ctx.log("offset", value=other.distance)


def on_a_plane(space, rng, n):
    sizes = np.array([[space.width], [space.height]])
    anywhere = rng.random((2, n)) * sizes
    lattice = rng.integers(0, 5, (2, n)) * sizes / 4
    corners = rng.normal(0, 0.02, (2, n)) % 1 * sizes
    x, y = np.choose(rng.choice(3, n, p=rng.dirichlet([0.7] * 3)), [anywhere, lattice, corners])
    return {"x": x % space.width, "y": y % space.height} if space.wrap else {"x": x, "y": y}


def on_a_grid(space, rng, n):
    near_the_corners = rng.random(n) < rng.random()
    return {
        axis: np.where(near_the_corners, rng.integers(-2, 2, n) % size, rng.integers(0, size, n))
        for axis, size in (("x", space.width), ("y", space.height))
    }


def around(lon, lat, reach_m):
    def place(space, rng, n):
        lons, lats, _ = brute_force.WGS84.fwd([lon] * n, [lat] * n, rng.uniform(0, 360, n), rng.random(n) * reach_m)
        lons, lats, twins = np.array(lons), np.array(lats), rng.integers(0, n, (3, 2))
        lons[twins[0]], lats[twins[0]] = (lon, -lon if abs(lon) == 180 or abs(lat) == 90 else lon), lat
        lons[twins[1]], lats[twins[1]] = lons[twins[2]], lats[twins[2]]
        return {"lon": lons, "lat": lats, "alt": rng.uniform(0, 900, n)}

    return place


WORLDS = {
    "plane": (dg.Plane(40, 25), on_a_plane),
    "thin plane": (dg.Plane(1e6, 0.003), on_a_plane),
    "torus": (dg.Plane(10, 30, wrap=True), on_a_plane),
    "tiny torus": (dg.Plane(0.7, 0.1, wrap=True), on_a_plane),
    "grid": (dg.Grid(12, 7), on_a_grid),
    "huge grid": (dg.Grid(2**31, 10**6), on_a_grid),
    "wrapped grid": (dg.Grid(9, 14, wrap=True), on_a_grid),
    "ring": (dg.Grid(20, 1, wrap=True), on_a_grid),
    "street": (dg.Earth(), around(24.9, 60.2, 30)),
    "antimeridian": (dg.Earth(), around(180, -17, 200_000)),
    "north pole": (dg.Earth(), around(40, 90, 5_000)),
    "south pole": (dg.Earth(), around(-120, -89.5, 900_000)),
    "globe": (dg.Earth(), around(0, 0, 20_000_000)),
    "nowhere": (None, lambda space, rng, n: {}),
}


def populated(space, place, rng, counts):
    model, n = dg.Model("queries", space=space, params=Params), sum(counts)
    fields = place(space, rng, n) | {
        "side": rng.integers(0, 2, n),
        "lane": rng.integers(-1, 4, n),
        "rank": rng.integers(-2, 6, n) / 4,
        "boss": rng.choice([dg.NOBODY, *rng.integers(0, counts[0] + counts[1], 5)], n),
    }

    @model.setup
    def setup(world, params):
        for cls, rows in zip(CLASSES, np.split(np.arange(n), np.cumsum(counts)[:2]), strict=True):
            world.spawn(cls, len(rows), **{name: values[rows] for name, values in fields.items()})

    return model, list(zip(*(fields[axis] for axis in brute_force.axes(space)), strict=True))


def random_queries(space, positions, rng):
    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def kind():
        return one_of(Walker, Walker, Runner, Tree)

    def where():
        return one_of(*SHARED, *PERSONAL)

    def radius():
        """Mostly the very distance of some pair."""
        apart = sorted(brute_force.offset(space, one_of(*positions), other)[2] for other in positions)
        return one_of(0, math.inf, apart[-1] / 7, 2 * apart[-1], *apart[1:9], *apart[::10])

    queries = [
        dg.All(kind(), where=where()),
        dg.Sample(kind(), one_of(0, 1, 3, 100), where=one_of(*SHARED)),
        dg.Via("boss", where=where()),
        dg.Members(kind(), "boss", where=where()),
        dg.Same(kind(), one_of("lane", "boss"), k=one_of(None, 2), where=where()),
        dg.Same(kind(), one_of("lane", "boss"), order_by="rank", k=one_of(None, 1, 2), where=where()),
    ]
    if space is None:
        return queries
    near = [dg.Near(kind(), radius(), where=where()) for _ in range(4)]
    nearest = [dg.Nearest(kind(), one_of(1, 2, 5, 100), one_of(None, radius()), where=where()) for _ in range(4)]
    return [*near, *nearest, *(queries[place] for place in rng.choice(len(queries), 2))]


def declare(model, space, queries):
    """A stage for each query. One pair of types is compiled, so that each kind of space compiles once."""
    for stage, query in enumerate(queries):
        compiled = getattr(query, "type", Walker) is Walker
        model.behavior(Walker, sees=query, stage=stage, compiled=compiled)(look if space is None else measure)


def answers_in(log):
    """For each caller and each of its queries in turn, a list of [id, rank, dx, dy, distance]."""
    answers, counts = collections.defaultdict(list), collections.defaultdict(list)
    for kind, agent, to, value in zip(*(log[name].tolist() for name in ("kind", "agent", "to", "value")), strict=True):
        if kind == "asked":
            answers[agent].append([])
            counts[agent].append(value)
        elif kind == "saw":
            answers[agent][-1].append([to, value])
        else:
            answers[agent][-1][-1].append(value)
    assert counts == {agent: list(map(len, found)) for agent, found in answers.items()}
    return answers


def check_offset(space, me, other, given):
    dx, dy, distance = brute_force.offset_between(space, me, other)
    if not isinstance(space, dg.Earth):
        assert given == [dx, dy, distance]
        return
    slack = distance * (0.001 if distance <= 500_000 else 0.005) + 1e-6
    assert abs(given[2] - distance) <= slack
    assert math.isclose(math.hypot(*given[:2]), given[2], abs_tol=1e-6)
    if distance < 12_000_000:  # toward the antipode, the least turn of the path changes the bearing wholly
        assert math.hypot(given[0] - dx, given[1] - dy) <= slack


def check(space, queries, agents, answers):
    """The first queries are `All`. Once their distances pass, they settle who lies on the very rim of a radius."""
    callers = [agent for agent in agents.values() if agent["type"] is not Tree]
    assert sorted(answers) == [me["id"] for me in callers]
    for me in callers:
        offsets = {other: given for found in answers[me["id"]][:2] for other, _, *given in found}
        for other, given in offsets.items() if space else ():
            check_offset(space, me, agents[other], given)
        for query, found in zip(queries, answers[me["id"]], strict=True):
            ids = [other for other, *_ in found]
            assert found == [[other, agents[other]["rank"], *offsets[other]] for other in ids]
            if isinstance(query, dg.Sample):
                allowed = {other["id"] for other in brute_force.eligible(query, me, agents.values(), WORDS)}
                assert len(ids) == len(allowed.intersection(ids)) == min(query.k, len(allowed)), (query, me)
                continue
            expected = brute_force.find(query, me, agents.values(), WORDS, lambda _, o, d=offsets: d[o["id"]][2])
            in_order = sorted(ids) if isinstance(query, dg.Near) else ids
            assert in_order == [other["id"] for other in expected], (query, me)


def check_random_world(name, seed):
    rng, (space, place) = np.random.default_rng([seed, *name.encode()]), WORLDS[name]
    model, positions = populated(space, place, rng, rng.integers((1, 0, 0), (16, 9, 9)))
    queries = [dg.All(Walker), dg.All(Tree), *random_queries(space, positions, rng)]
    declare(model, space, queries)
    whole = dg.run(model, intervals=1, seed=seed, threads=1)
    log = whole.log()
    check(space, queries, brute_force.agents_in(whole, CLASSES, 0), answers_in(log))
    split = run_split(model, int(rng.integers(1, 8)), intervals=1, seed=seed, threads=1 + seed % 2)
    pd.testing.assert_frame_equal(split.log(), log, check_exact=True)


@pytest.mark.parametrize("name", WORLDS)
def test_queries_agree_with_brute_force_however_the_world_is_split(name):
    for seed in range(12 if name == "nowhere" else 3):
        check_random_world(name, seed)


def churn(me, ctx):
    if ctx.rng.random() < 0.3:
        me.move(ctx.rng.integers(-1, 2) * me.pace, ctx.rng.integers(-1, 2) * me.pace)
    if ctx.rng.random() < 0.15:
        ctx.spawn(me, boss=me)
    if ctx.rng.random() < 0.15:
        ctx.remove(me)


@pytest.mark.parametrize(("name", "pace"), [("torus", 4.5), ("grid", 3), ("antimeridian", 1e5), ("north pole", 4e3)])
def test_queries_keep_up_with_agents_that_move_breed_and_die(name, pace):
    rng, (space, place) = np.random.default_rng(7), WORLDS[name]
    model, _ = populated(space, place, rng, (2, 14, 3))
    queries = [dg.All(Walker), dg.All(Tree), dg.Near(Walker, pace), dg.Nearest(Walker, 3), dg.Via("boss")]
    queries += [dg.Members(Walker, "boss"), dg.Same(Walker, "lane", "rank", 1), dg.Sample(Walker, 2)]
    declare(model, space, queries)
    model.behavior(Runner, stage=98, compiled=False)(lambda me, ctx: setattr(me, "pace", pace))
    model.behavior(Runner, stage=99, compiled=False)(churn)
    run = run_split(model, 3, intervals=6)
    for interval, log in run.log().groupby("interval"):
        check(space, queries, brute_force.agents_in(run, CLASSES, interval), answers_in(log))
    assert interval == 5
    assert run.digest() == dg.run(model, intervals=6).digest()


def tally(me, seen, ctx):
    for other in seen:
        me.pace += other.rank * other.distance


@pytest.mark.parametrize("name", ["torus", "antimeridian"])
def test_crowds_larger_than_a_batch_are_seen_whole(name):
    space, place = WORLDS[name]
    model, positions = populated(space, place, np.random.default_rng(1), (0, 900, 0))
    radius = 9 if name == "torus" else 250_000
    for stage, query in enumerate([dg.Near(Walker, radius), dg.Nearest(Walker, 900, radius)]):
        model.behavior(Runner, sees=query, every=2, offset=stage)(tally)
    run = dg.run(model, intervals=2)
    first, second = run.agents(Runner, at=1), run.agents(Runner, at=2)
    np.testing.assert_allclose(second.pace, 2 * first.pace, rtol=1e-9)
    for row in range(0, 900, 60):
        apart = np.array([brute_force.offset(space, positions[row], other)[2] for other in positions])
        assert first.pace[row] == pytest.approx((first["rank"] * apart)[apart <= radius].sum(), rel=1e-5)
    assert run_split(model, 50, intervals=2).digest() == run.digest()


def test_a_sample_is_fair_in_who_and_in_order_and_new_each_interval():
    model, _ = populated(None, WORLDS["nowhere"][1], np.random.default_rng(0), (5, 0, 0))
    declare(model, None, [dg.Sample(Walker, 2)])
    answers = answers_in(dg.run(model, intervals=240).log())
    counts = collections.Counter((me, a[0], b[0]) for me, found in answers.items() for a, b in found)
    assert len(counts) == 5 * 4 * 3
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_each_of_several_queries_has_its_own_argument_and_its_own_draws():
    model, _ = populated(None, WORLDS["nowhere"][1], np.random.default_rng(0), (30, 10, 4))

    @model.behavior(Runner, sees=(dg.Sample(Walker), dg.All(Tree), dg.Sample(Walker)))
    def compare(me, one, trees, another, ctx):
        me.pace = 10 * len(trees) + (one[0].id == another[0].id)
        me.rank = trees[-1].id

    for compiled in (True, False):
        runners = run_split(model, intervals=1, compiled=compiled).agents(Runner)
        assert set(runners["rank"]) == {43}
        assert 400 <= runners.pace.sum() <= 403


@pytest.mark.parametrize("query", [dg.Near(Tree, 1), dg.Nearest(Tree), dg.Adjacent(Tree), dg.All(Tree)])
def test_agents_that_seldom_change_are_seen_as_they_are_now_and_effects_reach_them(query):
    model = dg.Model("orchard", space=dg.Grid(5, 5))

    @model.setup
    def setup(world, params):
        world.spawn(Runner, 6, x=1, y=1, lane=np.arange(6))
        world.spawn(Tree, 1, x=2, y=1)
        world.spawn(Walker, 6, x=4, y=4, lane=np.arange(6))

    @model.behavior(Walker, where="lane > 0", stage=1)
    def leave(me, ctx):
        if me.lane == ctx.interval + 1:
            ctx.remove(me)

    @model.behavior(Runner, where="lane == 0", sees=query)
    def tend(me, trees, ctx):
        me.pace = 10 * me.pace + trees[0].lane
        if ctx.interval % 3 == 2:
            ctx.add(trees[0], lane=1)

    run = dg.run(model, intervals=8, compiled=False)
    assert (list(run.agents(Runner).pace), list(run.agents(Tree).lane)) == ([11122], [2])
