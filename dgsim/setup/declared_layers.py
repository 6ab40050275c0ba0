"""Reads the layers that a model declares, and checks after setup that its agents and its layers belong together."""

import inspect
import warnings
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import numpy as np
from msgspec.structs import replace

from dgsim.setup.network_costs import declared_costs
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.bytecode_references import code_in, reached
from dgsim_shared.modeling.dates import Dates
from dgsim_shared.modeling.error_lines import blaming, place_of
from dgsim_shared.modeling.model import Model
from dgsim_shared.modeling.params import Params, watched
from dgsim_shared.modeling.spec_building import resolve, with_fixed_start
from dgsim_shared.modeling.time_zones import END_YEAR
from dgsim_shared.records.clock import Clock
from dgsim_shared.records.geometry import gap
from dgsim_shared.records.interval_edges import ROUNDING
from dgsim_shared.records.spec import Layer, Query, Space, Spec
from dgsim_stdb.layer_format.checks import format_of
from dgsim_stdb.state.blobs import Table, encode_table
from dgsim_stdb.state.chunks import ChunkWriter
from dgsim_stdb.state.store_contract import Store
from dgsim_worker.layers.opening import open_layer
from dgsim_worker.rules.interpreter import Names

MAX_LAYER_BYTES = 512 * 2**20
"""What Redis allows a value."""
_FAR_M = 5000.0


def with_layers(spec: Spec, model: Model, given: Params, store: Store) -> Spec:
    space, layers, fixed = spec.space, dict[str, Layer](), dict(spec.fixed_params)
    dates = Dates(spec)
    for name, declared in model._layers.items():
        (kind, source, options), (params, read) = declared.value, watched(given)
        with blaming(fallback=declared.place):
            if isinstance(source, FunctionType) and _required_arguments(source) == 2:
                earlier = {other: open_layer(other, layer, space, store) for other, layer in layers.items()}
                source = source(params, Names("The layers declared before this one", earlier))
            options = {option: resolve(value, params) for option, value in options.items()}
            if not isinstance(credit := options.pop("credit"), str | None):
                raise InputError(f"credit= takes a line of text, not {credit!r}.")
            costs = declared_costs(spec, name, options["cost"], options.pop("every")) if kind == "network" else None
            options |= {"cost": "length"} if costs else {}
            table, known_credit = _read(kind, name, space, resolve(source, params), options, dates)
            if len(data := encode_table(table)) > MAX_LAYER_BYTES:
                raise InputError(
                    f"Layer {name!r} takes {len(data):,} bytes, and a layer may take {MAX_LAYER_BYTES:,}. "
                    "Crop it, or drop the columns that the model does not use."
                )
        writer = ChunkWriter(space, 0)
        layer = Layer(kind, writer.blob(data), credit or known_credit, costs=costs)
        last_time = float(table["times"][-1]) if "times" in table else None
        format = format_of(table) if layer.is_spatial and not costs else 2
        layers[name] = replace(layer, format=format, last_time=last_time)
        store.put(writer.blobs)
        fixed = dict.fromkeys(sorted(read), f"layer {name!r}") | fixed
    spec = replace(spec, layers=layers, fixed_params=fixed)
    return with_fixed_start(spec, model, given) if dates.is_used else spec


def warn_of_ends(spec: Spec, intervals: int, told: set[str] | None = None) -> None:
    """Of a run that has so many intervals, if the last begins after all that a layer or the time zone knows.

    `told` keeps the warnings that have been given, so that many runs give each once.
    """
    time, told = (intervals - 1) * spec.dt, set() if told is None else told
    passed = [
        f"The run passes the last time of {layer.kind} {name!r}, which is model time {layer.last_time:.10g}, "
        f"and keeps its last {'band' if layer.kind == 'raster' else 'row'} from then on. "
        "If that is meant, repeat it with a time at or after the run's end."
        for name, layer in spec.layers.items()
        if layer.last_time is not None and time >= 0 and time * (1 - ROUNDING) > layer.last_time
    ]
    if spec.zone and time > 0 and Clock(spec).at(intervals - 1)["year"] >= END_YEAR:
        passed.append(f"The run reaches {END_YEAR}, from when its clock follows no summer time.")
    for warning in passed:
        if warning not in told:
            told.add(warning)
            warnings.warn(warning, stacklevel=2)


def _required_arguments(function: FunctionType) -> int:
    return sum(each.default is each.empty for each in inspect.signature(function).parameters.values())


def _read(
    kind: str, name: str, space: Space, source: Any, options: dict[str, Any], dates: Dates
) -> tuple[Table, str | None]:
    """Each reader loads its own heavy libraries."""
    if kind == "raster":
        from dgsim_stdb.geodata.raster_files import read_raster

        return read_raster(name, source, space=space, dates=dates, **options), None
    if kind in ("table", "array"):
        from dgsim_stdb.geodata.data_layers import read_array, read_table

        return (
            read_array(name, source, dates) if kind == "array" else read_table(name, source, dates=dates, **options)
        ), None
    if kind == "polygons":
        from dgsim_stdb.geodata.polygons import read_polygons

        return read_polygons(name, space, source, **options)
    from dgsim_stdb.geodata.networks import read_network

    return read_network(name, space, source, **options)


def check_cells(model: Model, spec: Spec) -> None:
    for behavior in spec.behaviors:
        for query in behavior.queries:
            if lack := _lack_of_ground(spec, query):
                place = place_of(model._behaviors[behavior.name].function)
                raise InputError(f"Behaviour {behavior.name}: {lack}\n{place}")


def _lack_of_ground(spec: Spec, query: Query) -> str | None:
    name = query.type
    rasters = {spec.cells[own].layer for own in spec.types[name].covers if own in spec.cells}
    if query.kind == "adjacent" and (len(rasters) > 1 or not (rasters or spec.space.is_lattice)):
        return (
            f"dg.Adjacent needs the agents of {name} to be the cells of one raster. "
            f'Make them with world.cells({name}, "NAME"), or use dg.Near.'
        )
    if query.kind == "under" and not spec.is_ground(name):
        return (
            f"dg.Under needs the agents of {name} to be the cells or the areas of one layer. Make them with "
            f'world.cells({name}, "NAME") or world.areas({name}, "NAME"), and make none of its other types so. '
            f'For the street that an agent is on, use dg.Same({name}, "edge").'
        )
    return None


def check_nearness(model: Model, spec: Spec, layers: Mapping[str, Any], tables: Mapping[str, Table]) -> None:
    """Agents may well start away from a layer, so this only warns, unless their axes are plainly swapped."""
    if not spec.space.on_earth:
        return
    uses = {
        (type_name, layer): behavior.name
        for behavior in spec.behaviors
        for layer in _layers_named(model._behaviors[behavior.name].function, layers)
        if spec.layers[layer].is_spatial
        for type_name in spec.types[behavior.type].covers
        if spec.types[type_name].spatial and len(tables[type_name]["id"])
    }
    for (type_name, layer), behavior in uses.items():
        table, bounds = tables[type_name], layers[layer].bounds
        far = _are_far(spec.space, bounds, table["lon"], table["lat"])
        # A network gives any point its nearest node. The others answer "outside", which is wrong only if it is for all.
        if not (far.any() if spec.layers[layer].kind == "network" else far.all()):
            continue
        row = int(far.argmax())
        lon, lat = table["lon"][row], table["lat"][row]
        found = (
            f"{far.sum():,} of {len(far):,} {type_name} agents start far from layer {layer!r}, which behaviour "
            f"{behavior} uses. Agent {table['id'][row]} is at lon {lon:.4f}, lat {lat:.4f}, "
            "and the layer spans lon {:.4f} to {:.4f}, lat {:.4f} to {:.4f}.".format(*bounds[::2], *bounds[1::2])
        )
        if far.all() and np.abs(table["lon"]).max() <= 90:
            swapped = _are_far(spec.space, bounds, table["lat"], table["lon"])
            if not swapped.any():
                raise InputError(f"{found} Longitude and latitude are swapped, in the agents' source or the layer's.")
        warnings.warn(f"{found} If that is not meant, check the coordinate system of each.", stacklevel=2)


def _layers_named(function: FunctionType, layers: Mapping[str, object]) -> list[str]:
    names = {name for called in reached(function) for code in code_in(called) for name in code.co_names}
    return [layer for layer in layers if {"layers", layer} <= names]


def _are_far(space: Space, bounds: tuple[float, ...], lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Farther from the box than it is high, and than `_FAR_M`."""
    west, south, east, north = bounds
    box = (west + east) / 2, (south + north) / 2, (east - west) / 2, (north - south) / 2
    spots = np.column_stack([lon, lat, np.zeros((len(lon), 2))])
    return gap(space, box, spots) > max(_FAR_M, min((north - south) * 111_000, 100 * _FAR_M))
