"""Where Python put the items of a constant set, such as `{5, 300, 8}`."""

import ctypes
from typing import Any


def slots_of(constant: frozenset[Any]) -> list[Any] | None:
    """The table of a set of numbers that Python made from a literal, with None in the free slots.

    It depends on how the code was loaded, so it is read. Other items have other hashes in each process.
    """
    if not all(map(_is_numeric, constant)):
        return None
    words = (ctypes.c_size_t * 4).from_address(id(constant) + object.__basicsize__)  # fill, used, mask, table
    entries, items = (ctypes.c_size_t * (2 * words[2] + 2)).from_address(words[3]), iter(constant)
    return [next(items) if address else None for address in entries[::2]]


def _is_numeric(item: Any) -> bool:
    return all(map(_is_numeric, item)) if isinstance(item, tuple) else isinstance(item, int | float | complex)
