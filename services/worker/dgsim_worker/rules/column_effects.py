"""The vocabulary's backend for a `together` behaviour: one effect gives the records of each agent's own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.missing_values import with_nan
from dgsim_shared.modeling.dates import span_s
from dgsim_shared.modeling.value_checks import spread, stored
from dgsim_shared.records.spec import NOBODY, AgentType, Field
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import R_KIND, R_ROW, R_SEQUENCE, RECORD_WORDS
from dgsim_worker.rules import vocabulary
from dgsim_worker.rules.frame_layout import Block, Layout
from dgsim_worker.rules.interpreter import NO_RESULT, handler_number
from dgsim_worker.rules.populations import Columns, Population
from dgsim_worker.tables.texts import Texts

_ALL = object()
_WITH_FIELDS = ("add", "set", "spawn")


@dataclass(frozen=True)
class _Each:
    """A checked value for each agent that the mask leaves."""

    values: np.ndarray


class ColumnEffects:
    """In its records, `R_ROW` is a place among the callers, and a text has its number in `texts`."""

    frame = None

    def __init__(self, layout: Layout, me: Population, time: float, first_serial: int) -> None:
        self.layout, self.me, self.texts = layout, me, Texts()
        self.records: list[np.ndarray] = []
        self._callers: Columns = me._columns
        self._time, self._first_serial = time, first_serial
        self._name, self._acting = "", np.empty(0, np.int64)
        self._owner: AgentType | None = None
        """The type whose fields the effect names, if that is known."""
        self._words: list[tuple[Any, ...]] = []
        """From `R_KIND` on, of each record that the effect has so far."""

    @cached_property
    def _sequences(self) -> np.ndarray:
        """How many effects each caller has begun."""
        return np.zeros(self._callers.count, np.int64)

    def members(self) -> dict[str, Callable[..., Any]]:
        methods = vocabulary.methods_of(vocabulary.Effects)
        return {name: partial(self._do, name, method) for name, method in methods.items()} | {"claim": _refuse_claim}

    def _do(self, name: str, method: Callable[..., Any], /, *arguments: Any, mask: Any = _ALL, **named: Any) -> Any:
        self.me._open()
        self._name, self._words, subject = f"ctx.{name}", [], arguments[0] if arguments else None
        self._owner = self._callers.kind if subject is self.me else self.type_of(subject)
        if mask is not _ALL and name in _WITH_FIELDS and self._fields_named("mask"):
            raise InputError(
                f"In ctx.{name}, `mask` chooses who acts, and so can't be a field's name. Rename the field."
            )
        self._acting = self._chosen(mask)
        method(self, *arguments, **named)
        block = np.empty((len(self._acting), len(self._words), RECORD_WORDS), np.int64)
        block[:] = [[0, 0, *(0 if isinstance(word, _Each) else word for word in words)] for words in self._words]
        block[:, :, R_ROW], block[:, :, R_SEQUENCE] = self._acting[:, None], self._sequences[self._acting, None]
        for record, words in enumerate(self._words):
            for place, word in enumerate(words, R_KIND):
                if isinstance(word, _Each):
                    block[:, record, place] = word.values.view(np.int64)
        self.records.append(block.reshape(-1, RECORD_WORDS))
        return NO_RESULT

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        return self._schedule(*arguments) if kernel is frames.schedule else kernel(*arguments)

    def real(self, value: Any) -> _Each:
        return self._each(Field(f"an argument of {self._name}", "float", "<f8"), value)

    def seconds(self, value: Any) -> _Each:
        spans = with_nan(value)
        return self.real(np.frompyfunc(span_s, 1, 1)(spans) if spans.dtype == object else span_s(spans))

    def whole(self, value: Any) -> _Each:
        if np.asarray(value).dtype == bool:
            raise InputError(f"The target of {self._name} is the agents, or ids. To choose who acts, give mask=.")
        if np.ndim(value) == 1 and len(value) != self._callers.count:
            raise InputError(
                f"{self._name} takes one target for all, or one for each of the {self._callers.count} agents, and not "
                f"{len(value)}. To choose who acts, give them all, and mask=."
            )
        return self._each(Field(f"the target of {self._name}", "ref", "<i8"), value)

    def block_of(self, value: Any) -> Block | None:
        if isinstance(value, Population) and value is not self.me:
            raise InputError(f"Give {self._name} ids of those that dg.All found, as in shops.id[chosen].")
        return self.layout.me if value is self.me else None

    def type_of(self, value: Any) -> AgentType | None:
        return self.layout.spec.type(value.__name__) if isinstance(value, type) else None

    def is_none(self, value: Any) -> bool:
        return value is None

    def read(self, agent: Population, field: Field) -> np.ndarray:
        return self._callers.current(field.name)

    def address(self, agent: Population) -> _Each:
        return _Each(self._callers.addresses[self._acting])

    def text(self, value: Any) -> int | _Each:
        if isinstance(value, str):
            return self.texts.number_of(value)
        return _Each(self.texts.numbered(self._each(Field("a log's kind", "label", "O"), value).values))

    def handler(self, value: Any) -> int:
        return handler_number(self.layout, value)

    def begin_effect(self) -> None:
        self._sequences[self._acting] += 1

    def emit(self, kind: int, name: Any, to: Any, at: Any, value: Any) -> None:
        if kind in (frames.ADD, frames.SET, frames.BORN_WITH):
            form, words = self._carried(self.layout.field_names[name], value)
        else:
            form, words = frames.FLOAT if isinstance(value, _Each) else frames.INTEGER, [value]
        self._words += [(kind, name, form, to, at, word) for word in words]

    def _carried(self, name: str, value: Any) -> tuple[int, list[_Each]]:
        """The form and the words of a field's value. The barrier holds them to the target's own field."""
        fields, values = self._fields_named(name), value if isinstance(value, str) else with_nan(value)
        if np.ndim(values) == 2 and any(field.width for field in fields):
            fields = [field for field in fields if field.shape == np.shape(values)[1:]] or fields
        if all(field.kind == "vector" for field in fields):
            return fields[0].width, list(map(_Each, self._each(fields[0], values).values.T))
        if all(field.kind == "label" for field in fields) or np.asarray(values).dtype.kind in "US":
            return frames.TEXT, [_Each(self.texts.numbered(self._each(Field(name, "label", "O"), value).values))]
        if np.asarray(values).dtype.kind in "biu":
            return frames.INTEGER, [self._each(Field(name, "int", "<i8"), values)]
        return frames.FLOAT, [self._each(Field(name, "float", "<f8"), values)]

    def _fields_named(self, name: str) -> list[Field]:
        kinds = [self._owner] if self._owner else self.layout.spec.types.values()
        return [kind.fields[name] for kind in kinds if name in kind.fields]

    def _schedule(self, _: Any, handler: int, __: int, to: _Each, at: Any, after: _Each, value: _Each) -> None:
        """As `frames.schedule` does for one."""
        if not (is_fine := after.values >= 0).all():
            who = self._callers.who(self._acting[is_fine.argmin()])
            raise InputError(f"{who}: An event's delay must be 0 or more, and this one is negative or NaN.")
        serials, now = self._first_serial + self._sequences[self._acting], np.float64(self._time).view(np.int64)
        self._words += [
            (frames.SCHEDULE, handler, _Each(value.values + 0.0), to, at, _Each(self._time + after.values)),
            (frames.STAMP, 0, _Each(serials), NOBODY, frames.UNKNOWN, now),
        ]

    def _chosen(self, mask: Any) -> np.ndarray:
        if mask is _ALL:
            return np.arange(self._callers.count)
        marks = spread(Field("mask", "bool", "|b1"), mask, self._callers.count)
        if marks.dtype != bool:
            raise InputError(f"mask takes true or false for each agent, as in mask=people.age > 65, not {marks.dtype}.")
        return np.flatnonzero(marks)

    def _each(self, field: Field, value: Any) -> _Each:
        """What the mask leaves out may be anything."""
        values = spread(field, value, self._callers.count)[self._acting]
        return _Each(stored(field, values, lambda place: self._callers.who(self._acting[place])))


def _refuse_claim(*_: Any, **__: Any) -> NoReturn:
    raise InputError(
        "With together=True a behaviour can't claim. It sees all the rivals, so choose the winners there, and give "
        "their effects a mask=."
    )
