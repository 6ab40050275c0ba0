"""Where to step next. Each function gives a step `(dx, dy)` for `me.move`, so steps can be added, or checked first."""

import math
from typing import Any

from dgsim_shared.modeling.agents import Agent
from dgsim_shared.modeling.editor_types import Context, Seen

Step = tuple[float, float]


def wander(ctx: Context, length: float, heading: float = 0.0, turn: float = math.pi) -> Step:
    """A step in a random direction: any, or one within `turn` of `heading`. Angles are as `math.atan2(dy, dx)`."""
    angle = heading + ctx.rng.uniform(-turn, turn)
    return length * math.cos(angle), length * math.sin(angle)


def seek(other: Agent, length: float) -> Step:
    """A step toward a seen agent, which ends there if that is nearer than `length`."""
    return _at_most(other.dx, other.dy, length)


def flee(others: Seen[Any], length: float) -> Step:
    """A step away from all that a query found, the nearer counting more. With no way that is away, it is (0, 0)."""
    dx = dy = 0.0
    for other in others:
        if squared := other.dx**2 + other.dy**2:
            dx -= other.dx / squared
            dy -= other.dy / squared
    size = math.hypot(dx, dy)
    return (dx / size * length, dy / size * length) if size else (0.0, 0.0)


def keep_formation(leader: Agent, heading: float, ahead: float, left: float, length: float) -> Step:
    """A step toward my place, which is so far ahead of and to the left of a seen leader who faces `heading`."""
    cos, sin = math.cos(heading), math.sin(heading)
    return _at_most(leader.dx + ahead * cos - left * sin, leader.dy + ahead * sin + left * cos, length)


def _at_most(dx: float, dy: float, length: float) -> Step:
    size = math.hypot(dx, dy)
    share = length / size if size > max(length, 0) else 1.0
    return dx * share, dy * share
