"""Fills a frame for one behaviour over one span, and keeps alive the arrays whose addresses it holds."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np

from dgsim_stdb.state.blobs import Table
from dgsim_worker.frozen_state import ADDRESS, POINTS
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.spaces import shape_of
from dgsim_worker.rules import frame_layout as words
from dgsim_worker.rules.frame_layout import Block, Layout
from dgsim_worker.search.found import Found


class Frame:
    def __init__(
        self,
        layout: Layout,
        frozen: Table,
        rows: np.ndarray,
        stream: int,
        values: Mapping[str, Any],
        callers: Table | None = None,
    ) -> None:
        """`rows` are those of `frozen` that are called. What the calls assign goes to `callers`, by default copies."""
        self.layout, self.words = layout, np.zeros(layout.words, np.int64)
        self.address = _address(self.words)
        self.callers = callers or frozen | {name: frozen[name].copy() for name in layout.writable}
        by_group = {layout.group_of(name): np.zeros(len(frozen["id"]), bool) for name in layout.writable}
        self.flags = {name: by_group[layout.group_of(name)] for name in layout.writable}
        self.texts = {text: place for place, text in enumerate(layout.texts)}
        self.found: list[Found] = []
        self._pointed: dict[int, Table] = {}
        self._frozen, self._rows, self._values = frozen, rows, values
        self._records = np.empty((0, frames.RECORD_WORDS), np.int64)
        self.words[frames.STREAM : frames.IDS + 1] = stream, _address(rows), _address(frozen["id"])
        floats = self.words.view(np.float64)
        floats[frames.WIDTH : frames.NOW + 1] = *shape_of(layout.space), values["time"]
        self._point_at(layout.me, self.callers)
        for name, flags in self.flags.items():
            self.words[layout.me.word + layout.me.flags(name)] = _address(flags)
        for path, placed in layout.used:
            if isinstance(value := values[path], np.ndarray):
                self.words[placed.word : placed.word + 1 + value.ndim] = _address(value), *value.shape
            else:
                (floats if placed.kind is float else self.words)[placed.word] = value

    @property
    def records(self) -> np.ndarray:
        return self._records[: self.words[frames.USED]]

    def see(self, found: list[Found]) -> None:
        self.found = found
        for block, batch in zip(self.layout.seen, found, strict=True):
            self._point_at(block, batch.table)
            self.words[block.word + words.ENDS] = _address(batch.ends) - 8 * batch.first
            self.words[block.word + words.FOUND] = _address(batch.rows)

    def make_room(self, more: int) -> None:
        """For at least `more` records."""
        used = int(self.words[frames.USED])
        if used + more > len(self._records):
            larger = np.empty((max(2 * (used + more), 4 * len(self._rows)), frames.RECORD_WORDS), np.int64)
            larger[:used] = self.records
            self._records = larger
            self.words[frames.RECORDS], self.words[frames.CAPACITY] = _address(larger), len(larger)

    def undo_call(self) -> int:
        """Take back all that the latest call did, leave room for it, and give its place among the calls."""
        row, wanted = self.words[frames.ROW], int(self.words[frames.USED])
        for name, flags in self.flags.items():
            self.callers[name][row], flags[row] = self._frozen[name][row], False
        self.words[frames.USED] = np.searchsorted(self.records[:, frames.R_ROW], row)
        self.make_room(wanted - int(self.words[frames.USED]))
        return int(self.words[frames.CALL])

    def _point_at(self, block: Block, table: Table) -> None:
        if self._pointed.get(block.word) is table:
            return
        self._pointed[block.word] = table
        if self.layout.aims:
            self.words[block.word + words.ADDRESSES] = _address(table[ADDRESS])
        for name, word in block.words:
            self.words[word] = _address(table[name])
        for word, name in enumerate(POINTS if block.has_points else (), block.word + words.POINT_A):
            self.words[word] = _address(table[name])


def _address(array: np.ndarray) -> int:
    """`array.ctypes.data`, in a fifth of the time. numpy's C interface fixes it as the word after the header."""
    assert array.flags.c_contiguous
    return ctypes.c_ssize_t.from_address(id(array) + object.__basicsize__).value
