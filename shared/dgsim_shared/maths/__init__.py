"""The functions of `math`, within one unit in the last place, and with the same bits on any processor.

They use only what IEEE 754 defines to the bit: the four operations and the square root. Each is plain Python that numba
can compile, so there is one source for both. None raises: special values give what C99 says.
"""

from dgsim_shared.maths.arcs import acos, asin, atan, atan2
from dgsim_shared.maths.error_function import erf, erfc
from dgsim_shared.maths.exponentials import exp, exp2, expm1
from dgsim_shared.maths.gamma_function import gamma, lgamma
from dgsim_shared.maths.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from dgsim_shared.maths.logarithms import log, log1p, log2, log10
from dgsim_shared.maths.powers import cbrt, hypot, pow
from dgsim_shared.maths.sines import cos, sin, tan

__all__ = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp", "exp2",
    "expm1", "gamma", "hypot", "lgamma", "log", "log1p", "log2", "log10", "pow", "sin", "sinh", "tan", "tanh",
]  # fmt: skip
