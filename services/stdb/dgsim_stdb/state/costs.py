"""The costs that are in force on a network, as a state holds them: a blob with a float for each edge."""

import numpy as np

from dgsim_shared.records.spec import Field, Spec
from dgsim_stdb.state.blobs import decode_column, require
from dgsim_stdb.state.store_contract import Blobs

MAX_COST = 1e150
_COST = Field("cost", "float", "<f8")


def are_costs(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & ((values < MAX_COST) | (values == np.inf))


def read_costs(store: Blobs, spec: Spec, network: str, key: str) -> np.ndarray:
    costs = decode_column(store.get([key]), _COST, spec.features[spec.costs[network].type].count)
    require(bool(are_costs(costs).all()), "a network's costs are out of range")
    return costs
