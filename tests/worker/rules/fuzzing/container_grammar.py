"""Snippets of tuples, lists, dicts, sets, arrays, slices, comprehensions, vector fields and tuple parameters."""

import math
import random
import re

FIELDS = {"i": "int", "j": "int", "k": "int", "f": "float", "g": "float", "u": 3, "v": 3, "w": 20}
IS_EXACT = True
PRELUDE = """
import heapq

class Params(dg.Params):
    pair: tuple[int, int] = (2, 0)
    weights: tuple[float, ...] = (0.5, -2.0, 0.1)
    nothing: tuple[float, ...] = ()
    sizes: list[float] = [1.0, 2.5, 0.3]

PLACES = [2, 0, 1]
RATES = [0.1, 0.7, 2.5]
STEPS = [(0, 1), (1, -1)]
BYTES = np.array([3, 200, 100], np.uint8)
SINGLES = np.array([0.1, -2.7, 1e8], np.float32)
TABLE = np.arange(9).reshape(3, 3) / 7

def bump(items, amount):
    items[0] += amount
    return 1.0

def replace(me, vector):
    me.v = vector
    return 2.0
"""

_CHOICES = {
    "S": "me.i | me.j | me.k | me.k | 0 | 1 | 2 | -1",
    "P": "me.k | (me.k + 1) | 2 | 3",
    "CUT": "S: | :S | S:S | ::-1 | ::2 | 1: | :-1 | S::-1",
    "OP": "+ | - | * | / | + | * | // | %",
    "CMP": "< | <= | > | >= | == | !=",
    "W": "S | S | len(L) | len(T) | len(D) | len(SET) | K.sum() | K[S] | A.argmax() | np.argmin(A) | N[S] | sum(N) | "
    "N.count(R) | N.index(R) | np.searchsorted(np.sort(A), R) | np.count_nonzero(MASK) | max(N) | MASK.sum() | "
    "ctx.params.pair[S] | BYTES.sum() | STEPS[S][1] | max(D, key=lambda key: -key)",
    "R": "me.f | me.g | me.f | 0.5 | 2.0 | S | A[S] | L[S] | T[S] | M[S, S] | A.sum() | A.mean() | A.std() | A.max() | "
    "np.min(A) | A.prod() | M.sum() | sum(L) | sum(A) | min(L) | max(A) | max(T) | D[R] | D.get(R, R) | np.median(A) | "
    "np.percentile(A, 30) | np.interp(R, np.sort(V), V) | np.average(V, weights=V) | np.nanmean(A) | np.ptp(A) | "
    "np.clip(me.f, R, R) | sum(q * me.f for q in L) | SINGLES.sum() | sum(D.values()) | np.var(A)",
    "B": "R in N | R in L | R in SET | R in D | R in T | R in A | R in (1, 2, 3) | R not in {1, 2, 3} | L CMP L | "
    "T CMP T | N CMP N | N == PLACES | ctx.params.pair == (S, S) | MASK.any() | np.all(MASK) | bool(L) | not T | "
    "np.array_equal(A, A) | np.allclose(V, V) | SET <= SET | (S, R) in STEPS | ctx.params.sizes == L | "
    "V is V | A is not A | M is M | (R, S) CMP (R, S) | [(S, R)] CMP [(S, R)] | L in [L, L] | D == D | SET in SETS | "
    "SETS == SETS | (BIG + S > BIG)[0] | (BIG * BIG).sum() >= 0",
    "SETS": "[SET, SET, {S}] | [{q, 1} for q in N] | sorted([SET, {S}, {S, 2}, {2}], reverse=me.k > 0)",
    "BIG": "np.array([2**62 - 1 + 2**62 - me.k, 2**62, S]) | (np.arange(3) << 61)",
    "T": "ctx.params.weights | ctx.params.weights | ctx.params.nothing | T + T | T * S | P * T | T[CUT] | "
    "(T + (me.f, 1.0))",
    "N": "[S, S, S] | [0] * P | list(range(P)) | list(SET) | list(D) | N[CUT] | N + N | PLACES * P | list(PLACES) | "
    "[q % 3 for q in N if q != S] | sorted(N, reverse=me.i > 0) | sorted(range(25), key=lambda q: q % 3)",
    "L": "[me.f, me.g, R] | [me.f] * P | list(A) | list(T) | L[CUT] | L + L | sorted(L) | list(D.values()) | "
    "[q * me.g for q in N] | [q for q in A if q CMP R] | sorted(L, key=lambda q: q > 0, reverse=me.j > 0) | "
    "list(reversed(L)) | [a - b for a, b in zip(L, A)] | RATES + L | ctx.params.sizes[CUT] | ctx.params.sizes * P",
    "D": "{S: me.f, S: me.g} | {1: 0, 2: me.f} | {q: q * me.g for q in N}",
    "SET": "{S, S, 2} | set(N) | (SET & SET) | (SET - SET) | SET.union(SET) | set(*(N,))",
    "V": "me.u | me.v | me.u | me.v | (V OP V) | (V OP R) | (R OP V) | V[::-1] | np.array([me.f, me.g, R]) | "
    "TABLE[S] | TABLE[:, S] | V[PLACES] | np.cross(V, V) | np.where(V CMP R, V, R) | np.maximum(V, R) | "
    "np.ones(3) | -V | "
    "np.clip(V, R, R) | V.copy() | (V * ctx.params.weights) | np.sort(V) | np.roll(V, S) | abs(V) | (BYTES * me.f)",
    "A": "V | V | me.w | me.w | A[CUT] | A[K] | A[MASK] | (A OP A) | (A OP R) | np.take(A, K) | A.cumsum() | "
    "np.diff(A) | "
    "np.array(L) | np.array(T) | np.full(P, me.f) | np.linspace(me.f, R, P) | np.concatenate((A, A)) | np.unique(A) | "
    "M.sum(axis=S) | M.mean(axis=0) | M.ravel() | M[S] | np.delete(A, S) | np.append(A, R) | np.round(A, S) | "
    "np.repeat(A, 9) | (K / R) | np.arange(0.1, P, 0.3) | (SINGLES * me.f).astype(np.float64) | np.sqrt(A) | "
    "np.diff(A, me.k) | TABLE[TABLE CMP R] | np.array([q * me.f for q in range(14 * P) if q != S])",
    "K": "np.array(N) | np.arange(P) | np.array([S, S]) | (K + S) | (K * K) | (K // S) | (K % S) | (K << S) | K[CUT] | "
    "np.argsort(A, kind='stable') | np.flatnonzero(MASK) | np.bincount(K % 5) | (BYTES + BYTES).astype(np.int64) | "
    "(BYTES * me.j).astype(np.int64) | (K ** S) | np.clip(K, S, S) | np.where(MASK, S, S) | "
    "np.array([q for q in N if q > S]) | (BIG * S // 2**61)",
    "MASK": "(A CMP R) | (V CMP V) | (K CMP S) | ~MASK | (MASK & MASK) | (MASK + MASK) | np.isnan(A)",
    "M": "TABLE | me.w.reshape(4, 5) | me.w.reshape(P, -1) | M.T | M.T.reshape(P, -1) | "
    "M[CUT] | M[:, CUT] | (M OP R) | (M OP V) | M[K] | "
    "np.outer(V, A) | np.vstack((V, V)) | np.array([[me.f * a + b for a in range(P)] for b in range(3)])",
    "MINE": "me.u | me.v | me.w | me.v[CUT] | me.w[CUT]",
}
_SIMPLEST = {
    "S": "me.i", "W": "me.j", "R": "me.f | me.g | me.i", "T": "ctx.params.weights", "N": "[me.i, me.j, me.k]",
    "L": "[me.f, me.g, 1.5]", "D": "{1: me.f, me.i: me.g}", "SET": "{me.i, me.j, 2}", "V": "me.u | me.v",
    "A": "me.u | me.v | me.w", "K": "np.array([me.i, me.k])", "MASK": "(me.v > me.f)", "M": "me.w.reshape(4, 5)",
}  # fmt: skip
_BRACKETED = ("T", "N", "L", "B")
_STATEMENTS = [
    "show(W)", "show(R)", "show(R)", "show(B)", "show(B)", "each(T)", "each(N)", "each(L)", "each(A)", "each(A)",
    "each(K)", "each(MASK)", "each(M.ravel())", "me.v = V", "me.u = A", "me.v = L", "me.u = T", "me.u, me.v = me.v, V",
    "old = me.v; old[S] = R; me.v = V; old[0] += 1; each(old)",
    "old = me.v[1:]; me.v OP= R; old[0] = 7; me.v = V; me.v[1] = 8; each(old)",
    "old = me.v\nfor n in range(P):\n    me.v, old = old + n, me.v\neach(old)",
    "each(me.v + replace(me, V) + me.v)", "each((me.u * 2) + bump(me.u, R))",
    "me.v OP= A", "me.u OP= V", "me.w[1:] OP= me.w[:-1]", "me.w[CUT] OP= me.w[CUT]", "MINE[S] OP= R", "MINE[CUT] = A",
    "MINE[K] = R", "MINE[K] += 1", "me.v[MASK] = R", "me.v[PLACES] = V", "np.add(V, A, MINE)", "MINE.fill(R)",
    "MINE.sort()", "np.multiply(me.v[::-1], R, out=me.v)", "m = me.w.reshape(4, 5); m[S] OP= R; m[:, S] = m[:, S]",
    "m = M.copy(); m += m[S]; m[S, S] = R; each(m.ravel())", "a = K.copy(); a[S] = R; a //= S; each(a)",
    "a = list(N); a[S] += R; each(a)", "a = [0] * 3; b = a; b[S] = R; a.append(R); each(a)",
    "a = list(N); a.insert(S, R); a.extend(L); each(a)", "a = list(L); a[CUT] = L; each(a)",
    "a = list(L); a[CUT] = a; del a[CUT]; each(a)", "a = list(L); show(a.pop(S)); a.remove(R); each(a)",
    "a = list(N); a += a; a *= P; a.sort(key=lambda q: q % 2); each(a)", "a = [0, 0, 0]; bump(a, S); each(a)",
    "a = list(N)\nfor q in a:\n    if q CMP S:\n        a.remove(q)\neach(a)",
    "a = list(L)\nfor q in reversed(a):\n    show(q)\n    a[0] = R\n    del a[S:]",
    "rows = [[0] * 3 for _ in range(2)]; rows[S][S] += R\nfor r in rows:\n    r[0] = R\neach(rows[0] + rows[1])",
    "rows = [V, V]\nfor r in rows:\n    each(r)\neach([r.sum() for r in rows])",
    "d = {0: 0}\nfor q in N:\n    d[q] = d.get(q, 0) + me.f\neach(d); each(d.values())",
    "d = D; d[R] = R; show(d.setdefault(S, R)); show(d.pop(R, R)); each(d); each(d.values())",
    "d = D; del d[R]; d.update(D)\nfor a, b in d.items():\n    show(a + b)",
    "d = D\nfor q in d:\n    d[q + S] = 1.0\neach(d)",
    "s = {S, 1}; s.add(S); s.discard(R); s.remove(R); each(s)", "s = {1, 2}; s.add(R); show(len(s))",
    "a, b = L; show(a - b)", "a, b, c = A; show(c)", "a, b = T; show(b)",
    "for n, (a, b) in enumerate(STEPS, S):\n    show(n * a + b)",
    "a = A; b = a[CUT]; c = a if me.k else b; show(c is a); show(c is b); show(b is a[CUT])",
    "m = M; old = None\nfor r in m:\n    old = r if r.sum() CMP R else old\n    show(old is r); show(r is m[0])",
    "a = list(L); b = a if B else list(a); show(a is b); show(a CMP b); show([a, b].count(L))",
    "rows = SETS; show(rows.count(SET)); each(max(rows)); rows.sort(); each([len(r) for r in rows])",
    "rows = SETS; rows.remove(SET); show(rows.index({S})); each(min(r for r in rows))",
    "a = [(q, n) for n, q in enumerate(L)]; heapq.heapify(a); heapq.heappush(a, (me.f, S)); show(heapq.heappop(a)[1])",
    "d = D\nfor n, q in enumerate(d):\n    show(q)\n    if n == S:\n        d[q + S] = d.pop(S, R)",
    "d = D\nfor a, b in zip(d.values(), reversed(d)):\n    show(a + b)\n    d.pop(S + 3, 0.0)",
    "s = SET\nfor n, q in enumerate(s):\n    show(q)\n    if n == S:\n        s.discard(S); s.add(q + S)",
    "s = SET\nfor a, b in zip(N, s):\n    show(b); s.add(a)",
    "np.diff(MINE, me.k)[S] = R", "me.w.reshape(P * P * P, -1).T.ravel()[S] = R",
    "me.w.reshape(-1, P)[CUT].ravel()[S] = R",
    "m = me.w.reshape(4, 5); m[m CMP R] = R; m[m.T.T CMP R] OP= R",
    "m = M.copy(); m[m CMP R] = V[:P]; each(m[m CMP R])",
    "a = [0] * 3; a[S] += R if me.k else 1; b = np.array(a); b[S] = R; each(b); each(b OP S); show(b.sum() / 2)",
    "a = [q if q > S else me.f for q in N]; me.v = (np.array(a) OP R)[:3]; show(np.array(a).max() // S)",
    "a = np.array([q for q in N if q > S]); show(a.sum()); each(a * R); each(me.w[a]); each(np.append(a, S))",
    "a = BIG; each(a * S > a); each(a - S < a); a += S; each(a % 1000); each(np.diff(a) > 0); each(a.cumsum() > 0)",
]  # fmt: skip
_NAME = re.compile(rf"(?<![.\w])({'|'.join(_CHOICES)})\b")


def row(rng: random.Random) -> dict:
    odd = [0.0, 1.0, 1e200, math.inf, -math.inf, math.nan] if rng.random() < 0.15 else [0.0, 1.0, 2.0]
    draws = [lambda: rng.uniform(-4, 4), lambda: rng.randint(-2, 6) / 2, lambda: rng.choice(odd)]
    weights = rng.choice([(6, 1, 1), (1, 6, 1)])

    def real() -> float:
        return rng.choices(draws, weights)[0]()

    wholes = {"i": rng.randint(-2, 2), "j": rng.choice([rng.randint(-4, 5), rng.randint(0, 2)]), "k": rng.randrange(3)}
    vectors = {name: [real() for _ in range(FIELDS[name])] for name in "uvw"}
    return {"f": real(), "g": real(), **wholes, **vectors}


def snippet(rng: random.Random) -> str:
    def filled(text: str, depth: int) -> str:
        return _NAME.sub(lambda found: part(found[1], depth), text)

    def part(name: str, depth: int) -> str:
        choices = _SIMPLEST[name] if depth <= 0 and name in _SIMPLEST and name != "S" else _CHOICES[name]
        text = filled(rng.choice(choices.split(" | ")), depth - rng.choice([1, 1, 2]))
        return f"({text})" if name in _BRACKETED else text

    statements = []
    for number, statement in enumerate(rng.choices(_STATEMENTS, k=rng.choice([1, 2, 2]))):
        statements.append(filled(re.sub(r"(?<![.\w])(a|b|c|d|m|n|r|s|old|rows)\b", rf"\g<1>{number}", statement), 2))
    return as_case("\n".join(statements))


def as_case(statements: str) -> str:
    """`show` logs a number, and `each` all of them."""
    lines = ["def case(me, ctx):"]
    for line in statements.strip().split("\n"):
        indent = line[: len(line) - len(line.lstrip())]
        lines += [f"    {indent}{_logged(step)}" for step in line.strip().split("; ")]
    return "\n".join([*lines, ""])


def _logged(step: str) -> str:
    if step.startswith("each("):
        return f"for shown in {step[4:]}: ctx.log('item', value=shown)"
    return f"ctx.log('one', value={step[4:]})" if step.startswith("show(") else step
