"""Seeded arguments for each of our maths functions: ordinary ones, those of any size, and those at its edges."""

import math
import random
import sys

_SIZES = 0.0, 5e-324, 1e-310, 1e-200, 0.5, 1.0, 2.0, 2.5, 3.0, 1000.0, 2.0**53 - 1, 1e200, sys.float_info.max, math.inf
SPECIAL = (math.nan, *_SIZES, *(-size for size in _SIZES))

_EDGES = {
    "exp": (709.782712893384, -708.4, -745.13),
    "exp2": (1024.0, -1022.0, -1075.0),
    "expm1": (709.782712893384, 45.0, -45.0, 0.0027),
    "log1p": (1 / 256, -1 / 256),
    "sinh": (710.4758600739439, 45.0),
    "cosh": (710.4758600739439, 45.0),
    "tanh": (19.0, 22.5),
    "erf": (0.25, 6.0),
    "erfc": (0.25, -0.25, 26.5, 27.2),
    "gamma": (171.6243769563027, 10.0, -171.0, -177.0, -3.0),
    "lgamma": (2.5599833278516383e305, 2.0**100, 10.0, -3.0, 2.0**-70),
    **dict.fromkeys(("sin", "cos", "tan"), (50_000.0, 6381956970095103 * 2.0**797, 45.553093477052, math.pi / 128)),
}


def around(x, steps):
    found = [x]
    for _ in range(steps):
        found = [math.nextafter(found[0], -math.inf), *found, math.nextafter(found[-1], math.inf)]
    return found


def arguments_of(name, count):
    draw = random.Random(name)

    def sized(low, high):
        return draw.choice((-1, 1)) * math.ldexp(draw.uniform(1, 2), draw.randint(low, high))

    edges = (1.0, -1.0, *_EDGES.get(name, ()))
    if name not in ("pow", "atan2", "hypot"):
        yield from ((x,) for edge in edges for x in around(edge, 2) if abs(x) != 1)
    for _ in range(count):
        ordinary = draw.uniform(-1, 1), draw.uniform(-30, 30), sized(-60, 10), sized(-1074, 1022)
        if name == "pow":
            bases = (*ordinary, 1 + sized(-52, -4), 1 + draw.uniform(-0.02, 0.02))
            yield from ((abs(x), draw.uniform(-750, 715) / math.log(abs(x))) for x in bases)
            yield from ((x, y) for x in ordinary for y in (draw.uniform(-4, 4), float(draw.randint(-9, 9))))
        elif name in ("atan2", "hypot"):
            pairs = ((x, y) for x in ordinary for y in (x * sized(-2, 0) / 2, x * sized(-70, -1), sized(-1074, 1022)))
            yield from (tuple(draw.sample(pair, 2)) for pair in pairs if all(pair))
        else:
            yield from ((x,) for x in (*ordinary, draw.uniform(-750, 750), draw.choice(edges) * (1 + sized(-50, -2))))
            if name in ("sin", "cos", "tan"):
                yield (draw.randrange(1, 1 << draw.randint(1, 40)) * math.pi / 2 * (1 + sized(-60, -20)),)
