"""Traders on a plane, whose market clears in one call for them all. As a script, it times the rule on bare arrays."""

import json
import sys
import time
from types import SimpleNamespace

import numpy as np

import dgsim as dg


class Params(dg.Params):
    traders: int = dg.Param(1_000_000, ge=2)


class Trader(dg.Agent):
    cash: float
    goods: float
    taste: float
    belief: float


model = dg.Model("market", space=dg.Plane(1000, 1000), params=Params)


def first_values(rng, n):
    return {"cash": rng.uniform(1, 9, n), "goods": rng.uniform(1, 9, n), "taste": rng.random(n), "belief": np.ones(n)}


@model.setup
def setup(world, params):
    n, rng = params.traders, world.rng
    world.spawn(Trader, n, **first_values(rng, n), x=rng.uniform(0, 1000, n), y=rng.uniform(0, 1000, n))


@model.behavior(Trader, together=True)
def clear(traders, ctx):
    """Twenty operations on arrays, which read four fields and change three."""
    mood = ctx.rng.random(len(traders))
    share = np.clip(traders.taste + 0.1 * (mood - traders.belief), 0.05, 0.95)
    price = (share * traders.cash).sum() / ((1 - share) * traders.goods).sum()
    wealth = traders.cash + price * traders.goods
    spent = share * wealth
    traders.goods = spent / price
    traders.cash = wealth - spent
    traders.belief += 0.2 * (np.sqrt(share) - traders.belief)


class Arrays(SimpleNamespace):
    def __len__(self):
        return len(self.cash)


if __name__ == "__main__":
    traders, intervals, seed = map(int, sys.argv[1:])
    np.empty(30_000_000, np.uint8)  # as a worker does, so that glibc reuses the arrays' memory here too
    rng = np.random.default_rng(seed)
    arrays, began_s = Arrays(**first_values(rng, traders)), time.perf_counter()
    for _ in range(intervals):
        clear(arrays, SimpleNamespace(rng=rng))
    print(json.dumps({"seconds": time.perf_counter() - began_s}))
