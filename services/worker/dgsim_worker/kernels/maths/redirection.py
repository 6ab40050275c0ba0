"""Rewrites LLVM's text so that it calls our maths, and tells whether finished code still depends on its platform."""

import re

from dgsim_shared import maths

PREFIX = "dgsim."
"""Of the symbols that we define."""

_NAMES = "|".join([*maths.__all__, "tgamma", "exp10"])
PLATFORM_MATHS = re.compile(rf"(?:llvm\.|numba_|_)?({_NAMES})(?:f|\.(?:v\d+)?f\d\d)?")
"""The symbols of one function in the C library, in LLVM and in numba, for floats of either width."""

_DECLARATION = re.compile(r'^declare[^@\n]*? (double|float|<\d+ x \w+>) (@"?([\w.]+)"?)\(.*$', re.MULTILINE)
_OPERATION = r"\b(fadd|fsub|fmul|fdiv|frem|fneg|fcmp|call|select|phi|fpext|fptrunc)"
_REORDERING = " fast ", " reassoc ", " contract ", " arcp ", " afn "
_FLAGS = *_REORDERING, " nnan ", " ninf ", " nsz "
_FASTMATH = re.compile(rf"{_OPERATION}(?:{'|'.join(flag.rstrip() for flag in _FLAGS)})+ ")
_CALL_BY_ADDRESS = re.compile(r"call[\w ]* (?:double|float) %")
"""Of a function that gives a float, as through ctypes."""
_REPEATABLE = re.compile(
    rf"""{re.escape(PREFIX)}.* | (NRT|nrt)_.* | _?Py.* | _ZN.* | mem\w+ | bcmp | (str|wcs)len | (f|sn)?printf | f?puts
    | putchar | abort | madvise | multi3
    | (numba_(fixed_)?)?(sqrt|floor|ceil|trunc|rint|round|fabs|fmod|copysign|frexp|ldexp|nextafter|fptoui)f?
    | numba_( (dict|list|set|gil|extract|create|adapt|get_PyUnicode)_.* | [su](div|rem) | do_raise | fatal_error
        | unpickle | runtime_build_excinfo_struct | attempt_nocopy_reshape | gettyperecord | py_type | ndarray_new
        | (get|set|reset)_pyobject_private_data | recreate_record | complex_adaptor | (get|release)_buffer
        | unpack_slice | make_generator )
    | llvm\.(?!({_NAMES}|sincos|sincospi|powi|fmuladd)\b).*""",
    re.VERBOSE,
)
"""The outside functions whose results are defined to the bit."""

_KNOWN_POWERS = {2.0: "fmul double %x, %x", 1.0: "fmul double %x, 1.0", -1.0: "fdiv double 1.0, %x"}
_ATTRIBUTES = "nounwind willreturn speculatable memory(none)"


def redirected(text: str, is_cube_root: bool = False) -> str:
    """LLVM can't know what our functions compute, so it neither folds them with its own maths nor swaps them."""
    additions: dict[str, str] = {}
    for declaration, kind, symbol, name in [found.group(0, 1, 2, 3) for found in _DECLARATION.finditer(text)]:
        if found := PLATFORM_MATHS.fullmatch(name):
            function = "third_power" if found[1] == "pow" and is_cube_root else found[1]
            text = text.replace(declaration, "").replace(f"{symbol}(", f"{_stand_in(function, kind, additions)}(")
    present = {found[3] for found in _DECLARATION.finditer(text)} if additions else set()
    return "\n".join([text, *(added for name, added in additions.items() if name not in present)])


def has_fastmath(text: str) -> bool:
    return any(flag in text for flag in _FLAGS)


def without_fastmath(text: str) -> str:
    return _FASTMATH.sub(r"\1 ", text)


def depends_on_platform(text: str, outside_functions: list[str]) -> bool:
    if not all(map(_REPEATABLE.fullmatch, outside_functions)) or _CALL_BY_ADDRESS.search(text):
        return True
    return has_fastmath(text) and any(flag in found[0] for found in _FASTMATH.finditer(text) for flag in _REORDERING)


def _stand_in(function: str, kind: str, additions: dict[str, str]) -> str:
    """The symbol of the function for this kind of float or vector. Whatever that needs goes into `additions`."""
    names = ["x", "y"] if function in ("pow", "third_power", "atan2", "hypot") else ["x"]
    if kind.startswith("<"):
        lanes, scalar = kind.strip("<>").split(" x ")
        each, body = _stand_in(function, scalar, additions), [f"%v0 = freeze {kind} poison"]
        for lane in range(int(lanes)):
            body += [f"%{name}{lane} = extractelement {kind} %{name}, i32 {lane}" for name in names]
            body += [f"%r{lane} = call {scalar} {each}({', '.join(f'{scalar} %{name}{lane}' for name in names)})"]
            body += [f"%v{lane + 1} = insertelement {kind} %v{lane}, {scalar} %r{lane}, i32 {lane}"]
        body += [f"ret {kind} %v{lanes}"]
    elif kind == "float":
        wide = ", ".join(f"double %wide_{name}" for name in names)
        body = [f"%wide_{name} = fpext float %{name} to double" for name in names]
        body += [f"%wide = call double {_stand_in(function, 'double', additions)}({wide})"]
        body += ["%r = fptrunc double %wide to float", "ret float %r"]
    elif function == "pow":
        body = _power(_ours("pow", 2, additions), _declared("llvm.sqrt.f64", 1, "", additions))
    elif function == "exp10":
        body = [f"%r = call double {_ours('pow', 2, additions)}(double 10.0, double %x)", "ret double %r"]
    elif function == "third_power":
        body = [f"%r = call double {_ours('cbrt', 1, additions)}(double %x)", "ret double %r"]
    else:
        return _ours("gamma" if function == "tgamma" else function, len(names), additions)
    symbol, takes = f'@"{PREFIX}{function} of {kind}"', ", ".join(f"{kind} %{name}" for name in names)
    additions[symbol] = "\n".join([f"define internal {kind} {symbol}({takes}) alwaysinline {{", *body, "}"])
    return symbol


def _power(general: str, root: str) -> list[str]:
    """Shortcuts that give what `pow` gives. Of a constant exponent, LLVM keeps only the one that applies."""
    body = []
    for place, (exponent, operation) in enumerate([*_KNOWN_POWERS.items(), (0.5, f"call double {root}(double %x)")]):
        base = "ogt double %x, 0.0" if exponent == 0.5 else "true double %x, %x"
        body += [f"%y{place} = fcmp oeq double %y, {exponent}", f"%x{place} = fcmp {base}"]
        body += [f"%is{place} = and i1 %y{place}, %x{place}", f"br i1 %is{place}, label %yes{place}, label %no{place}"]
        body += [f"yes{place}:", f"%r{place} = {operation}", f"ret double %r{place}", f"no{place}:"]
    return [*body, f"%r = call double {general}(double %x, double %y)", "ret double %r"]


def _ours(name: str, count: int, additions: dict[str, str]) -> str:
    return _declared(PREFIX + name, count, _ATTRIBUTES, additions)


def _declared(name: str, count: int, attributes: str, additions: dict[str, str]) -> str:
    additions[name] = f"declare double @{name}({', '.join(['double'] * count)}) {attributes}"
    return f"@{name}"
