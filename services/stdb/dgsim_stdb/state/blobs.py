"""Blobs: their keys, which are also their checksums, and the bytes of the records, columns and tables they hold."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np
import xxhash

from dgsim_shared.errors import RunError
from dgsim_shared.records.spec import Field

Table = dict[str, np.ndarray]
"""Arrays by name, as a rule all of one length."""

T = TypeVar("T")
_decoder: Any = functools.cache(msgspec.msgpack.Decoder)
_Columns = dict[str, tuple[str, tuple[int, ...], bytes]]

NUMBER_TYPES = frozenset({"|b1", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "<u8", "<f2", "<f4", "<f8"})


class BlobError(RunError):
    """A blob is missing, or is not what was written."""


class MalformedError(BlobError):
    """A blob or a record is as it was written, and makes no sense. The message is a clause that says why."""


def require(holds: bool, fault: str) -> None:
    if not holds:
        raise MalformedError(fault)


def key_for(data: bytes, interval: int) -> str:
    """The key of a blob written on the way to `interval`.

    With the interval in it, a key that has been trimmed is never needed again, even if the same bytes come back.
    """
    return f"{interval}-{xxhash.xxh3_128_hexdigest(data)}"


def interval_of(key: str) -> int:
    return int(key.partition("-")[0])


def checksum_of(key: str) -> str:
    return key.partition("-")[2]


def checked(key: str, data: bytes | None) -> bytes:
    if data is None:
        raise BlobError(f"Blob {key} is missing from the store.")
    if xxhash.xxh3_128_hexdigest(data) != checksum_of(key):
        raise BlobError(f"Blob {key} is damaged: it does not match its checksum.")
    return data


def encode_record(record: object) -> bytes:
    return msgspec.msgpack.encode(record)


def decode_record(data: bytes, kind: type[T]) -> T:
    try:
        return _decoder(kind).decode(data)
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise MalformedError(f"a stored {kind.__name__} can't be read ({str(error)[:200]})") from None


def encode_column(values: np.ndarray) -> bytes:
    return encode_record(values.tolist()) if values.dtype == object else values.tobytes()


def decode_column(blobs: Iterable[bytes], field: Field, rows: int) -> np.ndarray:
    """One read-only array from a field's blobs in several chunks, which have `rows` rows in all."""
    values = _decode_array(blobs, field.dtype, field.shape)
    if len(values) != rows:
        raise MalformedError(f"chunks of {rows} agents have {len(values)} values of {field.name}")
    return values


def encode_table(table: Table) -> bytes:
    return encode_record(
        {name: (values.dtype.str, values.shape[1:], encode_column(values)) for name, values in table.items()}
    )


def decode_table(blobs: Sequence[bytes]) -> Table:
    """One table of read-only arrays from the blobs of tables that have the same columns."""
    parts = [decode_record(blob, _Columns) for blob in blobs]
    return {
        name: _decode_array((part[name][2] for part in parts), dtype, shape)
        for name, (dtype, shape, _) in (parts[0] if parts else {}).items()
    }


def has_array(table: Table, name: str, kind: str, *shape: int | None) -> bool:
    """`kind` is a dtype or its letter, and None in `shape` is any length."""
    if (values := table.get(name)) is None or values.ndim != len(shape):
        return False
    fits = all(wanted in (None, length) for wanted, length in zip(shape, values.shape, strict=True))
    return fits and kind in (values.dtype.kind, values.dtype.str)


def _decode_array(blobs: Iterable[bytes], dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    if dtype in ("O", "|O"):
        return np.array([label for blob in blobs for label in decode_record(blob, list[str])], dtype=object)
    require(dtype in NUMBER_TYPES, "an array is of an unknown type")
    try:
        values = np.frombuffer(b"".join(blobs), dtype)
        return values.reshape(-1, *shape) if shape else values
    except (ValueError, OverflowError):
        raise MalformedError("an array's bytes don't fit its shape") from None
