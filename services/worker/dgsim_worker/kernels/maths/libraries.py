"""numba's libraries for our kernels and the user's functions: all that is linked into one calls our maths.

numba shares the helpers that it compiles, such as the loop of `np.sin`, with the whole process. They stay as they are,
and we link a twin, made from the text that the helper had before LLVM could fold or rewrite its maths.
"""

import re
import weakref
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba.core import cgutils, codegen, compiler

from dgsim_worker.kernels.maths import conversions, redirection

_MARK = "dgsim.depends_on_platform"
_OF_THE_ENGINE = re.compile(r'^define [^@]*@"_ZN12dgsim_(?!worker5rules)', re.MULTILINE)

_twins: "weakref.WeakKeyDictionary[Any, _Twin | None]" = weakref.WeakKeyDictionary()


class KernelPipeline(compiler.Compiler):
    def __init__(self, load_maths: Callable[[], object], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._load_maths = load_maths

    def compile_extra(self, function: Any) -> Any:
        """numba holds its compiler's lock, so no other thread meets the swapped class."""
        generator = self.state.targetctx.codegen()
        self.state.library = _KernelLibrary(generator, function.__qualname__, self._load_maths)
        theirs, generator._library_class = generator._library_class, _RememberingLibrary
        try:
            return super().compile_extra(function)
        finally:
            generator._library_class = theirs


class BitcodePipeline(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = BitcodeLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def depends_on_platform(library: Any) -> bool:
    """Whether a kernel's results may still differ between machines: it calls LAPACK, say."""
    return any(each.name == _MARK for each in library._get_module_for_linking().global_variables)


def outside_functions(module: Any) -> list[str]:
    return [function.name for function in module.functions if function.is_declaration]


class _RememberingLibrary(codegen.JITCodeLibrary):
    """numba's own in all that it does."""

    texts: tuple[str, ...] = ()
    needs_twin = False

    def add_ir_module(self, module: Any) -> None:
        text = _text_of(module)
        self.texts += (text,)
        self.needs_twin |= _calls_maths(module.globals) or redirection.has_fastmath(text) or _may_convert_badly(text)
        self.add_llvm_module(_parsed(text, module.name))


class PortableLibrary(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        text = _strict(_text_of(module))
        text = redirection.redirected(text) if _calls_maths(module.globals) else text
        self.add_llvm_module(_parsed(text, module.name))

    def add_linking_library(self, library: Any) -> None:
        super().add_linking_library(_twin_of(library) or library)

    def _optimize_final_module(self) -> None:
        self._hide_twins()
        super()._optimize_final_module()

    def _hide_twins(self) -> None:
        """The linker would join a twin's functions with the originals, which have the same names."""
        names = {name for each in self._linking_libraries if isinstance(each, _Twin) for name in each.defined}
        for function in self._final_module.functions if names else ():
            if function.name in names and not function.is_declaration:
                function.linkage = binding.Linkage.internal


class _KernelLibrary(PortableLibrary):
    def __init__(self, generator: Any, name: str, load_maths: Callable[[], object]) -> None:
        super().__init__(generator, name)
        self._load_maths = load_maths
        self.enable_object_caching()

    def _finalize_final_module(self) -> None:
        """The last check. A mark keeps its answer for those who load the code from a cache."""
        module, outside = self._final_module, outside_functions(self._final_module)
        if any(name.startswith(redirection.PREFIX) for name in outside):
            self._load_maths()
        if redirection.depends_on_platform(str(module), outside):
            module.link_in(_parsed(f'{self.create_ir_module(_MARK)}\n@"{_MARK}" = weak constant i8 1', _MARK))
        super()._finalize_final_module()


class BitcodeLibrary(PortableLibrary):
    """For a function that only compiled code calls. It stays bitcode, for its callers to link in and optimise.

    numba would optimise it and make its machine code, and then do both again in each caller, however far up.
    """

    def _optimize_functions(self, module: Any) -> None:
        """As numba does, but for declarations, each of which would cost a pass manager."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        self._hide_twins()

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        # numba next stores the function's environment, which `print` needs, in a variable that must exist by then.
        names = [each.name for each in self._final_module.global_variables if each.name.startswith("_ZN08NumbaEnv")]
        if new := [name for name in names if not self._codegen._engine.is_symbol_defined(name)]:
            variables = "".join(f'@"{name}" = common global ptr null\n' for name in new)
            self._codegen._add_module(binding.parse_assembly(f"{self.create_ir_module(self.name)}\n{variables}"))
        self._finalized = True


class _Twin(BitcodeLibrary):
    def __init__(self, original: Any, texts: list[str], links: list[Any]) -> None:
        super().__init__(original.codegen, original.name)
        self._reload_init, self.defined = set(original._reload_init), set[str]()
        for text in texts:
            module = _parsed(redirection.redirected(text, _is_cube_root(original)), original.name)
            self.defined.update(each.name for each in module.functions if not each.is_declaration)
            self.add_llvm_module(module)
        for library in links:
            self.add_linking_library(library)
        self.finalize()


def _twin_of(library: Any) -> _Twin | None:
    """None if the library will do as it is."""
    if isinstance(library, PortableLibrary):
        return None
    if library not in _twins:
        library._ensure_finalized()
        _twins[library] = _new_twin(library)
    return _twins[library]


def _new_twin(library: Any) -> _Twin | None:
    if texts := getattr(library, "texts", None):
        if not (library.needs_twin or any(map(_twin_of, library._linking_libraries))):
            return None
        return _Twin(library, list(map(_strict, texts)), library._linking_libraries)
    # It came from a cache, or other code in this process had it compiled, so only its optimised form is left.
    if not _calls_maths(outside_functions(module := library._get_module_for_linking())):
        return None
    text = str(module).replace("define linkonce_odr ", "define weak_odr ")
    return _Twin(library, [redirection.without_fastmath(text) if _is_cube_root(library) else text], [])


def _strict(text: str) -> str:
    """With nothing left to LLVM's choice."""
    text = redirection.without_fastmath(text) if redirection.has_fastmath(text) else text
    return conversions.with_defined_conversions(text) if _may_convert_badly(text) else text


def _may_convert_badly(text: str) -> bool:
    """The engine checks its own numbers first."""
    return conversions.has_conversions(text) and not _OF_THE_ENGINE.search(text)


def _is_cube_root(library: Any) -> bool:
    """numba's `np.cbrt` is a power of a third with fastmath, in the hope that LLVM will turn that into `cbrt`."""
    return library.name in ("np_real_cbrt_impl.<locals>.cbrt", "_cbrt")


def _calls_maths(names: Any) -> bool:
    return any(map(redirection.PLATFORM_MATHS.fullmatch, names))


def _text_of(module: Any) -> str:
    return cgutils.normalize_ir_text(str(module))


def _parsed(text: str, name: str) -> Any:
    module = binding.parse_assembly(text)
    module.name = name
    module.verify()
    return module
