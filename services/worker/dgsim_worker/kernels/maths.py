"""Our own maths, as machine code that any kernel or behaviour can call. In Python the same functions are here by name."""

from dgsim_shared.maths import *  # noqa: F403
