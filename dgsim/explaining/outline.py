"""Indented lines of styled words, from which a story's text, its HTML and the viewer's panel are all made."""

import datetime
import math
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from dgsim_shared.records.clock import Clock, place_at
from dgsim_shared.records.spec import Field, Spec

_LISTED_NUMBERS = 6
_LAST_DATE_S = 1e11


class Span(Struct, frozen=True, omit_defaults=True):
    text: str
    style: str = ""
    """title, heading, rule, agent, value, arrow, code, bad or faint."""
    agent: int | None = None


class Line(Struct, frozen=True):
    depth: int
    spans: list[Span]
    is_apart: bool = False


Words = str | Span | Sequence["Words"]
ARROW: Words = [" ", Span("→", "arrow"), " "]


def line(depth: int, *words: Words, is_apart: bool = False) -> Line:
    return Line(depth, _spans(words), is_apart)


def faint(*words: Words) -> list[Span]:
    return [span if span.style else Span(span.text, "faint") for span in _spans(words)]


def joined(parts: Iterable[Words], last: str = ", ") -> list[Words]:
    parts, words = list(parts), list[Words]()
    for place, part in enumerate(parts):
        words += ["" if not place else last if place == len(parts) - 1 else ", ", part]
    return words


def number(value: Any, digits: int = 4) -> str:
    """A float keeps all its whole digits, and else so many that count."""
    if not isinstance(value, float) or not math.isfinite(value):
        return str(value)
    if 1 <= abs(value) < 1e15:
        digits = max(digits, len(str(int(abs(value)))))
    return f"{value + 0.0:.{digits}g}"


def spelled(field: Field | None, value: Any, digits: int = 4) -> str:
    if isinstance(value, list):
        more = f", and {len(value) - _LISTED_NUMBERS:,} more" * (len(value) > _LISTED_NUMBERS)
        return f"[{', '.join(number(each, digits) for each in value[:_LISTED_NUMBERS])}{more}]"
    if field and field.kind == "enum":
        return next((name for name, member in field.members.items() if member == value), str(value))
    if isinstance(value, str):
        return repr(value)
    return number(value, digits + 4 * bool(field and field.name in ("lon", "lat")))


def digits_apart(field: Field | None, before: Any, after: Any) -> int:
    """Enough to tell two values apart, and one more to show by how much."""
    return next((n + (n > 3) for n in range(3, 17) if spelled(field, before, n) != spelled(field, after, n)), 16) + 1


def instant(spec: Spec, time: float) -> str:
    """By the model's own clock, if it has a date. On Earth, whose time is in seconds, in days and hours."""
    if spec.start and time < _LAST_DATE_S:
        clock = Clock(spec)
        shown = datetime.timedelta(seconds=time + clock.shifts[place_at(clock.changes, time)])
        return f"{datetime.datetime.fromordinal(clock.monday) + shown:%Y-%m-%d %H:%M:%S.%f}"[:-3].removesuffix(".000")
    if spec.space.on_earth and time < _LAST_DATE_S:
        span = str(datetime.timedelta(seconds=round(time, 3)))
        return span.rstrip("0") if "." in span else span
    return f"time {number(time, max(6, len(f'{time:.0f}') + 3))}"


def _spans(words: Words) -> list[Span]:
    if isinstance(words, str | Span):
        return [Span(words)] * bool(words) if isinstance(words, str) else [words]
    return [span for each in words for span in _spans(each)]
