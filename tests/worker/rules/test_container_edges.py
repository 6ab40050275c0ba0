"""Identity, NaN, loops, views and masks: each snippet agrees with CPython, or stops with a way out."""

import math
import random
import re

import pytest

from worker.rules.fuzzing import container_grammar, harness

AGREEING = {
    "a view is another object": """
a = me.v; b = a[:]; c = a if me.i > 0 else b
show(a is b); show(c is a); show(c is not b); show(a[:] is a[:]); show(np.asarray(b) is b)
t = TABLE if me.j > 0 else TABLE.T; show(t is TABLE); best = None
for r in TABLE:
    best = r if r[0] > me.f else best
    show(best is r); show(r is TABLE[0])""",
    "a collection that may be None": """
a = [me.i]; b = a if me.j > 0 else None; d = {1: 2}; e = d if me.k else {1: 2}
show(a is b); show(d is e); word = "a"; show(word is (word if me.k else "b"))""",
    "a tuple that may be None": """
p = (max(0, me.f), me.i) if me.j > 0 else None
if p is not None:
    show(-p[0]); show(p[-1]); show(p[:1][0])
try:
    show(p[1])
except Exception:
    show(7)""",
    "the truth of what may be None": """
p = (me.i, 1) if me.j > 0 else None; a = [1] * me.k if me.i > 0 else None; word = "a" * me.k if me.i else None
v = me.v[:1] if me.k else None; d = {1: 2} if me.k else None
show(1 if p else 2); show(not p); show(bool(a)); show(not a); show(1 if word else 2); show(bool(v)); show(bool(d))
show((p or (5, 6))[0])""",
    "a new dict that counts": """
d = {}; totals = {}
for q in range(me.j):
    d[q % 2] = d.get(q % 2, 0) + 1; totals[q % 3] = totals.get(q % 3, 0) + me.f
each(d.values()); each(totals.values()); show(totals.get(2, 7))""",
    "a NaN that can't decide": """
a = [math.nan * me.f, me.g]; show(a == a); show(a <= a); show((a[0], me.i) == (a[0], me.i + 1))""",
    "a list of sets": """
rows = [{me.i, 1}, {me.j}, {1}, {me.k, 1, 2}, set(*([me.i, me.j, 1, 2],))]
show({1, 2} in rows); show(rows.index({1})); each(max(rows)); each([len(q) for q in sorted(rows)])""",
    "a dict or set that changes size": """
d = {0: 1.0, 1: 2.0}; s = {1, 2, 3}
try:
    for n, k in enumerate(d):
        d[k + (n == me.i) * 5] = 3.0
    for a, b in zip(s, range(9)):
        s.add(a + 9 * (b == me.j))
except Exception:
    show(len(d) + 10 * len(s))""",
    "a write through a view": """
np.diff(me.v, me.k)[0] = 7; me.w.reshape(20, 1).T.ravel()[3] = 9; me.w.reshape(4, 5).T.ravel()[4] = 9
show(me.w.reshape(20, 1).T.reshape(4, 5)[1, 2]); each(TABLE.T.reshape(-1)); me.w[::2].reshape((2, 5))[1, 1] = 6""",
    "a mask of two dimensions": """
m = me.w.reshape(4, 5); each(m[m > me.f]); m[m > me.g] = me.i; m[m < -1] += 1""",
    "whole numbers that wrap": """
k = np.array([2**62 - 1 + 2**62 - me.k, 2**62, me.i]); each(k + 1 > k); each(k * k >= 0); show((k * k).sum() >= 0)""",
    "an empty list whose type does not show": """
a = np.array([q for q in range(3) if q < me.i]); show(a.sum()); each(a * 0.5); each(a + 1); show(len(a))
each(np.array([q * me.f for q in range(30 * me.k)])); each(me.w[np.array([q for q in range(me.i)], np.int64)])""",
    "integers held as floats, where that does not show": """
a = [0] * 3; a[me.i] += 0.5 if me.k else 2; b = np.array(a); b[0] = 4; me.v = 2 * b + 1; each(b / 3); show(b.sum())
c = np.array([float(me.i), 0]); c[1] = 0.5; each(c)""",
    "products and exponents, where no zero's sign shows": """
a = np.array([max(0, q - me.f) for q in range(3)]); show(np.exp(-a).sum() > 2); show(np.exp(-a / 3).min() > 0.5)
n = np.array([q for q in range(3) if q < me.i]); total = n.sum()
if me.j:
    show(a.max() * me.k * me.k); show(total * me.k)""",
    "the sum of an empty list's array, negated and stored": """
a = np.array([q for q in range(3) if q < me.i]); me.k = -a.sum(); me.f = -a.sum(); show(a.sum() * (me.j - 2) * 2)
less = -a.prod() * me.j; me.v[1] = less; me.u[me.j % 3] = -less; me.g = less * -a.sum()""",
    "the least, greatest and sum of integers and floats": """
show(-min([max(0, x) for x in me.v]) * me.j); show(-max([min(0, q * me.f) for q in range(me.k, 3)]))
a = [max(0, 70 - q + me.f) for q in range(90)]; show(-min(a)); show(-sum([max(0, -q - me.g) for q in range(90)]))
b = [0.0 if q == me.k else 0 for q in range(3)]; show(-max(b))
c = [0] * 70; c[66] = -0.0 * me.k; show(-c[66])""",
    "numpy's functions of a number that is narrow in some cases": """
h = BYTES[me.k] if me.i > 0 else 0; show(np.abs(h) + 100); show(np.square(h)); show(np.negative(h))
show(np.clip(h, 5, 150) * 2); show(np.mod(h, 7)); show(np.invert(me.v[0] > 0 if me.j > 0 else 2))
s = SINGLES[me.k] if me.i > 0 else me.f; show(np.sqrt(np.abs(s))); show(np.sign(s) * 0.1); show(np.round(s, 1))
show(np.negative(max(0, me.f)))""",
    "keywords of builtins": """
each([n * q for n, q in enumerate(me.v, start=me.i)]); each([n for n, _ in enumerate(start=1, iterable={1: 2})])
show(round(number=me.v[0], ndigits=1)); show(complex(1, imag=me.f).imag)
each([p for p, _ in zip(me.v, me.w, strict=False)])""",
    "bools held as integers, where that does not show": """
a = [0] * 3; a[me.k] = me.i > 0; each(me.w[a]); b = np.array(a); each(b + b); each(~np.array(a))
for n in range(3): a[n] = me.w[n] > me.f
c = np.array(a); show(c.sum()); each(c * 2); each(np.where(c & (me.w[:3] > 0), 1.5, me.g)); show(weighed(c, 0.5))
each(me.w[:3][np.array(a, np.bool_)]); show(sum(c)); show(flags(me.i).sum())""",
    "an iterator that has ended": """
a = [me.i, 2]; it = iter(a); pairs = zip(range(9), a); counted = enumerate(a); back = reversed(me.w[:2])
for n in range(2):
    each(it); each([p + q for p, q in pairs]); each([p * q for p, q in counted]); each(back); a.append(me.j)
b = [1, 2, 3]; cut = iter(b[1:]); down = reversed(b); b[1] = me.j; each(cut); each(down); b.append(4); each(down)""",
    "iterators that outlive their step": """
rows = [[me.i, 1, 2], [me.j, 3, 4]]; its = [iter(r) for r in rows]; show(next(its[0])); show(next(its[0])); each(its[1])
a = counted(rows[0]); b = counted(rows[1]); show(next(a)[0]); each([p * q for p, q in b]); show(next(a)[1])
old = iter(range(1))
for n in range(3):
    new = iter(range(n, 9)); show(next(new)); show(next(old)); old = new""",
    "one iterator in two places": """
it = iter([1, 2, 3, 4, me.i]); each([p * q for p, q in zip(it, it)]); each(it)
v = iter(me.w); next(v); show(sum(v))""",
    "a dict that loses no key in a loop": """
d = {1: 2, 2: 3, 3: 4}; del d[me.k + 1]; d[7] = 1
for k in d: d[k] = d.pop(9, me.i) + len([q for q in d])
each(d.values())""",
}
STOPPING = {
    "np.array(items, np.int64)": "a = np.array([q for q in range(3) if q > 9 + me.i]) + 1\n"
    "try:\n    show(len(me.v[a]))\nexcept Exception:\n    show(7)",
    "from an empty list": "each(np.append([q for q in range(3) if q > 9 + me.i], 2))",
    "Write 0.0 for 0": "a = [0] * 3; a[0] = me.f if me.i > 9 else 1; b = (np.array(a) + 1)[1:]; b[0] = 0.5",
    "that are all integers": "a = np.full(2, 0.5 if me.i > 9 else 2); each(a // (me.i - me.i))",
    "and here that matters": "show(np.array([q for q in range(3) if q > 9 + me.i]).sum() * (me.k - 5) / 2)",
    "holds these as floats": "a = np.array([max(0, q - 9.5 - me.k) for q in range(3)]); each(1 / -a)",
    "the same one": "a = math.nan * me.f; show([a, 1.0] == [a, 1.0])",
    "both remove a key and add one": "d = {1: 2, 2: 3}\nfor k in d: d[7] = d.pop(2) if k == 1 else 0",
    "can't both remove": "d = {0: 0, 1: 2, 2: 3}; del d[0]\nfor k in d:\n    show(k)\n"
    "    for n in range(48 * (k == 1)): d[n + 3] = d.pop(n + 2)",
    "an array of bools": "a = [0] * 2; a[0] = me.i < 9; a[1] = me.i > 9; each(me.w[:2][a])",
    "all True or False": "a = [0] * 2; a[0] = a[1] = me.i < 9; b = np.array(a)[1:]; each(b + b)",
    "Write False for 0": "each(~np.array([q > me.i if q < 9 + me.k else 2 for q in range(3)]))",
    "these as 1 and 0": "b = flags(me.i); each(b + b)",
    "has a sign only if": "a = [0] * 70; a[66] = 0.0 * me.k; show(-a[67])",
    "equal tuples": "show((me.i, 1) is (me.i, 1))",
}
HELPERS = {
    "weighed(": "def weighed(mask, weight):\n    return (mask * weight).sum()\n",
    "counted(": "def counted(items):\n    return enumerate(items, 5)\n",
    "flags(": "def flags(n):\n    a = [0] * 2\n    a[0] = a[1] = n < 9\n    return np.array(a)\n",
}


def source_of(text):
    return "".join(helper for call, helper in HELPERS.items() if call in text) + container_grammar.as_case(text)


@pytest.fixture(scope="module")
def trials():
    rng = random.Random(1)
    rows = [container_grammar.row(rng) for _ in range(40)]
    rows = [row for row in rows if math.isfinite(row["f"] + row["g"])]
    found = {name: harness.Trial(source_of(text), rows) for name, text in AGREEING.items()}
    found |= {name: harness.Trial(source_of(text), rows[:1]) for name, text in STOPPING.items()}
    harness.carry_out(container_grammar, list(found.values()))
    return found


@pytest.mark.parametrize("name", AGREEING)
def test_it_gives_pythons_answer(trials, name):
    trial = trials[name]
    assert not trial.differences, harness.described(trial)
    assert (trial.refusal, trial.stops, trial.counts["cases"], trial.counts["raises"]) == ("", [], len(trial.rows), 0)


@pytest.mark.parametrize("words", STOPPING)
def test_it_stops_at_its_line(trials, words):
    trial = trials[words]
    assert not trial.refusal and not trial.differences
    (stop,) = (re.sub(r"_\d+\(", "(", each) for each in trial.stops)  # the harness numbers each helper
    assert words in stop and any(line.strip() in stop for line in trial.source.splitlines()[1:])
