"""Begins a run: checks the model, reads its layers, compiles it, runs its setup, and stores the outcome."""

from msgspec.structs import replace

from dgsim.review.code import review_code
from dgsim.review.display import review_display
from dgsim.review.query_distances import review_reach
from dgsim.setup.declared_layers import check_cells, check_nearness, with_layers
from dgsim.setup.world import World, drain, first_events
from dgsim.watcher import Watcher
from dgsim_coordinator.task_sizing import chunk_size_for
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.error_lines import blaming, place_of
from dgsim_shared.modeling.model import Model
from dgsim_shared.modeling.model_source import source_of
from dgsim_shared.modeling.params import Params, watched
from dgsim_shared.modeling.spec_building import describe
from dgsim_shared.records.versions import Manifest, Options
from dgsim_stdb.state.blobs import encode_record
from dgsim_stdb.state.chunks import ChunkWriter
from dgsim_stdb.state.store_contract import Store
from dgsim_worker.rules.compiler.cloning import code_key
from dgsim_worker.rules.loaded_model import LoadedModel


def create_world(
    model: Model, params: Params, seed: int, options: Options, store: Store, watcher: Watcher
) -> tuple[LoadedModel, str, Manifest]:
    """Fill `store`, and give the loaded model, the key of its spec, and the manifest of what setup made."""
    spec = replace(with_layers(describe(model, params, seed), model, params, store), source=source_of(model))
    review_code(model, spec, options.compiled)
    review_display(model, spec)
    watcher.phase("compiling")
    loaded = LoadedModel(model, spec, options.compiled, store)
    watcher.phase("setting up")
    world = World(spec, loaded.layers)
    for_setup, read = watched(params)
    _set_up(model, world, for_setup)
    tables, next_id, spec = drain(world)
    spec = replace(spec, setup_params=tuple(sorted(read)))
    check_cells(model, spec)
    check_nearness(model, spec, loaded.layers, tables)
    review_reach(model, spec, tables)
    writer, loaded.spec = ChunkWriter(spec.space, 0), spec
    spec_key = writer.blob(encode_record(spec))
    chunks = {
        name: writer.cut(
            spec.types[name],
            table,
            chunk_size_for(len(table["id"]), options.chunk_size),
            first_events(world, name, table["id"]),
        )
        for name, table in tables.items()
    }
    store.put(writer.blobs)
    return loaded, spec_key, Manifest(chunks, next_id)


def _set_up(model: Model, world: World, params: Params) -> None:
    if model._setup is None:
        return
    before = {name: code_key(function) for name, function in model._functions().items()}
    with blaming("Setup failed. ", place_of(model._setup)):
        model._setup(world, params)
    for name, function in model._functions().items():
        if code_key(function) != before[name]:
            raise InputError(
                f"Setup changed a global that {name} reads. Workers and resumed runs don't run setup, so "
                "they would never see the change. Keep the value in a field or a parameter, or compute it at the "
                f"top of the file.\n{place_of(function)}"
            )
