"""One type's agents in a patch: its `Table`, the way in and out for stored columns, and derived columns."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from dgsim_shared.modeling.conditions import Term, names_in
from dgsim_shared.modeling.value_checks import limits
from dgsim_shared.records.spec import AgentType, Field, Space
from dgsim_stdb.state import blobs
from dgsim_stdb.state.pending_events import EVENT_WORDS, NO_EVENTS
from dgsim_worker.engine import event_heaps
from dgsim_worker.frozen_state import ADDRESS
from dgsim_worker.kernels.memory import Buffer
from dgsim_worker.kernels.structs import place_of
from dgsim_worker.patch.inputs import Inputs
from dgsim_worker.patch.program import Program, Step, run_once
from dgsim_worker.rules.loaded_model import LoadedModel
from dgsim_worker.search import adjacent, under
from dgsim_worker.tables import admission, columns, derived
from dgsim_worker.tables.columns import Column, Table
from dgsim_worker.tables.filters import Filter, filter_of
from dgsim_worker.tables.texts import Texts

Needs = dict[Hashable, Step]
"""The steps that keep derived columns up to date, in order."""

_KINDS = {
    "float": columns.FLOAT, "int": columns.INT, "vector": columns.VECTOR, "bool": columns.BOOL, "enum": columns.ENUM,
    "ref": columns.REF, "label": columns.LABEL,
}  # fmt: skip


class Commons:
    """What all of a patch's tables share."""

    def __init__(self, model: LoadedModel) -> None:
        spec = model.spec
        self.spec, self.texts, self.clock = spec, Texts(), np.zeros(2, np.int64)
        self.inputs = Inputs(model, self.texts)
        self.names = sorted({name for kind in spec.types.values() for name in kind.fields})


class Agents:
    def __init__(
        self, commons: Commons, kind: AgentType, has_events: bool = False, extras: Iterable[Field] = ()
    ) -> None:
        """`extras` are loaded like fields. With `ADDRESS` among them, the rows may come from anywhere."""
        self.kind, self._commons, self.space = kind, commons, commons.spec.space
        self._fields = kind.fields | {field.name: field for field in extras}
        spec, self._derived = commons.spec, dict[Hashable, tuple[list[Column], Step]]()
        self._number = list(spec.types).index(kind.name)
        self.columns = {name: self._column(field) for name, field in self._fields.items()}
        ids, *fields = (self.columns[name] for name in kind.fields)
        handlers = spec.handlers_of(kind.name) if has_events else []
        heaps = self._blank(event_heaps.HEAP_WORDS) if handlers else None
        self.table = Table(
            number=self._number,
            ids=ids,
            fields=fields,
            by_name=[self.columns.get(name) for name in commons.names],
            heaps=heaps,
            stored=[ids, *fields, *filter(None, [heaps])],
            handles=np.array([(n in handlers) * (1 + event.on_spawn) for n, event in enumerate(spec.events)], np.int64),
        )
        self._discard_events = Program([Step(event_heaps.discard_events, self.table)] if heaps else [])

    def __del__(self) -> None:
        if getattr(self, "_discard_events", None) and self.table.heaps:
            self._discard_events.run()

    def load(self, table: blobs.Table) -> None:
        """Some columns. Those that are left out must not be used if the rows are now others."""
        for name, values in table.items():
            self.table.rows, column = len(values), self.columns[name]
            self.fill(column.values, name, values)
            self._touch(column)

    def append(self, table: blobs.Table) -> None:
        """More agents, with every field and no events."""
        held = self.table.rows
        for name, values in table.items():
            self.table.rows, column = held + len(values), self.columns[name]
            self.fill(column.values, name, values, held * column.width)
            self._touch(column)

    def fill(self, buffer: Buffer, name: str, values: np.ndarray, first: int = 0) -> None:
        """The words before `first` stay."""
        kind = self._fields[name].kind
        (buffer.extend if first else buffer.resize)(first + values.size)
        words = buffer.view(np.float64 if kind in ("float", "vector") else np.int64)[first:]
        words.reshape(values.shape)[...] = self._commons.texts.numbered(values) if kind == "label" else values

    def read(self, name: str, buffer: Buffer | None = None, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """In 64 bits, and valid only until the next op."""
        field = self._fields[name]
        words = (self.columns[name].values if buffer is None else buffer).view(
            np.float64 if field.kind in ("float", "vector") else np.int64
        )
        values = words[: self.table.rows * (field.width or 1)].reshape(-1, *field.shape)[rows]
        return self._commons.texts.spelled(values) if field.kind == "label" else values

    def stored(self, names: Iterable[str], rows: np.ndarray | slice = slice(None)) -> blobs.Table:
        return {name: self.read(name, rows=rows).astype(self._fields[name].dtype, copy=False) for name in names}

    def load_events(self, events: np.ndarray) -> None:
        """By their owners' rows."""
        if heaps := self.table.heaps:
            self._discard_events.run()
            heaps.values.zero(self.table.rows * heaps.width)
            self.receive_events(events)

    def receive_events(self, events: np.ndarray) -> None:
        self.table.arrivals.assign(events)
        run_once([Step(event_heaps.receive_events, self.table, "events")])

    def events(self) -> np.ndarray:
        if not self.table.heaps:
            return NO_EVENTS
        run_once([Step(event_heaps.list_events, self.table, "events")])
        return taken(self.table.arrivals, EVENT_WORDS)

    def addresses(self, needs: Needs) -> Column:
        return self.columns.get(ADDRESS) or self._derive(derived.derive_addresses, [self.table.ids], 1, needs)[0]

    def position(self, needs: Needs) -> list[Column]:
        """As floats."""
        axes = [self.columns[axis] for axis in self.space.axes]
        return self._derive(derived.derive_floats, axes, 2, needs) if self.space.is_lattice else axes

    def points(self, needs: Needs) -> list[Column]:
        """Flat spaces never read the third coordinate."""
        axes = self.position(needs)
        return self._derive(derived.derive_earth_points, axes, 3, needs) if self.space.on_earth else [*axes, axes[1]]

    def cell_keys(self, raster: Any, needs: Needs) -> Column:
        rows, across = raster.cells.shape if raster else (int(self.space.height), int(self.space.width))
        grid = np.ascontiguousarray(raster._grid) if raster else np.empty(0)

        def subject(made: derived.Derived) -> adjacent.CellKeys:
            return adjacent.CellKeys(derived=made, columns=across, rows=rows, grid=grid, grid_size=len(grid))

        op = adjacent.derive_raster_cells if raster else adjacent.derive_grid_cells
        position = self.position(needs) if raster else [self.columns[axis] for axis in self.space.axes]
        return self._derive(op, position, 1, needs, subject, raster)[0]

    def area_ids(self, polygons: Any, first_id: int, needs: Needs) -> Column:
        def subject(made: derived.Derived) -> under.AreaIds:
            return under.AreaIds(derived=made, layer=polygons._packed.address, first_id=first_id)

        return self._derive(under.derive_area_ids, self.position(needs), 1, needs, subject, (polygons, first_id))[0]

    def filter(
        self,
        term: Term | None,
        theirs: Callable[[str], int] | None = None,
        kind: type = bool,
        of: AgentType | None = None,
        is_after: bool = False,
    ) -> Filter | None:
        """A condition on these agents. With `theirs` it is on agents `of` another type, and these are the callers.

        With `is_after`, its `ctx` is that of the next interval.
        """

        def source(name: str, whose: str) -> tuple[int, type]:
            if whose == "clock":
                return self._commons.inputs.clock_word(name, is_after), float if name == "time" else int
            is_here = whose == "mine" or theirs is None
            field = (self.kind if is_here or of is None else of).fields[name]
            word = place_of(self.columns[name], "values") if is_here or theirs is None else theirs(name)
            return word, {"float": float, "label": str, "bool": bool}.get(field.kind, int)

        texts = self._commons.texts
        return filter_of(term, source, texts.number_of, texts.ranks_word, kind) if term else None

    def tested_by(self, term: Term | None) -> list[Column]:
        """What must change for a condition's answer to. For the clock, that is a column which is always new."""
        tested = [self.columns[name] for name in names_in(term, "theirs")]
        return [*tested, Column(stamp=2**62, clock=self._commons.clock)] if names_in(term, "clock") else tested

    def _derive(
        self, op: Any, sources: list[Column], count: int, needs: Needs, subject: Any = None, variant: Hashable = None
    ) -> list[Column]:
        if (key := (id(self), op, variant)) not in self._derived:
            made = derived.Derived(table=self.table, sources=sources, made=[self._blank(1) for _ in range(count)])
            self._derived[key] = made.made, Step(op, subject(made) if subject else made, "sorting")
        made_columns, needs[key] = self._derived[key]
        return made_columns

    def _touch(self, column: Column) -> None:
        self._commons.clock[0] += 1
        column.stamp = self._commons.clock[0]
        if column is self.table.ids or column.is_end:
            self._commons.clock[columns.LOADED] = column.stamp

    def _blank(self, width: int) -> Column:
        return Column(width=width, table=self._number, clock=self._commons.clock)

    def _column(self, field: Field) -> Column:
        column, names = self._blank(field.width or 1), self._commons.names
        column.kind, column.name = _KINDS[field.kind], names.index(field.name) if field.name in names else -1
        column.is_position, column.is_end = field.name in self.space.position, field.name in self.kind.ends
        default = self._commons.texts.number_of(str(field.default)) if field.kind == "label" else field.default
        column.default = np.full(column.width, default, np.float64 if field.kind in ("float", "vector") else np.int64)
        column.check, allowed, column.limit = _check_of(field, self.space)
        column.allowed, column.count = np.array(allowed, np.int64), len(allowed)
        is_run = column.check != admission.MEMBER or len(set(allowed)) == allowed[-1] - allowed[0] + 1
        column.low, column.high = (allowed[0], allowed[-1]) if allowed and is_run else (1, 0)
        return column


def _check_of(field: Field, space: Space) -> tuple[int, list[int], float]:
    if field.name in space.position:
        high = limits(space, field.name)[1]
        if space.is_lattice:
            return admission.GRID_WRAP if space.wrap else admission.GRID_EDGE, [0, int(high)], 0.0
        if space.on_earth:
            return admission.LONGITUDE if field.name == "lon" else admission.WITHIN, [], high
        return admission.WRAP if space.wrap else admission.EDGE, [], high
    if field.kind == "enum":
        return admission.MEMBER, sorted(field.members.values()), 0.0
    if field.kind == "int" and field.dtype != "<i8":
        return admission.NARROW, [np.iinfo(field.dtype).min, np.iinfo(field.dtype).max], 0.0
    if field.dtype in ("<f4", "<f2"):
        return admission.SINGLE if field.dtype == "<f4" else admission.HALF, [], 0.0
    return admission.UNCHECKED, [-(2**63), 2**63 - 1], 0.0


def taken(buffer: Buffer, width: int) -> np.ndarray:
    """A copy of its entries, which leaves it empty."""
    entries, buffer.used = buffer.view().reshape(-1, width).copy(), 0
    return entries
