"""Memory for a `together` behaviour's arrays, used again from call to call.

Copying a column, or faulting in fresh pages for it, costs as much as two of the rule's own operations. So a block that
still has a field's values is lent again as it is. No block is lent twice while the rule holds any part of it.
"""

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

_FEWEST_BYTES = 2**18


@dataclass(eq=False)
class _Block:
    memory: np.ndarray
    lent: Callable[[], np.ndarray | None] = lambda: None
    """A weak reference to the array that it was last lent as, which every view of that keeps alive."""
    field: str | None = None
    """The one whose column it equals."""


class SpareMemory:
    def __init__(self) -> None:
        self._blocks: list[_Block] = []
        """The last lent first."""

    def copy_of(self, values: np.ndarray, field: str | None = None) -> np.ndarray:
        """`field` is given if `values` are its whole column."""
        if values.dtype == object or (size := values.nbytes) < _FEWEST_BYTES:
            return np.array(values, order="C")
        if same := next((block for block in self._blocks if field and block.field == field), None):
            return self._lend(same, values)
        free = (block for block in self._blocks if not block.field and block.lent() is None)
        block = next((block for block in free if size <= block.memory.nbytes < 2 * size), None)
        copy = self._lend(block or _Block(np.empty(size + size // 16, np.uint8)), values)
        copy[...] = values
        return copy

    def take_over(self, values: np.ndarray) -> np.ndarray:
        """A contiguous array that nobody else holds. It takes the place of a free block."""
        if values.nbytes < _FEWEST_BYTES:
            return values
        if free := next((block for block in self._blocks if not block.field and block.lent() is None), None):
            self._blocks.remove(free)
        return self._lend(_Block(values), values)

    def end_call(self, columns: Mapping[str, np.ndarray], most: int) -> None:
        """`columns` are arrays that it has lent, and that are to be these fields' whole columns. `most` blocks stay."""
        del self._blocks[most:]
        fields = {array.ctypes.data: name for name, array in columns.items()}
        for block in self._blocks:
            block.field = fields.get(block.memory.ctypes.data)

    def forget(self, is_current: Callable[[str], bool] = lambda _: True) -> None:
        """The values of fields that have changed, and of blocks that the rule has kept and so may change."""
        for block in self._blocks:
            if block.field and not (block.lent() is None and is_current(block.field)):
                block.field = None

    def _lend(self, block: _Block, like: np.ndarray) -> np.ndarray:
        flat = np.frombuffer(block.memory.data, like.dtype, like.size)
        block.lent, block.field = weakref.ref(flat), None
        self._blocks = [block, *(other for other in self._blocks if other is not block)]
        return flat.reshape(like.shape)
