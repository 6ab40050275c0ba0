"""Reads the groups of an interval's metrics."""

from itertools import pairwise

from dgsim_shared.records.spec import Spec
from dgsim_shared.records.versions import Groups
from dgsim_stdb.state.blobs import decode_record, require


def decode_groups(spec: Spec, blob: bytes) -> dict[str, Groups]:
    """By metric."""
    found = decode_record(blob, dict[str, Groups])
    require(found.keys() == {m.name for m in spec.metrics if m.by}, "an interval's groups are not the model's")
    for groups in found.values():
        are_rising = all(low < high for low, high in pairwise([-(2**63) - 1, *groups.keys, 2**63]))
        require(are_rising and len(groups.keys) == len(groups.values), "an interval's groups are not well formed")
    return found
