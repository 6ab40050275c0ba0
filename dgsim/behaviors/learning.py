"""Q-learning. `q` holds the value of each action: it is a `dg.Vector` of mine, or the slice of one for a state."""

from dgsim_shared.modeling.agents import Vector
from dgsim_shared.modeling.editor_types import Context


def q_choose(ctx: Context, q: Vector, explore: float) -> int:
    """Any action with chance `explore`, and else the one of the highest value. Ties are drawn by lot."""
    if not 0 <= explore <= 1:
        raise ValueError("`explore` is a chance, from 0 to 1.")
    if ctx.rng.random() < explore:
        return ctx.rng.integers(len(q))
    best, ties = 0, 1
    for action in range(1, len(q)):
        if q[action] > q[best]:
            best, ties = action, 1
        elif q[action] == q[best]:
            ties += 1
            best = action if ctx.rng.integers(ties) == 0 else best
    return best


def q_learn(q: Vector, action: int, reward: float, rate: float, future: float = 0.0) -> None:
    """Move the action's value `rate` of the way to `reward + future`, in place.

    `future` is the discount times the highest value in the state that the action led to.
    """
    if not (0 <= rate <= 1 and 0 <= action < len(q)):
        raise ValueError("q_learn needs a rate from 0 to 1, and an action that is a place in `q`.")
    q[action] += rate * (reward + future - q[action])
