"""Routes agents to many different goals on a large generated network, and then ten times the agents.

Run it on a quiet machine: python benchmarks/routing.py. It exits with 1 if a target is missed.
"""

import argparse
import math
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import shapely
from scipy.sparse import csgraph, csr_array

import dgsim as dg

MOST_BYTES = 4e9
GROWTH = 10
INTERVALS = 10
STEP_M = 500.0


class Driver(dg.Agent):
    edge: int
    offset: float
    goal: int


def streets(nodes: int) -> Any:
    """A shaken grid of blocks about 100 m wide, with a tenth of its streets missing."""
    rng, side = np.random.default_rng(0), math.ceil(math.sqrt(nodes * 1.001))
    corners = np.stack(np.mgrid[:side, :side], axis=-1) + rng.uniform(-0.3, 0.3, (side, side, 2))
    ends = [np.stack([each[:-1], each[1:]], axis=2).reshape(-1, 2, 2) for each in (corners, corners.swapaxes(0, 1))]
    lines = np.concatenate(ends) * 0.0009
    return shapely.linestrings(lines[rng.random(len(lines)) < 0.9])


def measure(nodes: int, goals: int, agents: int) -> dict[str, float]:
    model, kept = dg.Model("routing", space=dg.Earth()), {}
    model.network("roads", lambda _: streets(nodes))

    @model.setup
    def setup(world: dg.World, _: dg.Params) -> None:
        kept["roads"] = roads = world.layers.roads
        joined = roads.nodes.component == 0
        places = world.rng.choice(np.flatnonzero(joined), goals, replace=False)
        edge = world.rng.choice(np.flatnonzero(joined[roads.edges.start]), agents)
        lon, lat = roads.point(edge, 0)
        world.spawn(Driver, agents, lon=lon, lat=lat, edge=edge, goal=places[np.arange(agents) % goals])
        kept["set_up"] = time.process_time()

    @model.behavior(Driver)
    def drive(me: Driver, ctx: dg.Context) -> None:
        roads = ctx.layers.roads
        me.edge, me.offset, _ = roads.travel(me.edge, me.offset, me.goal, STEP_M)
        me.lon, me.lat = roads.point(me.edge, me.offset)

    began = time.process_time()
    run = dg.run(model, INTERVALS, threads=1, keep_every=INTERVALS)
    figures = {"setup": kept["set_up"] - began, "run": time.process_time() - kept["set_up"]}
    figures["bytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return figures | {"nodes": len(kept["roads"].nodes), "error": worst_error_m(kept["roads"], run)}


def worst_error_m(roads: Any, run: dg.Run) -> float:
    """Against SciPy's distances, for those bound for the first goal: each must be as much nearer as it has driven."""
    edges, goal = roads.edges, run.agents(Driver, where="id == 0").goal[0]
    to_goal = csgraph.dijkstra(csr_array((edges.length, (edges.end, edges.start))), indices=goal)
    first, last = (run.agents(Driver, at=at, where=f"goal == {goal}") for at in (0, INTERVALS))
    left = to_goal[edges.end[last.edge.values]] + edges.length[last.edge.values] - last.offset.values
    return float(np.abs(left - np.maximum(to_goal[edges.start[first.edge.values]] - INTERVALS * STEP_M, 0)).max())


def alone(*work: int) -> dict[str, float]:
    """In a new process, whose peak memory is this work's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(measure, *work).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500_000)
    parser.add_argument("--goals", type=int, default=1000)
    parser.add_argument("--agents", type=int, default=100_000)
    options = parser.parse_args()

    alone(400, 2, 5000)  # fills the cache of compiled code
    print(f"{'agents':>10}{'nodes':>10}{'setup, s':>10}{'run, s':>10}{'peak, GB':>10}{'error, m':>10}")
    results = []
    for agents in (options.agents, GROWTH * options.agents):
        results.append(got := alone(options.nodes, options.goals, agents))
        print(
            f"{agents:10,}{got['nodes']:10,}{got['setup']:10.1f}{got['run']:10.1f}{got['bytes'] / 1e9:10.2f}"
            f"{got['error']:10.1g}",
            flush=True,
        )
    few, many = results
    slower, larger = many["run"] / few["run"], many["bytes"] / few["bytes"]
    print(f"{GROWTH} times the agents took {slower:.2f} times the processor time and {larger:.2f} times the memory.")
    is_right = max(few["error"], many["error"]) < 1e-3
    return 0 if is_right and few["bytes"] < MOST_BYTES and slower < GROWTH and larger < GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
