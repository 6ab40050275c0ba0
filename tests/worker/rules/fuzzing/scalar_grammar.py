"""Snippets of numbers, control flow, helpers, keywords, `try` and `ctx`."""

import math
import random

FIELDS = {"i": "int", "j": "int", "f": "float", "g": "float", "p": "bool", "v": 3, "out": 4}
PRELUDE = """
class Params(dg.Params):
    count: int = 3
"""


def row(rng: random.Random) -> dict:
    return {
        "i": rng.randint(-3, 3),
        "j": rng.randint(-9, 9),
        "f": rng.choice([rng.uniform(-3, 3), math.nan]),
        "v": [1, 2, 3],
    }


def snippet(rng: random.Random) -> str:
    a, b = rng.choices(["me.i", "me.j", "me.f", "me.v[0]"], k=2)
    return f"def case(me, ctx):\n    ctx.log('a', value=me.i)\n    me.out[0] = {a} {rng.choice('+-*/')} {b}\n"
