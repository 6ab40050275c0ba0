"""Powers and roots."""

import math

from dgsim_shared.maths.exponentials import OUT_OF_RANGE, beyond_range, exp_of_sum
from dgsim_shared.maths.floats import NEGLIGIBLE, exact_product, exact_sum, head, root, times, two_to
from dgsim_shared.maths.logarithms import close_log
from dgsim_shared.maths.tables import THIRD

_ALL_EVEN = float(1 << 53)


def pow(x: float, y: float) -> float:
    """Where one operation gives the power it is used, so compiled code that knows the exponent may use it too."""
    if y == 2:
        return x * x
    if 0 < x < math.inf and abs(y) < math.inf:
        return _of_positive(x, y)
    if y == 0 or x == 1:
        return 1.0
    if math.isnan(x) or math.isnan(y):
        return math.nan
    size = abs(x)
    if abs(y) == math.inf:
        return 1.0 if size == 1 else math.inf if (size > 1) == (y > 0) else 0.0
    whole = int(y) if abs(y) < _ALL_EVEN else 0
    if size == 0 or size == math.inf:
        result = math.inf if (size > 1) == (y > 0) else 0.0
    elif whole == y or abs(y) >= _ALL_EVEN:
        result = _of_positive(size, y)
    else:
        return math.nan
    return math.copysign(result, x) if whole == y and whole & 1 else result


def _of_positive(x: float, y: float) -> float:
    if y == 0.5:
        return math.sqrt(x)
    if y == -1:
        return 1 / x
    first, second = close_log(x)
    if not abs(y * first) < OUT_OF_RANGE:
        return beyond_range(y * first)
    y_head, log_head = head(y), head(first)
    return exp_of_sum(y_head * log_head, (y - y_head) * log_head + y * ((first - log_head) + second))


def cbrt(x: float) -> float:
    if not 0 < abs(x) < math.inf:
        return x
    first, second = times(close_log(abs(x)), THIRD)
    return math.copysign(exp_of_sum(first, second), x)


def hypot(x: float, y: float) -> float:
    x, y = abs(x), abs(y)
    if two_to(-400) < x + y < two_to(400):
        return _length(x, y)
    if x == math.inf or y == math.inf:
        return math.inf
    if not (x > y * NEGLIGIBLE and y > x * NEGLIGIBLE):
        return x if x > y else y if y > x else x + y
    power = 700 if x < 1 else -700
    return _length(x * two_to(power), y * two_to(power)) * two_to(-power)


def _length(x: float, y: float) -> float:
    across, up = exact_product(x, x), exact_product(y, y)
    total, lost = exact_sum(across[0], up[0])
    return root((total, lost + (across[1] + up[1])))[0]
