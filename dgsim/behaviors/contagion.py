"""Catching something from those whom one meets: a disease, a rumour, a habit."""

from typing import TypeVar

from dgsim_shared.modeling.agents import Agent
from dgsim_shared.modeling.editor_types import Context, Seen

A = TypeVar("A", bound=Agent)


def infector(ctx: Context, carriers: Seen[A], risk: float) -> A | None:
    """The seen agent who infects me in this call, or None. Each of them does so independently with chance `risk`."""
    if not 0 <= risk <= 1:
        raise ValueError("A risk is a chance, from 0 to 1. For a rate, pass 1 - math.exp(-rate * ctx.dt).")
    if carriers and ctx.rng.random() >= (1.0 - risk) ** len(carriers):
        return carriers.pick()
    return None
