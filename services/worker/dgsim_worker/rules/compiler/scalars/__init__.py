"""Gives single numbers the meaning that they have in Python, where numba gives several kinds of them one type."""
