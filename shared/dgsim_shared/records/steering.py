"""How a person steers a run: the commands, and the steering that they add up to. None of it changes a result."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

MIN_PACE, MAX_PACE = 0.001, 1_000_000.0

IntervalsPerSecond = Annotated[float, Meta(ge=MIN_PACE, le=MAX_PACE)]


class _Command(Struct, frozen=True, tag_field="action", tag=str.lower, forbid_unknown_fields=True):
    """In JSON, these are the bodies of the viewer's control route."""


class Pause(_Command, frozen=True):
    pass


class Step(_Command, frozen=True):
    count: Annotated[int, Meta(ge=1, le=2**32)] = 1


class Play(_Command, frozen=True):
    pass


class Abort(_Command, frozen=True):
    pass


class Pace(_Command, frozen=True):
    pace: IntervalsPerSecond | None


Command = Pause | Step | Play | Abort | Pace


class Steering(Struct, frozen=True):
    """Unlike a command, it can be told again and again, so it is what travels to the coordinator."""

    hold_at: int | None = None
    """No interval is begun from this one or a later one."""
    pace: IntervalsPerSecond | None = None
    stop: bool = False
    serial: int = 0
    """Counts the commands, so that a run can say which it has obeyed."""

    def after(self, command: Command, interval: int) -> "Steering":
        """`interval` is the newest that is committed."""
        return replace(self._changed(command, interval), serial=self.serial + 1)

    def _changed(self, command: Command, interval: int) -> "Steering":
        match command:
            case Pause():
                return replace(self, hold_at=interval)
            case Step(count):
                return replace(self, hold_at=max(interval, self.hold_at or 0) + count)
            case Play():
                return replace(self, hold_at=None)
            case Abort():
                return replace(self, stop=True)
            case Pace(pace):
                return replace(self, pace=pace)
