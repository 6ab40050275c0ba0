"""People on foot, who keep their distance from each other and from walls."""

import math
from typing import Any

from dgsim_shared.modeling.editor_types import Context, Seen

Velocity = tuple[float, float]

_RELAXATION_S = 0.5
_HURRY = 1.3  # the most that pushes can add to the wanted speed
_LONGEST_DT_S = 0.2


def social_force(
    ctx: Context,
    velocity: Velocity,
    wanted: Velocity,
    people: Seen[Any],
    walls: Seen[Any] | None = None,
    radius: float = 0.2,
    strength: float = 4.0,
    reach: float = 0.15,
    behind: float = 0.2,
) -> Velocity:
    """My velocity after this interval, in m/s. It turns toward the `wanted` one, and all that I see push me away.

    A push is `strength` m/s² where bodies of this `radius` touch, and falls by a factor of e with every `reach` metres.
    That of someone right behind me is multiplied by `behind`. `walls` are points on walls, usually just the nearest.
    """
    if ctx.dt > _LONGEST_DT_S:
        raise ValueError("social_force is unstable with intervals over 0.2 s. Give the model a shorter dt.")
    pace = math.hypot(wanted[0], wanted[1])
    ax, ay = (wanted[0] - velocity[0]) / _RELAXATION_S, (wanted[1] - velocity[1]) / _RELAXATION_S
    for other in people:
        if distance := other.distance:
            facing = (other.dx * wanted[0] + other.dy * wanted[1]) / (distance * pace) if pace else 1.0
            push = strength * math.exp((2 * radius - distance) / reach) * (behind + (1 - behind) * (1 + facing) / 2)
            ax, ay = ax - push * other.dx / distance, ay - push * other.dy / distance
    if walls is not None:
        for wall in walls:
            if distance := wall.distance:
                push = strength * math.exp((radius - distance) / reach)
                ax, ay = ax - push * wall.dx / distance, ay - push * wall.dy / distance
    vx, vy = velocity[0] + ax * ctx.dt, velocity[1] + ay * ctx.dt
    speed, limit = math.hypot(vx, vy), _HURRY * max(pace, 1.0)
    return (vx * limit / speed, vy * limit / speed) if speed > limit else (vx, vy)
