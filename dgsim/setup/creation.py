"""Begins a run: checks the model, reads its layers, compiles it, runs its setup, and stores the outcome."""

import copy
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from dgsim.review.code import review_code
from dgsim.review.display import review_display
from dgsim.review.query_distances import review_reach
from dgsim.review.working_state import input_hashes
from dgsim.setup.declared_layers import check_cells, check_nearness, with_layers
from dgsim.setup.islands import Landings
from dgsim.setup.network_costs import check_costs
from dgsim.setup.world import World, drain, first_events
from dgsim.watcher import Watcher
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.chosen_rules import names_of
from dgsim_shared.modeling.error_lines import blaming, place_of
from dgsim_shared.modeling.model import Model, checked_function
from dgsim_shared.modeling.model_source import source_of
from dgsim_shared.modeling.params import Params, watched
from dgsim_shared.modeling.spec_building import describe, with_fixed_start
from dgsim_shared.records.spec import AgentType
from dgsim_shared.records.versions import Chunk, Manifest, Options, chunk_size_for
from dgsim_stdb.state.blobs import Table, encode_record
from dgsim_stdb.state.chunks import ChunkWriter
from dgsim_stdb.state.store_contract import Store
from dgsim_stdb.stores.memory_store import MemoryStore
from dgsim_worker.rules.compiler.code_keys import code_key
from dgsim_worker.rules.loaded_model import LoadedModel

_MANY_ROWS = 2**20


def _cut(writer: ChunkWriter, kind: AgentType, table: Table, size: int, events: np.ndarray) -> list[Chunk]:
    """It empties the table. A large one goes a field at a time, so that it is never held twice."""
    is_large, early = len(table["id"]) > _MANY_ROWS, ("id", "x", "y", "lon", "lat")
    chunks = writer.cut(
        kind, {name: table.pop(name) for name in list(table) if name in early or not is_large}, size, events
    )
    for name in list(table):
        parts = np.split(table.pop(name), range(size, size * len(chunks), size))
        chunks = [writer.chunk(kind, {name: part}, chunk) for part, chunk in zip(parts, chunks, strict=True)]
        del parts
    return chunks


class Template:
    """A model with its parameters, checked and compiled: all that runs with different seeds have in common."""

    def __init__(
        self,
        model: Model,
        params: Params,
        options: Options,
        watcher: Watcher,
        global_hashes: dict[str, str] | None = None,
        setup: Callable[..., object] | None = None,
        only: object = None,
    ) -> None:
        """`global_hashes` are those of the model, if they are known. `setup` and `only` are as `dg.run` takes them."""
        self._setup = model._setup if setup is None else checked_function(setup, ["world", "params"])
        self.model, self.options, store = model, options, MemoryStore()
        spec = describe(model, params, 0, None if only is None else names_of(model, only))
        self._outline = spec.outline()
        spec = replace(with_layers(spec, model, params, store), source=source_of(model))
        review_code(model, spec, options.compiled, self._setup)
        review_display(model, spec)
        watcher.phase("compiling")
        self._loaded = LoadedModel(model, spec, options.compiled, store)
        self._layer_blobs = {layer.blob: store.get([layer.blob])[0] for layer in spec.layers.values()}
        self._params, self._read = watched(params)
        self._code_keys = {name: code_key(function) for name, function in model._functions().items()}
        self._global_hashes = self._hash_globals() if global_hashes is None else global_hashes
        self._has_warned = False
        watcher.phase("setting up")

    def with_params(self, params: Params, options: Options) -> "Template | None":
        """One that shares the layers and the code of this. None if the parameters bear on those, or might unseen."""
        known, spec = self._loaded.spec, describe(self.model, params, 0)
        if (
            params.__pydantic_private__
            or params.__pydantic_extra__
            or vars(params).keys() != spec.params.keys()
            or spec.outline() != self._outline
            or any(repr(spec.params[name]) != repr(known.params[name]) for name in known.fixed_params)
        ):
            return None
        review_display(self.model, spec := replace(known.revised(spec.revision()), shows=spec.shows))
        other = copy.copy(self)
        other.options, other._loaded = options, self._loaded.for_params(spec)
        other._params, other._read = watched(params)
        return other

    @property
    def is_compiled(self) -> bool:
        """If so, its runs don't look at the model's globals once they are set up."""
        return self.options.compiled and all(rule.compiled for rule in self._loaded.spec.rules)

    def create_world(
        self, seed: int, store: Store, is_untouched: Callable[[], bool] = lambda: False
    ) -> tuple[LoadedModel, str, Manifest]:
        """Fill `store`, and give the run's model, the key of its spec, and the manifest of what setup made.

        One thread at a time. `is_untouched` is asked after setup, and a yes spares the search for changed globals.
        """
        model, params = self.model, self._params.model_copy()
        world = World(replace(self._loaded.spec, seed=seed), self._loaded.layers)
        landings = Landings(model, {} if self._has_warned else world._layers)
        self._read.clear()
        if self._setup:
            with blaming("Setup failed. ", place_of(self._setup)):
                self._setup(world, params)
        if not is_untouched():
            self._check_globals()
        tables, next_id, spec = drain(world)
        spec = replace(spec, setup_params=tuple(sorted(self._read)), global_hashes=self._global_hashes)
        spec = with_fixed_start(spec, model, params) if world._dates.is_used else spec
        check_cells(model, spec)
        check_costs(model, spec, tables)
        self._has_warned |= landings.warn(spec, tables)
        check_nearness(model, spec, self._loaded.layers, tables)
        review_reach(model, spec, tables)
        writer = ChunkWriter(spec.space, 0)
        spec_key = writer.blob(encode_record(spec))
        chunks = {
            name: _cut(
                writer,
                spec.types[name],
                table,
                chunk_size_for(len(table["id"]), self.options.chunk_size),
                first_events(world, name, table["id"]),
            )
            for name, table in tables.items()
        }
        store.put(self._layer_blobs | writer.blobs)
        return self._loaded.for_run(spec), spec_key, Manifest(chunks, next_id)

    def _hash_globals(self) -> dict[str, str]:
        rules = self._loaded.rules
        compiled, interpreted = (
            [rule.function for rule in rules if rule.is_compiled is each] for each in (True, False)
        )
        return input_hashes(compiled, interpreted, self._loaded.spec.source)

    def _check_globals(self) -> None:
        for name, function in self.model._functions().items():
            if code_key(function) != self._code_keys[name]:
                raise InputError(
                    f"Setup changed a global that {name} reads. Workers and resumed runs don't run setup, so "
                    "they would never see the change. Keep the value in a field or a parameter, or compute it at the "
                    f"top of the file.\n{place_of(function)}"
                )
