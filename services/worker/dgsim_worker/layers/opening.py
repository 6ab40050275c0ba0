"""Opens a stored layer of any kind."""

from dgsim_shared.records.spec import Layer, Space
from dgsim_stdb.layer_format.checks import read_layer
from dgsim_stdb.state.store_contract import Blobs
from dgsim_worker.layers.data import DataArray, DataTable
from dgsim_worker.layers.network.layer import Network
from dgsim_worker.layers.polygons.layer import Polygons
from dgsim_worker.layers.raster.layer import Raster

OpenLayer = Raster | Polygons | Network | DataTable | DataArray
KINDS: dict[str, type[OpenLayer]] = {
    "raster": Raster,
    "polygons": Polygons,
    "network": Network,
    "table": DataTable,
    "array": DataArray,
}


def open_layer(name: str, layer: Layer, space: Space, store: Blobs) -> OpenLayer:
    table = read_layer(store, layer)
    if not layer.is_spatial:
        return DataTable(name, table) if layer.kind == "table" else DataArray.named(name, table["values"])
    if layer.kind == "raster":
        return Raster(table, space)
    return Polygons(name, table, space) if layer.kind == "polygons" else Network(name, table, space, layer)
