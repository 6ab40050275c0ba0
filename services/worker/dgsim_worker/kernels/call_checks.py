"""Checks made while a behaviour runs, so that a failure has the user's line."""

import math

from dgsim_worker.kernels.jit import tight


@tight
def whole(value: float) -> int:
    if not abs(value) < 2.0**63 or value != math.floor(value):
        raise ValueError("This needs a whole number. Use int() or round(), or declare the field a float.")
    return int(value)


@tight
def coordinate(value: float, most: float) -> float:
    if not abs(value) < math.inf:
        raise ValueError("A position must be finite, and this one is not.")
    if abs(value) > most:
        raise ValueError("A latitude lies between -90 and 90.")
    return value


@tight
def index(place: int, count: int) -> int:
    if not -count <= place < count:
        raise IndexError("The query found fewer agents than this index needs. Check `len(...)` first.")
    return place + count if place < 0 else place


@tight
def layer_index(place: int, count: int) -> int:
    if place < 0:
        raise IndexError("A layer has no row or edge below 0. -1 means that none was found: test for it first.")
    if place >= count:
        raise IndexError("This index is beyond the end of the layer's column.")
    return place


@tight
def same_length(given: int, length: int) -> None:
    if given != length:
        raise ValueError("A vector keeps the length that it was declared with.")


@tight
def claim(priority: float, slots: int) -> None:
    if priority != priority or slots < 0:
        raise ValueError("A claim's priority can't be NaN, nor its slots negative.")


@tight
def cancelled(handler: int, handlers: int) -> int:
    if not 0 <= handler < handlers:
        raise ValueError("ctx.cancel takes a function that is decorated with @model.event.")
    return handler
