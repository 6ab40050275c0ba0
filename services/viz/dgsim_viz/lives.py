"""When an agent lived. Ids are handed out in order and never again, so both ends of a life are found by halving."""

from bisect import bisect_left
from collections.abc import Sequence

from werkzeug.exceptions import NotFound

from dgsim_viz.reading import Reading, Snapshot


def is_alive(now: Snapshot, agent_id: int) -> bool:
    return any((now.column(kind, "id") == agent_id).any() for kind in now.spec.types.values())


def life(reading: Reading, agent_id: int) -> Sequence[int]:
    """The kept intervals at which it lived."""
    kept = reading.file.kept_intervals()
    since = kept[_birth(reading, kept, agent_id) :]

    def is_gone(interval: int) -> bool:
        return not reading.at(interval, lambda then: is_alive(then, agent_id))

    return since[: bisect_left(since, True, key=is_gone)] if since and is_gone(since[-1]) else since


def unseen(reading: Reading, agent_id: int) -> NotFound:
    """Why no interval has it."""
    if agent_id >= (next_id := reading.at(None, lambda now: now.manifest.next_id)):
        so_far = f"The highest so far is {next_id - 1}." if next_id else "The run has had no agents."
        return NotFound(f"No agent has the id {agent_id}, and none has had it. {so_far}")
    kept = reading.file.kept_intervals()
    when = f"after interval {kept[born - 1]}" if (born := _birth(reading, kept, agent_id)) else "during setup"
    return NotFound(f"Agent {agent_id} came {when}, and was gone before the next state that was kept.")


def _birth(reading: Reading, kept: Sequence[int], agent_id: int) -> int:
    """The place of the first interval by which its id had been handed out."""
    return bisect_left(kept, True, key=lambda at: reading.at(at, lambda then: agent_id < then.manifest.next_id))
