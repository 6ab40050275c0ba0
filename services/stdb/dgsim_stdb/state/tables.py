"""Rows of tables, which are arrays by name."""

from collections.abc import Sequence

import numpy as np

from dgsim_stdb.state.blobs import Table


def take(table: Table, rows: np.ndarray | slice) -> Table:
    return {name: values[rows] for name, values in table.items()}


def concatenate(tables: Sequence[Table]) -> Table:
    """One table alone is given back as it is."""
    if len(tables) == 1:
        return tables[0]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
