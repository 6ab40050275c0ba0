"""Makes machine code of our own maths, and leads all compiled code to it. For Python, its functions are here too."""

from dgsim_shared.maths import *  # noqa: F403
