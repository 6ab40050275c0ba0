"""Python's and numpy's meaning for tuples, lists, dicts, sets and arrays, wherever numba's differs."""
