"""Warns of positions that `nearest` and `snap` put on a network's islands, where most trips have no path."""

import warnings
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from dgsim_shared.modeling.bytecode_references import code_in, reached
from dgsim_shared.modeling.model import Model
from dgsim_shared.records.spec import Spec
from dgsim_stdb.state.blobs import Table
from dgsim_worker.layers.network.layer import Network

_METHODS = ("nearest", "snap")
_SAMPLE = 10_000


class Landings:
    """Counts where setup's own calls land, on the copies of the layers that are given.

    A network in which no two nodes can reach each other, such as a river's, has no main part, and so no islands.
    """

    def __init__(self, model: Model, layers: Mapping[str, object]) -> None:
        self._model, self._counts = model, dict[str, np.ndarray]()
        self._networks = {
            name: layer
            for name, layer in layers.items()
            if isinstance(layer, Network) and 0 < np.count_nonzero(layer.nodes.component) < len(layer.nodes) - 1
        }
        for name, network in self._networks.items():
            self._counts[name] = np.zeros(2, np.int64)
            vars(network).update({method: _counted(network, method, self._counts[name]) for method in _METHODS})

    def warn(self, spec: Spec, tables: Mapping[str, Table]) -> bool:
        """And tell whether it did. A behaviour that calls either method is taken to do so where its agents start."""
        for behavior in spec.behaviors if self._networks else ():
            names = _names(self._model._behaviors[behavior.name].function)
            kinds = [name for name in spec.types[behavior.type].covers if spec.types[name].spatial]
            for network in (self._networks[name] for name in names & self._networks.keys()):
                for method in names.intersection(_METHODS):
                    for table in (tables[name] for name in kinds if name not in spec.features):
                        some = slice(None, None, len(table["id"]) // _SAMPLE + 1)
                        getattr(network, method)(*(table[axis][some] for axis in spec.space.axes))
        for name, network in self._networks.items():
            for method in _METHODS:
                del vars(network)[method]
            stranded, asked = self._counts[name].tolist()
            if stranded:
                warnings.warn(
                    f"Network {name!r}: .nearest or .snap puts {stranded:,} of {asked:,} positions on islands, which "
                    "have no path to the rest of it, or none from there. To keep only the part in which every node can "
                    f'reach every other, declare it with model.network("{name}", ..., connected=True).',
                    stacklevel=2,
                )
        return any(counts[0] for counts in self._counts.values())


def _counted(network: Network, method: str, counts: np.ndarray) -> Callable[..., Any]:
    ask, edges, is_island = getattr(network, method), network.edges, np.asarray(network.nodes.component) != 0
    is_island = is_island if method == "nearest" else is_island[edges.start] | is_island[edges.end]

    def counted(*position: Any) -> Any:
        answer = ask(*position)
        landed = is_island[answer if method == "nearest" else answer[0]]
        counts[:] += np.count_nonzero(landed), np.size(landed)
        return answer

    return counted


def _names(function: FunctionType) -> set[str]:
    return {name for called in reached(function) for code in code_in(called) for name in code.co_names}
