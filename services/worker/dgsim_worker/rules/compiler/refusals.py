"""Turns numba's report of a failure into a sentence, the user's line and a way out."""

import re
from types import FunctionType

from dgsim_shared.modeling.bytecode_references import reached
from dgsim_shared.modeling.error_lines import Place, is_library, place_of
from dgsim_worker.rules.compiler.handles import MARK, NOTHING_TYPE
from dgsim_worker.rules.compiler.spans import ONLY_A_DELAY
from dgsim_worker.rules.vocabulary import BY_DOT, NO_SLICES, RESULT_USED

_WAY_OUT = "Rewrite it with numbers, tuples, math and small numpy arrays, or pass compiled=False to the behaviour."


def reason(error: Exception, function: FunctionType) -> str:
    """The one useful sentence of numba's report, and the innermost line of the user's that it mentions."""
    report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    notes = "\n".join(getattr(error, "__notes__", ()))
    files = {called.__code__.co_filename for called in reached(function) if not is_library(called.__globals__)}
    places = (Place(file, int(line)) for file, line in _mentioned(report + notes, files))
    place = next(places, place_of(function))
    for pattern, advice in (_MISUSES | _LIMITS).items():
        if found := re.search(pattern, re.sub(_TAG, "", report)):
            return f"{found.expand(advice)}\n{place}"
    if MARK in report:
        return f"{re.sub(_TAG, '', report.split(MARK)[1])}\n{place}"
    if NOTHING_TYPE.name in report:
        return f"{RESULT_USED}\n{place}"
    lines = [line.strip() for line in report.splitlines() if line.strip() and not line.startswith("Failed in ")]
    sentence = " ".join(lines[:2] if lines[:1] and lines[0].endswith(":") else lines[:1]) or type(error).__name__
    return f"{_plain(sentence)}\n{place}\n{_WAY_OUT}"


def _mentioned(report: str, files: set[str]) -> list[tuple[str, str]]:
    """numba shortens a path to one relative to the working folder."""
    quoted = re.findall(r'File "([^"]+)", line (\d+)|Raised from (\S+):(\d+)| at (\S+) \((\d+)\)', report)
    found = [tuple(filter(None, match)) for match in quoted]
    return [(file, line) for named, line in found for file in files if file.endswith(named.lstrip("./\\"))]


_TAG = r"#[0-9a-f]{12}"
_MISUSES = {
    r"number, not slice<": NO_SLICES,
    r">>> (?:static_)?getitem\((?:Params|ctx[\w.]*),": BY_DOT,
    r"Invalid use of class\((\w+)\)": r"Make an agent with ctx.spawn(\1).",
}
"""The interpreter would refuse these, too."""
_LIMITS = {
    r"(?s)Undecided type.*\.setdefault\(|setitem\(DictType\[undefined.{,99}?, (?:list|set)\([^\n]*\)\n|"
    r"(?:list|set)\([^\n]* as value is forbidden":
        "A dict can't hold lists or sets in compiled code. Write a list of (key, item) pairs, or pass compiled=False.",
    r">>> \w+\((?:[^\n]*, )?timedelta[,)]|of type timedelta\s|number, not timedelta\.": ONLY_A_DELAY,
}  # fmt: skip
_PHRASES = {
    r"Untyped global name '(\w+)': Cannot determine Numba type of <class '([\w.]+)'>":
        r"`\1` is a \2, which compiled code can't use.",
    r"NameError: name '(\w+)' is not defined":
        r"`\1` is not defined.",
    r"No implementation of function Function\(<(?:built-in function|function|class|ufunc) '?([\w.]+)[^)]*\) "
    r"found for signature: >>> \w*(\(.*\))":
        r"Compiled code has no `\1` for \2.",
    r"Compiled code has no `setitem` for \(readonly array.*":
        "This array is read-only. A behaviour can change the vectors of `me`, and others' through ctx.set or ctx.add.",
    r"Compiled code has no `getitem` for \(Tuple\((.+)\), int64\).*":
        r"A tuple that is indexed by a variable holds one type, and this one has \1. Write 1.0 for 1 among floats.",
    r"Invalid use of getiter with parameters \((?:Tuple\(.*|a constant list.*)":
        "A loop over a tuple or a constant list needs items of one type. Write 1.0 for 1 among floats.",
    r"\*args in function call should be a tuple, got Optional.*":
        "Compiled code can't put * before a tuple that may be None. Unpack it first: `x, y = place`.",
    r"Compiled code has no `getitem` for \(a constant list, int64\).*":
        "A constant list that is indexed by a variable holds one type. Write 1.0 for 1 among floats.",
    r"Compiled code has no `(min|max)` for \(list\(.*default=.*":
        r"In compiled code `\1` takes default= only with a generator expression and no key. Drop the [brackets], "
        "or test for an empty list first.",
    r"Compiled code has no `(\w+)` for \(list\(.*":
        r"Compiled code has no `\1` for a list. Wrap the list in np.array(...).",
    r"Unknown attribute '(\w+)' of type class\((\w+)\)":
        r"Compiled code can't read \2.\1. Read a field from an agent, and keep a constant at the top of the file.",
    r"Type of variable '(\w+)[.\d]*' cannot be determined, operation: unknown.*":
        r"`\1` is used where it never has a value.",
    r"Use of unsupported opcode \(STORE_GLOBAL\).*":
        "It changes a global, which other workers would never see. Keep state in a field.",
    r"The use of yield in a closure is unsupported.*":
        "A generator expression compiles only straight inside sum, min, max, any or all, with no key. "
        "Write a loop, or a list in [brackets].",
    r"Cannot capture the non-constant value associated with variable '(\w+)'.*":
        r"A function that is passed on, such as a key, can't use the variable `\1` in compiled code. Write a loop.",
    r"Cannot unify (.*) and (.*) for '(\w+).*": r"`\3` holds both \1 and \2, and a compiled variable keeps one type.",
    r"Cannot unify (.*) and (.*) for '\$.*": r"This is either \1 or \2, and a compiled expression has one type.",
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'.*": r"Compiled code can't use \2.\1.",
    _TAG: "",
    r"Literal\[\w+\]\(([^)]*)\)": r"\1",
    r"unicode_type": "str",
}  # fmt: skip


def _plain(sentence: str) -> str:
    for pattern, replacement in _PHRASES.items():
        sentence = re.sub(pattern, replacement, sentence)
    return sentence[:300]
