"""The log of a run: how a task's records are stored, and the one order in which they are read."""

from collections.abc import Sequence

import numpy as np

from dgsim_stdb.state.blobs import Table, decode_table, encode_table, has_array, require

COLUMNS = {
    "stage": "<i8",
    "agent": "<i8",
    "order": "<i8",  # the behaviour's rank * 2**32 + the effect's place in the call
    "kind": "<i4",  # a place in the blob's own `kinds`
    "to": "<i8",
    "value": "<f8",
    "x": "<f8",
    "y": "<f8",
    "to_x": "<f8",
    "to_y": "<f8",
    "time": "<f8",  # of a handler's record; NaN for a behaviour's, which has its interval's
}


def encode_log(records: Table, kinds: Sequence[str]) -> bytes:
    records = {"time": np.full(len(records["agent"]), np.nan)} | records
    columns = {name: records[name].astype(dtype) for name, dtype in COLUMNS.items()}
    return encode_table({**columns, "kinds": np.array(kinds, dtype=object)})


def decode_log_part(blob: bytes) -> Table:
    """As it is stored."""
    part = decode_table([blob])
    rows = len(part.get("agent", ()))
    is_whole = has_array(part, "kinds", "O", None) and all(has_array(part, *column, rows) for column in COLUMNS.items())
    is_named = is_whole and bool(((part["kind"] >= 0) & (part["kind"] < len(part["kinds"]))).all())
    require(is_named, "a part of its log is not well formed")
    return part


def decode_log(blobs: Sequence[bytes]) -> Table:
    """An interval's records by (stage, time, agent, order), with `kind` as text. A position nobody has is NaN."""
    parts = [{name: np.empty(0, object if name == "kind" else dtype) for name, dtype in COLUMNS.items()}]
    for blob in blobs:
        part = decode_log_part(blob)
        parts.append({**part, "kind": part["kinds"][part["kind"]]})
    records = {name: np.concatenate([part[name] for part in parts]) for name in COLUMNS}
    order = np.lexsort((records["order"], records["agent"], records["time"], records["stage"]))
    return {name: values[order] for name, values in records.items() if name not in ("order", "stage")}
