"""The `world` that a model's setup fills with its first agents."""

from __future__ import annotations

import array
import copy
from collections.abc import Callable, Collection, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from dgsim.setup.given_times import event_times, with_model_times
from dgsim.setup.raster_cells import cell_fields
from dgsim_shared.errors import InputError
from dgsim_shared.missing_values import with_nan
from dgsim_shared.modeling.agents import Agent
from dgsim_shared.modeling.dates import Dates
from dgsim_shared.modeling.links import check_ends
from dgsim_shared.modeling.model import Handler, check_agent_type
from dgsim_shared.modeling.value_checks import Who, by_id, given_columns, new_agents, spread, stored
from dgsim_shared.number_checks import whole
from dgsim_shared.records.spec import NOBODY, AgentType, Cells, Features, Field, Spec
from dgsim_stdb.reading.queries import flat
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.chunks import widen
from dgsim_stdb.state.pending_events import events_of, on_spawn
from dgsim_stdb.state.tables import concatenate
from dgsim_worker.layers.network.layer import Network
from dgsim_worker.layers.opening import OpenLayer
from dgsim_worker.rules.interpreter import Names
from dgsim_worker.steps.job import groups

if TYPE_CHECKING:
    import pandas as pd

MAX_AGENTS = 2**31 - 1


class World:
    """`rng` is a numpy Generator seeded by the run, and `layers` has the model's layers by name."""

    def __init__(self, spec: Spec, layers: Mapping[str, OpenLayer]) -> None:
        self.rng = np.random.default_rng(spec.seed)
        layers = {name: copy.copy(layer) for name, layer in layers.items()}  # other runs share those that are given
        self.layers: Any = Names("world.layers", layers)
        self._layers, self._cells, self._features = layers, dict[str, Cells](), dict[str, Features]()
        for layer in layers.values():
            vars(layer).update(_rng=self.rng, _layers=layers)  # until `drain`
        self._spec, self._dates = spec, Dates(spec)
        self._batches: list[tuple[AgentType, Table]] = []
        self._first_ids = array.array("q", [0])
        """Of each batch, and of the next."""
        self._numbers = array.array("i", [-1, -1])
        """The place in the spec of each batch's type, between those for ids that are too low and too high."""
        self._events: list[tuple[str, np.ndarray]] = []
        self._serials = 0

    def spawn(self, type: type[Agent], n: int = 1, /, **fields: Any) -> np.ndarray:
        """Make `n` agents, and return their ids. Each field takes one value for all, or an array with one for each."""
        kind = self._type(type)
        return self._add(kind, n, with_model_times(self._dates, kind, fields), lambda row: f"{kind.name}, row {row}")

    def load(
        self,
        type: type[Agent],
        source: Any,
        crs: Any = None,
        layer: str | None = None,
        columns: Mapping[str, str] | None = None,
        *,
        encoding: str | None = None,
        ids: Any = None,
    ) -> np.ndarray:
        """Make an agent for each row of a table, a GIS file or a DataFrame, in order, and return their ids.

        A column fills the field of its name, or the one that `columns`, as `{field: column}`, gives it to.
        `encoding` is that of the file's text, such as "cp1252", if it is not UTF-8.
        Links come from an edge list or a networkx graph, and `ids` maps its labels to agents' ids.
        """
        from dgsim_stdb.geodata.agent_rows import read_agents

        kind = self._type(type)
        fields, rows = read_agents(
            kind, self._spec.space, source, crs, layer, columns, encoding, dir(type), self._dates, ids
        )
        return self._add(kind, len(rows), fields, rows.who)

    def cells(self, type: type[Agent], raster: str, columns: Mapping[str, str] | None = None) -> np.ndarray:
        """Make an agent at the centre of each cell that has data, row by row, and return their ids.

        `columns`, as `{field: raster}`, fills fields. Without it, each raster fills the field of its own name.
        """
        kind = self._type(type)
        fields, places, made = cell_fields(kind, self._spec.space, self._layers, raster, columns)
        if self._cells.get(kind.name) != made:
            self._check_free(kind)
        self._cells[kind.name] = made
        return self._add(
            kind, len(places), fields, lambda n: "Raster {!r}, row {}, column {}".format(raster, *places[n])
        )

    def edges(self, type: type[Agent], network: str, columns: Mapping[str, str] | None = None) -> np.ndarray:
        """Make an agent halfway along each directed edge, in order, and return their ids.

        A column of `.edges` fills the field of its name, or the one that `columns`, as `{field: column}`, gives it to.
        A field named `edge` gets the edge's number.
        """
        from dgsim.setup.layer_features import edge_fields

        return self._add_features(self._type(type), network, columns, edge_fields)

    def areas(self, type: type[Agent], polygons: str, columns: Mapping[str, str] | None = None) -> np.ndarray:
        """Make an agent inside each polygon, in order, and return their ids.

        A column of `.rows` fills the field of its name, or the one that `columns`, as `{field: column}`, gives it to.
        A field named `row` gets the row's number.
        """
        from dgsim.setup.layer_features import area_fields

        return self._add_features(self._type(type), polygons, columns, area_fields)

    def agents(self, type: type[Agent]) -> pd.DataFrame:
        """A copy of the agents of a type and of those that extend it, by id."""
        import pandas as pd

        kind = self._type(type)
        table = concatenate([_nobody(kind), *self._tables(kind.covers)])
        return pd.DataFrame(flat({name: widen(values) for name, values in table.items()}))

    def set(self, ids: Any, /, **fields: Any) -> None:
        """Change agents that have been spawned. Each field takes one value for all, or an array with one for each."""
        ids = self._ids(ids, "world.set")
        places, changes = np.arange(len(ids)), []
        for batch, chosen in groups(np.searchsorted(self._first_ids, ids, "right") - 1):
            (kind, table), some = self._batches[batch], ids[chosen]
            timed = with_model_times(self._dates, kind, fields)
            given = {
                name: spread(kind.changeable(name), value, len(ids))[places[chosen]] for name, value in timed.items()
            }
            columns = given_columns(self._spec.space, kind, len(some), given, by_id(some))
            changes.append((table, some - self._first_ids[batch], columns))
        for table, rows, columns in changes:
            for name, values in columns.items():
                table[name][rows] = values

    def schedule(self, handler: Handler, at: Any, to: Any, value: Any = 0.0) -> None:
        """Have a handler run at the time `at` for the agents `to`. Each argument is one for all, or an array.

        A time is a number, a span since the start, or a date if the model has a `start`.
        """
        names = [event.name for event in self._spec.events]
        if not (isinstance(handler, Handler) and handler.__name__ in names):
            raise InputError("world.schedule takes a function that is decorated with this model's @model.event.")
        number, value = names.index(handler.__name__), with_nan(value).ravel()
        if value.dtype.kind in "mM":
            raise InputError("An event's value is a number, not a date or a span of time.")
        given = event_times(self._dates, at), self._ids(to, "world.schedule"), value.astype(float)
        if len(lengths := {len(part) for part in given} - {1}) > 1:
            raise InputError(f"world.schedule was given arrays of different lengths: {sorted(lengths)}.")
        at, ids, value = np.broadcast_arrays(*given)
        events = events_of(ids, at, 0.0, NOBODY, self._serials + np.arange(len(ids)), number, value)
        self._serials += len(ids)
        for batch, rows in groups(np.searchsorted(self._first_ids, ids, "right") - 1):
            if number not in self._spec.handlers_of(name := self._batches[batch][0].name):
                raise InputError(f"{handler.__name__} is a handler of {handler.type.__name__}, and not of {name}.")
            self._events.append((name, events[rows]))

    def _ids(self, ids: Any, taker: str) -> np.ndarray:
        if np.asarray(ids).dtype == bool:
            raise InputError(f"{taker} takes ids, not a mask. Select them first, as in ids[mask].")
        ids = stored(Field("id", "int", "<i8"), with_nan(ids).ravel(), lambda _: taker)
        if len(unknown := ids[(ids < 0) | (ids >= self._first_ids[-1])]):
            raise InputError(f"{taker}: no agent has the id {unknown[0]}.")
        return ids

    def _add(self, kind: AgentType, n: int, fields: Mapping[str, Any], who: Who) -> np.ndarray:
        first = self._first_ids[-1]
        ids = np.arange(first, first + whole(n, "The number of agents", 0, MAX_AGENTS - first))
        table = new_agents(self._spec.space, kind, ids, fields, who)
        check_ends(self._spec, kind, table, self._type_numbers, who)
        del table["id"]  # the caller gets that array, and `_tables` makes it again
        self._batches.append((kind, table))
        self._numbers.insert(-1, list(self._spec.types).index(kind.name))
        self._first_ids.append(first + len(ids))
        return ids

    def _tables(self, type_names: Collection[str]) -> list[Table]:
        batches = zip(self._batches, pairwise(self._first_ids), strict=True)
        return [{"id": np.arange(*ids)} | table for (kind, table), ids in batches if kind.name in type_names]

    def _add_features(
        self, kind: AgentType, layer: str, columns: Mapping[str, str] | None, fields_of: Callable[..., Any]
    ) -> np.ndarray:
        self._check_free(kind)
        fields, rows = fields_of(kind, self._spec, self._layers, layer, columns, self._dates)
        ids = self._add(kind, len(rows), fields, rows.who)
        self._features[kind.name] = Features(layer, int(ids[0]), len(ids))
        return ids

    def _check_free(self, kind: AgentType) -> None:
        if earlier := self._cells.get(kind.name) or self._features.get(kind.name):
            parts = {"raster": "cells", "network": "edges"}.get(self._spec.layers[earlier.layer].kind, "areas")
            raise InputError(f"{kind.name} already stands for the {parts} of {earlier.layer!r}. Declare another type.")

    def _type_numbers(self, ids: np.ndarray) -> np.ndarray:
        return np.asarray(self._numbers)[np.searchsorted(self._first_ids, ids, "right")]

    def _type(self, cls: type[Agent]) -> AgentType:
        check_agent_type(cls, "world.spawn(Person, 100)")
        return self._spec.type(cls.__name__)


def drain(world: World) -> tuple[dict[str, Table], int, Spec]:
    """Take each type's agents out of the world. Also gives the next id, and the spec with what setup added to it."""
    tables = {name: concatenate(world._tables([name]) or [_nobody(kind)]) for name, kind in world._spec.types.items()}
    world._batches = []
    layers = dict(world._spec.layers)
    for name, layer in world._layers.items():
        vars(layer).update(_rng=None)
        if isinstance(layer, Network):
            layers[name] = replace(layers[name], goals=layer._sets)
    return (
        tables,
        world._first_ids[-1],
        replace(world._spec, layers=layers, cells=world._cells, features=world._features),
    )


def first_events(world: World, type_name: str, ids: np.ndarray) -> np.ndarray:
    """Of all the agents of a type, by id."""
    scheduled = [events for name, events in world._events if name == type_name]
    return np.concatenate([on_spawn(world._spec, type_name, ids), *scheduled])


def _nobody(kind: AgentType) -> Table:
    return {name: np.empty((0, *field.shape), field.dtype) for name, field in kind.fields.items()}
