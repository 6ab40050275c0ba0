"""What a person can do to a run between two intervals. Unlike steering it changes the result, so it is journaled.

These records are part of the run-file format. A new field needs a default, and none may change its meaning.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from dgsim_shared.errors import InputError
from dgsim_shared.records.ids import Id

MOST_AGENTS = 100_000
"""That one action lists or adds."""
MOST_BYTES = 8 * 2**20
"""Half of the largest message that RabbitMQ takes."""

Agents = Annotated[tuple[Annotated[int, Meta(ge=0, lt=2**53)], ...], Meta(min_length=1, max_length=MOST_AGENTS)]


class _Action(Struct, frozen=True, tag_field="action", forbid_unknown_fields=True):
    """In JSON, these are the bodies of the viewer's route for interventions."""


class SetParams(_Action, frozen=True, tag="params"):
    params: Annotated[dict[str, Any], Meta(min_length=1)]


class SetFields(_Action, frozen=True, tag="set"):
    agents: Agents
    fields: Annotated[dict[str, Any], Meta(min_length=1)]
    """One value for all, or a list with one for each. Text may spell a number or name an enum's member."""


class Spawn(_Action, frozen=True, tag="spawn"):
    type: str
    count: Annotated[int, Meta(ge=1, le=MOST_AGENTS)] = 1
    fields: dict[str, Any] = {}


class Remove(_Action, frozen=True, tag="remove"):
    agents: Agents


class Fire(_Action, frozen=True, tag="fire"):
    label: str
    agents: Agents | None = None
    """None for every agent of the handler's type."""
    value: float = 0.0


Action = SetParams | SetFields | Spawn | Remove | Fire


class SetSeed(_Action, frozen=True, tag="seed"):
    """Only a fork begins with one, so it is never proposed. It needs format 2."""

    seed: Annotated[int, Meta(ge=0)]


class Proposal(Struct, frozen=True):
    """An action that has not been checked yet. Its id lets it be sent any number of times and happen once."""

    id: Id
    action: Action


class Intervention(Struct, frozen=True, tag=True):
    """An entry of the journal. The state at `interval` is the last without it."""

    id: Id
    interval: int
    action: Action | SetSeed
    first_id: int | None = None
    """Of the agents that it spawned, whose ids follow each other."""
    warning: str | None = None


class Declined(Struct, frozen=True, tag=True):
    """A proposal was found wrong, and has changed nothing."""

    id: Id
    message: str


Verdict = Intervention | Declined


class Docket(Struct, frozen=True):
    """What the keeper of a run's file tells its coordinator, again and again. Proposals come one at a time."""

    proposal: Proposal | None = None
    entered: str | None = None
    """The id of the intervention that was last written to the journal."""


def action_of(**parts: Any) -> Action:
    """From what a person gave: numpy's values, enums and paths become plain data."""
    import pydantic_core

    try:
        plain = pydantic_core.to_jsonable_python(parts, fallback=_listed)
        action: Action = msgspec.convert(plain, Action)
        size = len(msgspec.msgpack.encode(action))
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"That is no intervention: {str(error).replace('$.', '')}.") from None
    if size > MOST_BYTES:
        raise InputError(f"One intervention may hold {MOST_BYTES:,} bytes of values. Divide it into several.")
    return action


def _listed(value: Any) -> Any:
    from dgsim_shared.missing_values import as_python

    if (plain := as_python(value)) is value:
        raise TypeError(f"a value can't be a {type(value).__name__}")
    return plain
