"""Has LLVM optimise a behaviour and make its machine code once, as part of its loop."""

from dgsim_worker.kernels.jit import has_mutual_calls, load_maths
from dgsim_worker.kernels.maths.libraries import BitcodeLibrary, PortableLibrary
from dgsim_worker.rules.compiler.routine_libraries import link_routines


class HelperLibrary(BitcodeLibrary):
    """For a function of the user's. Only those that call each other need machine code of their own."""

    def _optimize_final_module(self) -> None:
        link_routines(self._final_module)
        (PortableLibrary if has_mutual_calls(self) else BitcodeLibrary)._optimize_final_module(self)

    def _finalize_final_module(self) -> None:
        load_maths()  # numba makes machine code of it early if it is passed on, as a key is
        (PortableLibrary if has_mutual_calls(self) else BitcodeLibrary)._finalize_final_module(self)
