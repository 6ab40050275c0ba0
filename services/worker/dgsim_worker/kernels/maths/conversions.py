"""Gives a float that no integer can hold, such as NaN in `astype(int)`, one answer: numpy's on x86.

LLVM leaves it undefined, and processors differ.
"""

import re

_CONVERSION = re.compile(r'%"([^"\n]+)" = fpto(si|ui) (double|float) (\S+) to i(\d+)')


def has_conversions(text: str) -> bool:
    return " = fptosi " in text or " = fptoui " in text


def with_defined_conversions(text: str) -> str:
    """For text that numba wrote, in which every name is quoted."""
    return _CONVERSION.sub(_defined, text)


def _defined(found: re.Match[str]) -> str:
    name, sign, kind, value, width = found.groups()
    through = 64 if int(width) + (sign == "ui") > 32 else 32
    limit, own = 2 ** (through - 1), f'%"{name} '
    lines = [
        f'{own}above" = fcmp ogt {kind} {value}, -{limit}.0',
        f'{own}below" = fcmp olt {kind} {value}, {limit}.0',
        f'{own}fits" = and i1 {own}above", {own}below"',
        f'{own}cut" = fptosi {kind} {value} to i{through}',
        f'{own}signed" = select i1 {own}fits", i{through} {own}cut", i{through} -{limit}',
    ]
    if (sign, width) == ("ui", "64"):
        lines += [
            f'{own}large" = fcmp oge {kind} {value}, {limit}.0',
            f'{own}held" = fcmp olt {kind} {value}, {2 * limit}.0',
            f'{own}cut high" = fptoui {kind} {value} to i64',
            f'{own}high" = select i1 {own}held", i64 {own}cut high", i64 0',
        ]
        last = f'select i1 {own}large", i64 {own}high", i64 {own}signed"'
    else:
        last = f'{"trunc" if int(width) < through else "bitcast"} i{through} {own}signed" to i{width}'
    return "\n".join([*lines, f'%"{name}" = {last}'])
