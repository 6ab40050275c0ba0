"""Snippets of numbers, control flow, helpers, keywords, `try` and `ctx`, and of numbers whose kinds are mixed."""

import math
import random
import re

FIELDS = {"i": "int", "j": "int", "k": "int", "f": "float", "g": "float", "p": "bool", "q": "bool", "v": 2}
FIELDS |= {"n": "int", "out": 6}
PRELUDE = """
class Params(dg.Params):
    count: int = 3
    rate: float = 0.45
    flag: bool = True

class Mood(enum.IntEnum):
    CALM = 0
    WARY = 1
    WILD = 3

BYTES = np.array([3, 200, 0, 255], np.uint8)
SMALL = np.array([-128, 7, 0, 100], np.int8)
HALVES = np.array([-70000, 2, 0, 2000000000], np.int32)
WHOLES = np.array([-5, 2, 0, 9])
HUGE = np.array([5, 2, 0, 1 << 40], np.uint64)
FLAGS = np.array([True, True, False, True])
SINGLES = np.array([0.1, -2.5, 0.0, 1e20], np.float32)
LIMIT, SCALE = 7, 2.5

def either(which, a, b):
    return a if which else b

def ordered(a, b):
    if a < b:
        return a, b
    return b, a

def applied(function, a):
    return function(a)

def halving(a, count):
    for _ in range(count):
        yield a
        a = a / 2

def put(row, place, a):
    row[place] = a
"""
_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -7.5, 0.45, 2.675, 3.0, 1e-320, 710.0, 1e200, math.inf, -math.inf, math.nan]
_MATH = "sqrt exp log log2 log10 log1p expm1 sin cos tan asin acos atan sinh cosh tanh acosh atanh fabs degrees"


def row(rng: random.Random) -> dict:
    def real() -> float:
        return rng.choice(
            [rng.choice(_FLOATS), rng.uniform(-4, 4), rng.random(), round(rng.uniform(0, 30), rng.randint(0, 3))]
        )

    wholes = {"i": rng.randint(-3, 5), "j": rng.choice([rng.randint(-9, 9), rng.randint(-300, 300), 64])}
    others = {"p": rng.random() < 0.5, "q": rng.random() < 0.5, "k": rng.randrange(4), "v": [real(), real()]}
    return {"f": real(), "g": real(), **wholes, **others}


def snippet(rng: random.Random) -> str:
    return _Writer(rng).source()


class _Writer:
    """In a template, W is a whole number, R any number, B a truth value and S a small whole number."""

    def __init__(self, rng: random.Random) -> None:
        self._rng, self._helpers, self._names = rng, list[str](), {"W": [], "R": [], "B": []}
        self._numpy = rng.choice([0, 0, 0.15, 0.4])
        self._count = self._loops = self._outs = 0
        self._calls = list[str]()
        self._is_helper = False

    def source(self) -> str:
        for _ in range(self._rng.choice([0, 0, 1, 2])):
            self._helper()
        self._names, self._is_helper = {"W": [], "R": [], "B": []}, False
        body = self._block(2, self._rng.randint(3, 5))
        body += [
            f"me.out[{5 - place}] += {name}" for place, name in enumerate(self._names["R"][:2] + self._names["W"][:1])
        ]
        return "\n".join([*self._helpers, "def case(me, ctx):", *_indented(body)]) + "\n"

    def _helper(self) -> None:
        name, fill = self._fresh("helper"), self._fill
        self._names, self._is_helper = {"W": ["m"], "R": ["a", "b"], "B": []}, True
        if self._rng.random() < 0.25:
            body = ["if m <= 0:", fill("    return @R"), fill(f"return {name}(me, ctx, @R, m=m - 1) + @R")]
        else:
            body = [*self._block(1, self._rng.randint(0, 2)), fill("return @R")]
        star = self._rng.choice(["", "*, "])
        self._helpers += [f"def {name}(me, ctx, a, b={self._rng.choice(['2', '0.5'])}, {star}m=1):", *_indented(body)]
        ways = ["@R", "@R, @R", "@R, m=@S", "b=@R, a=@R", "@R, m=@S, b=@R"]
        self._calls += [f"{name}(me, ctx, {way})" for way in ways]

    def _fresh(self, stem: str) -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def _fill(self, template: str, depth: int = 2) -> str:
        return re.sub(r"@([WRBS])", lambda found: self._expression(found[1], depth), template)

    def _expression(self, sort: str, depth: int) -> str:
        rng, pick = self._rng, self._rng.choice
        if sort == "S":
            return pick(["me.i", "me.k", "me.k", "2", "me.p", "ctx.params.count", "me.j % 4"])
        if sort != "B" and rng.random() < 0.25:
            return self._expression({"R": "W", "W": "B"}[sort], depth)
        if depth <= 0 or rng.random() < 0.2:
            if self._names[sort] and rng.random() < 0.5:
                return pick(self._names[sort])
            return pick(_NUMPY_LEAVES[sort] if rng.random() < self._numpy else _LEAVES[sort])
        template = (
            pick(self._calls) if sort == "R" and self._calls and rng.random() < 0.25 else pick(pick(_FORMS[sort]))
        )
        return self._fill(template, depth - 1)

    def _block(self, depth: int, length: int = 0) -> list[str]:
        """A variable that it sets is mostly forgotten afterwards, as it may have no value there."""
        before = {sort: list(names) for sort, names in self._names.items()}
        lines = [line for _ in range(length or self._rng.randint(1, 2)) for line in self._statement(depth)]
        if not length and self._rng.random() < 0.93:
            self._names = before
        return lines

    def _statement(self, depth: int) -> list[str]:
        rng = self._rng
        if depth > 0 and rng.random() < 0.45:
            forms = [self._branch, self._loop, self._attempt, self._attempt, self._inner, self._mixture, self._mixture]
            return rng.choice(forms)(depth - 1)
        sort, roll = rng.choice("WRRB"), rng.random()
        if roll < 0.25:
            line = self._fill(f"{(name := self._fresh(sort.lower()))} = @{sort}")
            self._names[sort].append(name)
            return [line]
        if roll < 0.5 and (names := [name for name in self._names[sort] if name != "m" and "turn" not in name]):
            signs = {"W": "= += -= *= //= %= ^= >>=", "R": "= += += -= *= /=", "B": "= &= |="}[sort].split()
            return [self._fill(f"{rng.choice(names)} {rng.choice(signs)} @{sort}", 1)]
        if roll < 0.6:
            leaves = ["break", "continue"] * 2 * bool(self._loops) + ["return @R" if self._is_helper else "return"]
            return [
                self._fill(each, 1) for each in ("if @B:", "    " + rng.choice([*leaves, "raise ValueError('no')"]))
            ]
        if roll < 0.7:
            return [self._fill(rng.choice(_EFFECTS), 1)]
        self._outs += 1
        return [self._fill(f"me.out[{self._outs % 6}] {rng.choice(['=', '+='])} @{sort}", rng.choice([2, 2, 3]))]

    def _clause(self, head: str, depth: int, chance: float = 1.0) -> list[str]:
        return [self._fill(head, 1), *_indented(self._block(depth))] if self._rng.random() < chance else []

    def _branch(self, depth: int) -> list[str]:
        head = self._rng.choice(["if @B:", "if @B:", "if @R:"])
        return self._clause(head, depth) + self._clause("elif @B:", depth, 0.2) + self._clause("else:", depth, 0.5)

    def _loop(self, depth: int) -> list[str]:
        turn = self._fresh("turn")
        heads = ["range(@S)", "range(@S, @S)", "range(@S, -2, -1)", "range(0, 5, @S)", "(me.i, me.j)"]
        lines = [self._fill(f"for {turn} in {self._rng.choice(heads)}:")]
        if self._rng.random() < 0.3:
            lines = [f"{turn} = 0", self._fill(f"while {turn} < 3 and @B:", 1), f"    {turn} += 1"]
        self._names["W"].append(turn)
        self._loops += 1
        lines += _indented(self._block(depth))
        self._loops -= 1
        if self._rng.random() < 0.93:
            self._names["W"].remove(turn)
        return lines + self._clause("else:", depth, 0.25)

    def _attempt(self, depth: int) -> list[str]:
        lines = self._clause("try:", depth)
        if self._rng.random() < 0.15:
            return lines + self._clause("finally:", 0)
        lines += self._clause(self._rng.choice(["except:", "except Exception:"]), depth)
        lines += ["    raise"] * (self._rng.random() < 0.1)
        return lines + self._clause("else:", 0, 0.2) + self._clause("finally:", 0, 0.2)

    def _inner(self, depth: int) -> list[str]:
        """An inner function, a `:=`, a swap or a value that may be None."""
        name, result, pick = self._fresh("inner"), self._fresh("r"), self._rng.choice
        ways = ["@R", "@R, @R", "@R, t=@R", "t=@R, s=@R", "@R, u=@R"]
        lines = pick(
            [
                [f"def {name}(s, t=@R, u=3):", "    return s - t * u + @R", f"{result} = {name}({pick(ways)})"],
                [f"{name} = lambda s, t=2, u=@R: s / t if @B else u", f"{result} = {name}({pick(ways)})"],
                [f"{result} = ({name} := @R) + {name} * @R"],
                [f"{name}, {result} = divmod(@R, @R)", f"{name}, {result} = {result}, {name} + {result}"],
                [f"{name} = @R if @B else None", f"{result} = {pick(_OPTIONALS).replace('#', name)}"],
            ]
        )
        lines = [self._fill(line, 1) for line in lines]
        self._names["R"].append(result)
        return lines

    def _mixture(self, depth: int) -> list[str]:
        """Numbers of several kinds go through something, and one that comes out is put to a test of its kind."""
        name, result, pick = self._fresh("mixed"), self._fresh("r"), self._rng.choice
        self._outs += 1
        text = f"{pick(_MIXTURES)}\nme.out[{self._outs % 6}] = {pick(_TESTS_OF_KIND)}"
        lines = [self._fill(line.replace("$", name).replace("#", result), 1) for line in text.split("\n")]
        self._names["R"].append(result)
        return lines


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


_LEAVES = {
    "W": [
        "me.i",
        "me.i",
        "me.j",
        "me.j",
        "me.k",
        "0",
        "1",
        "2",
        "(-3)",
        "300",
        "LIMIT",
        "ctx.params.count",
        "Mood.WILD",
    ],
    "R": ["me.f", "me.f", "me.f", "me.g", "me.g", "0.0", "0.5", "(-2.0)", "SCALE", "ctx.params.rate"],
    "B": ["me.p", "me.p", "me.q", "me.q", "True", "False", "ctx.params.flag"],
}
_NUMPY_LEAVES = {
    "W": [f"{name}[{at}]" for name in ("BYTES", "SMALL", "HALVES", "WHOLES", "WHOLES") for at in ("me.k", "1")],
    "R": ["me.v[0]", "me.v[1]", "me.v[0]", "SINGLES[me.k]", "HUGE[me.k]", "np.float64(me.f)", "np.float32(me.g)"],
    "B": ["FLAGS[me.k]", "FLAGS[0]", "(me.v[0] > 0)"],
}
_FORMS = {
    "W": [
        [f"(@W {sign} @W)" for sign in ("+", "-", "*", "//", "%")],
        [f"(@W {sign} @W)" for sign in ("+", "-", "&", "|", "^", ">>")] + ["(@W << @S)", "(@W ** me.k)", "(@W ** 2)"],
        ["(-@W)", "(~@W)", "(+@W)", "abs(@W)", "round(@W, @S)", "math.gcd(@W, @W)", "(@B + @B)", "np.int16(@W)"],
        ["int(@R)", "round(@R)", "math.floor(@R)", "math.ceil(@R)", "math.trunc(@R)", "math.frexp(@R)[1]"],
        ["min(@W, @W)", "max(@W, @W, @W)", "(@W if @B else @W)", "(@W or @W)", "(@W and @W)", "Mood(me.k).value"],
        ["sum(@W * e for e in range(@S))", "len(str(@W))", "ctx.rng.integers(high=me.j, low=me.j, endpoint=True)"],
    ],
    "R": [
        [f"(@R {sign} @R)" for sign in ("+", "-", "*", "/")],
        [f"(@R {sign} @R)" for sign in ("+", "*", "/", "//", "%")],
        [
            "(float(@R) ** @R)",
            "(@R ** 2)",
            "(@R ** 3)",
            "(@R ** -1)",
            "(@R ** 0.5)",
            "pow(@R, 1.5)",
            "math.pow(@R, @R)",
        ],
        ["(-@R)", "abs(@R)", "float(@R)", "round(@R, @S)", "round(@R, 1)", "round(@R, 2)", "math.ldexp(@R, me.j)"],
        [f"math.{name}(@R)" for name in _MATH.split()]
        + ["math.atan2(@R, @R)", "math.hypot(@R, @R)", "math.copysign(@R, @R)", "math.log(@R, @R)"] * 2,
        ["min(@R, @R)", "max(@R, @R)", "max(@R, @R, @R)", "(@R if @B else @R)", "(@R or @R)", "(@R and @R)"],
        ["either(@B, @R, @W)", "ordered(@R, @W)[0]", "sum([@R * e for e in range(@S)])", "max((@R, @R)[::-1][0], 0)"],
        ["sum(@R + e for e in range(@S))", "max(@R * e for e in range(@S))", "ctx.rng.normal(scale=0.0, loc=me.k)"],
    ],
    "B": [
        [f"(@R {sign} @R)" for sign in ("<", "<=", "==", "!=", ">")] + ["(@R < @R <= @R)", "(@W == @W != @W)"],
        [f"(@W {sign} @W)" for sign in ("<", ">=", "==")] + ["math.isnan(@R)", "math.isfinite(@R)"],
        [
            "(not @R)",
            "bool(@R)",
            "(@B and @B)",
            "(@B or @B)",
            "(@B & @B)",
            "(@B ^ @B)",
            "any(@W > e for e in range(@S))",
        ],
    ],
}
_MIXTURES = [
    "# = either(@B, @W, @R)",
    "# = either(@B, either(@B, @B, @W), @R)",
    "$, # = ordered(@R, @W)",
    "$ = (@W, @R) if @B else (@R, @B)\n# = $[1]",
    "$ = [@W, @R, @R]\n# = $[me.k - 1]",
    "$ = [0] * 4\n$[me.k] += @R\n# = $[@S]",
    "$ = [0, 0]\n$[me.p + 0] = @R\n$.append(@R)\nfor # in $:\n    ctx.log('a', value=-#)",
    "$ = [0] * 4\n$[me.k] = @R\n# = sum($)",
    "$ = [[me.f, 0.5]]\nput($[0], me.p + 0, @W)\n# = $[0][1]",
    "$ = {0: @W}\n$[me.k] = @R\n# = $.get(me.i, @W)",
    "# = min([@W, @R])",
    "# = max((me.f, me.g), key=lambda e: 1 / e)",
    "# = max(me.v, key=lambda e: 1 / e)",
    "# = min([@R, @R], key=lambda e: round(e, 1))",
    "# = sum(map(lambda e: (e > 0) + (e > 1), [@R, @R]))",
    "# = applied(lambda e: e // 2 - (e > 0), @R)",
    "# = 0\nfor $ in halving(@R, me.k):\n    # += $",
    "# = min(either(e % 2, @W, @R) for e in range(me.k + 1))",
    "# = either(@B, Mood.WARY, either(@B, Mood(me.k), @W)).value",
    "# = (either(@B, Mood.WARY, @S) is either(@B, Mood(me.k), me.i)) + ((@R + 0.25) is (me.g + 0.0))",
    "# = @W\ndef $(e):\n    nonlocal #\n    for n in range(2):\n        # += e / (me.i - n)\n"
    "try:\n    $(@R)\nexcept Exception:\n    me.n += 1",
]
"""$ is a name of its own, and # the number that comes out."""
_TESTS_OF_KIND = ["-#", "# * @W", "# + @W", "# * 0.1", "# % @W", "# / @R", "len(str(#))", "math.atan2(-#, -1)", "#"]
_OPTIONALS = ["# == @R", "# != @R", "# + @R", "@R if # is None else #", "not #", "1 if # else 2", "# is not None"]
_EFFECTS = [
    "ctx.log('a', value=@R)",
    "ctx.log('b', value=@R, to=me)",
    "ctx.log(kind='c' if @B else 'a', value=@W)",
    "me.n = @R if me.k == 0 else @W",
    "me.n += @W",
    "me.f = @R",
    "me.q = @R",
    "assert @B or @B or @B, 'no'",
]
