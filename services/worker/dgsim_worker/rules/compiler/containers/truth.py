"""`if found:`, of a container or a string that may be None. numba raises at the None."""

import operator
from typing import Any

from numba.core import types

from dgsim_worker.rules.compiler.containers.meanings import CONTAINERS, chosen, compiled, meaning
from dgsim_worker.rules.compiler.containers.widening import cast


@meaning(bool, operator.not_)
def _of_optional(test: Any, value: Any = None) -> Any:
    if not (isinstance(value, types.Optional) and isinstance(kind := value.type, (*CONTAINERS, types.UnicodeType))):
        return None
    is_true, wanted = compiled(chosen(bool, (kind,), {}) or (lambda there: bool(there))), test is bool
    return lambda value: (value is not None and is_true(cast(value, kind))) == wanted
