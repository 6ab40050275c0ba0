"""Following the vehicle ahead, in metres and seconds."""

import math


def idm(
    speed: float,
    desired: float,
    gap: float = math.inf,
    leader_speed: float = 0.0,
    headway: float = 1.5,
    min_gap: float = 2.0,
    acceleration: float = 1.5,
    braking: float = 2.0,
) -> float:
    """The acceleration that the Intelligent Driver Model gives. `gap` is from bumper to bumper; with none it is -inf.

    A driver who is over the desired speed, as after a lower limit begins, sheds that at no more than `braking`.
    """
    if not (desired > 0 and acceleration > 0 and braking > 0):
        raise ValueError("idm needs a desired speed, an acceleration and a braking that are above 0.")
    if gap <= 0:
        return -math.inf
    closing = (speed - leader_speed) / (2 * math.sqrt(acceleration * braking))
    wanted_gap = min_gap + speed * max(headway + closing, 0.0)
    haste = ((speed / desired) ** 2) ** 2  # two squares take far less time than a power
    return max(acceleration * (1 - haste), -braking) - acceleration * (wanted_gap / gap) ** 2


def accelerate(speed: float, acceleration: float, seconds: float) -> tuple[float, float]:
    """The distance covered and the speed reached. A vehicle that brakes to a halt stays there, and never backs."""
    reached = speed + acceleration * seconds
    if reached < 0:
        return speed**2 / (-2 * acceleration), 0.0
    return (speed + reached) / 2 * seconds, reached
