"""One trial of the rows on routing, on the generated streets of routing.py. It prints its figures as JSON.

python benchmarks/timed_routes.py WORK NODES AGENTS SEED, where WORK is a name in `WORK`.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from routing import streets
from scipy.sparse import csgraph, csr_array

import dgsim as dg
from dgsim_stdb.runfile.file import RunFile

CHANGES, EVERY, STEP_M = 10, 6, 500.0
SHELTERS, INTERVALS, WALK_M = 8, 30, 75.0
SEARCHES = 100
NEVER = 10**9


class Street(dg.Agent):
    length: float
    cost: float


class Driver(dg.Agent):
    edge: int
    offset: float
    goal: int
    arrived: bool


def model_of(lines: Any, agents: int, shelters: int, step_m: float, changes: int | None, every: int) -> dg.Model:
    """Each edge's cost changes so many times, to between once and three times its length. None is for fixed costs."""
    model, last_change = dg.Model("routes", space=dg.Earth()), (changes or 0) * every
    model.network("roads", lines, connected=True, cost="length" if changes is None else (Street, "cost"), every=every)
    model.metric("driving", dg.Count(Driver, where="not arrived"))
    model.stop_when("driving == 0")

    @model.setup
    def setup(world: dg.World, _: dg.Params) -> None:
        roads = world.layers.roads
        edge = world.rng.integers(len(roads.edges), size=agents)
        goals = world.rng.choice(len(roads.nodes), shelters or agents, replace=False)
        lon, lat = roads.point(edge, 0)
        world.spawn(Driver, agents, lon=lon, lat=lat, edge=edge, goal=roads.goal("all", goals) if shelters else goals)
        if changes is not None:
            world.edges(Street, "roads", columns={"cost": "length"})

    @model.behavior(Driver, where="not arrived")
    def drive(me: Driver, ctx: dg.Context) -> None:
        roads = ctx.layers.roads
        me.edge, me.offset, me.arrived = roads.travel(me.edge, me.offset, me.goal, step_m)
        me.lon, me.lat = roads.point(me.edge, me.offset)

    @model.behavior(Street, every=every, offset=every - 1)
    def change(me: Street, ctx: dg.Context) -> None:
        if ctx.interval < last_change:
            me.cost = me.length * ctx.rng.uniform(1, 3)

    return model


def trips(changes: int | None, lines: Any, agents: int, seed: int) -> dict[str, float]:
    """The whole call, from the lines to the last arrival. `searches` are those of a program that makes one a goal."""
    began_s, model = time.perf_counter(), model_of(lines, agents, 0, STEP_M, changes, EVERY if changes else 1)
    run = dg.run(model, NEVER, seed, threads=1, keep_every=NEVER)
    seconds = time.perf_counter() - began_s
    return {"seconds": seconds, "searches": int(run.metrics().driving[::EVERY].head(1 + (changes or 0)).sum())}


def shelters(has_changes: bool, lines: Any, agents: int, seed: int) -> dict[str, float]:
    """An interval's time."""
    model = model_of(lines, agents, SHELTERS, WALK_M, NEVER * has_changes, 1 if has_changes else NEVER)
    run = dg.run(model, INTERVALS, seed, threads=1, keep_every=NEVER)
    with RunFile.open(run.path) as file:
        return {"seconds": file.record().seconds["run"] / run.intervals}


def in_scipy(goals: int, lines: Any, agents: int, seed: int) -> dict[str, float]:
    """A search's time, from so many goals at once."""
    model, found, rng = dg.Model("graph", space=dg.Earth()), [], np.random.default_rng(seed)
    model.network("roads", lines, connected=True)
    model.setup(lambda world, _: found.append(world.layers.roads.edges))
    dg.run(model, 0)
    graph = csr_array((found[0].length, (found[0].end, found[0].start)))
    began_s = time.perf_counter()
    for _ in range(SEARCHES):
        csgraph.dijkstra(graph, indices=rng.choice(graph.shape[0], goals, replace=False), min_only=goals > 1)
    return {"seconds": (time.perf_counter() - began_s) / SEARCHES}


WORK: dict[str, Callable[[Any, int, int], dict[str, float]]] = {
    "trips": partial(trips, None),
    "changing-trips": partial(trips, CHANGES),
    "shelters": partial(shelters, False),
    "changing-shelters": partial(shelters, True),
    "scipy": partial(in_scipy, 1),
    "scipy-shelters": partial(in_scipy, SHELTERS),
}

if __name__ == "__main__":
    work, (nodes, agents, seed) = WORK[sys.argv[1]], map(int, sys.argv[2:])
    work(streets(400), 100, seed)  # so that nothing is left to import or compile
    print(json.dumps(work(streets(nodes), agents, seed)))
