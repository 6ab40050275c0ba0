"""Containers, arrays and vector fields give Python's and numpy's answers when compiled, or fail with their line."""

import inspect
import math
from typing import NamedTuple

import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

import dgsim as dg

PLACES = [1, 0]
TABLE = np.array([[1.0, 2.0], [3.0, 4.0]])
BYTES = np.array([3, 200], np.uint8)
SINGLES = np.array([0.1, 0.2], np.float32)
TERMS = np.random.default_rng(1).normal(size=300) * 10.0 ** (np.arange(300) % 9)


class Params(dg.Params):
    case: int = -1
    pair: tuple[int, int] = (4, 5)
    flags: tuple[bool, bool] = (False, True)
    sizes: list[float] = dg.Param([1.0, 2.0])


class Box(dg.Agent, spatial=False):
    """Its numbers are fields, so that nothing is folded."""

    one: int = 1
    half: float = 0.5
    u: dg.Vector = dg.zeros(3)
    v: dg.Vector = dg.zeros(3)
    out: dg.Vector = dg.zeros(10)


def boxes(behavior):
    model = dg.Model("boxes", params=Params, intervals=1)
    model.setup(lambda world, params: world.spawn(Box, 2, u=np.array([1.0, 2, 3]), v=np.array([4.0, 5, 6])))
    model.behavior(Box)(behavior)
    return model


def results(behavior, compiled, *fields):
    agents = dg.run(boxes(behavior), compiled=compiled).agents(Box)
    return [number for name in ("out", *fields) for number in agents.filter(regex=rf"^{name}\W?_?\d").iloc[1]]


def test_a_zero_has_the_sign_that_numpy_gives_it(compiled):
    def act(me, ctx):
        me.out[:3] = me.u % -me.one
        me.out[3:6] = np.mod(-me.u, me.half)
        me.out[6:9] = np.divmod(me.u, -me.half)[1]
        me.out[9] = np.sign(-0.0 * me.half)
        me.v %= -me.half
        me.u = np.sign(-0.0 * me.u)

    expected = [*[-0.0] * 3, *[0.0] * 3, *[-0.0] * 3, 0.0, *[-0.0] * 3, *[0.0] * 3]
    assert list(map(str, results(act, compiled, "v", "u"))) == list(map(str, expected))


def test_assigning_a_vector_leaves_the_old_one_to_whoever_holds_it(compiled):
    def act(me, ctx):
        me.u, me.v = me.v, me.u
        old = me.v
        old[0] = 7
        me.v += 1
        old[1] = 9
        me.out[0], me.out[1] = me.v[0], me.v[1]
        for step in range(3):
            before = me.v
            me.v = (before[2], before[0] + step, before[1])
            me.out[2 + step] = before[0]
        old[2] = -1
        me.v[0] += 0.5
        me.out[5], me.out[6], me.out[7] = old

    assert results(act, compiled, "u", "v") == [8, 9, 8, 4, 9, 8, 9, -1, 0, 0, 4, 5, 6, 8.5, 11, 5]


def test_a_collection_takes_the_type_of_all_that_is_put_into_it(compiled):
    def act(me, ctx):
        a, counted, rows, totals = [0] * 3, list(range(3)), [[0] * 2 for _ in range(2)], {1: 0}
        alias = a
        alias[1] += me.half
        counted.append(me.half)
        totals[me.one] += me.half
        for row in rows:
            row[me.one] = me.half
        me.out[0], me.out[1], me.out[2], me.out[3] = a[1], sum(counted), totals[1], rows[0][1] + rows[1][1]
        me.out[4], me.out[5] = 2 + me.half in {1, 2, 3}, 2 + me.half in (1, 2, 3)
        me.out[6], me.out[7] = 1 + me.half in totals, totals.get(1 + me.half, 7)
        me.out[8], me.out[9] = 2 * me.half in totals, me.half in range(3)

    assert results(act, compiled) == [0.5, 3.5, 0.5, 1, 0, 0, 0, 7, 1, 0]


def test_sorting_is_stable_and_loops_see_a_list_change(compiled):
    def act(me, ctx):
        numbers = list(range(30 * me.one))
        me.out[0] = sorted(numbers, key=lambda i: i % 2)[1]
        numbers.sort(key=lambda i: i % 3, reverse=True)
        me.out[1], me.out[2] = numbers[0], numbers[1]
        few = [me.one, 2, 3]
        few[1:2] = few
        for number in reversed(few):
            few[0] = 9
            me.out[3] = 10 * me.out[3] + number
        me.out[4] = max({5: 1.0, me.one: 2.0}, key=lambda key: -key)

    assert results(act, compiled)[:5] == [2, 2, 5, 33219, 1]


def test_parameters_and_constant_lists_are_tuples_and_lists(compiled):
    def act(me, ctx):
        p = ctx.params
        me.out[0], me.out[1], me.out[2] = len(p.pair * 2), (p.pair + p.pair[::-1])[2], p.pair == (4, 5)
        me.out[3], me.out[4], me.out[5] = p.sizes == (1.0, 2.0), p.flags[me.one], (me.u[:2] * p.pair)[1]
        me.out[6], me.out[7], me.out[8] = TABLE[PLACES][0, 1], PLACES == (1, 0), PLACES == [me.one, 0]  # noqa: SIM300

    assert results(act, compiled)[:9] == [4, 5, 1, 0, 1, 10, 4, 0, 1]


class Trip(NamedTuple):
    length: float
    stops: int = 2
    ends: tuple[int, int] = (3, 4)
    fare: float | None = None


def test_a_named_tuple_takes_its_defaults(compiled):
    def act(me, ctx):
        bare, named, longer = Trip(me.half), Trip(fare=me.half, length=7), Trip(1.5, me.one)
        me.out[0], me.out[1], me.out[2], me.out[3] = bare.length, bare.stops, bare.ends[me.one], bare.fare is None
        me.out[4], me.out[5], me.out[6], me.out[7] = named.length, named.stops, named.fare, longer.stops + len(longer)

    assert results(act, compiled)[:8] == [0.5, 2, 4, 1, 7, 2, 0.5, 5]


def doubled(vector):
    vector[0] *= 2
    return 1.0


def test_arrays_overlap_round_and_wrap_as_in_numpy(compiled):
    def act(me, ctx):
        v = np.ones(4)
        v[1:] += v[:-1]
        me.out[0], me.out[1], me.out[2] = v[3], TERMS.sum(), TERMS.mean()
        me.out[3], me.out[4], me.out[5] = (BYTES + BYTES)[1], (SINGLES * me.half)[0], (SINGLES * me.u[2])[0]
        me.out[6] = ((me.u + 1) * doubled(me.u))[0]

    singles = [float(SINGLES[0]) / 2, float(SINGLES[0]) * 3]
    assert sum(TERMS) != TERMS.sum()
    assert results(act, compiled)[:7] == [2, TERMS.sum(), TERMS.mean(), 144, *singles, 2]


def test_what_numpy_leaves_to_chance_is_fixed():
    def act(me, ctx):
        for _ in range(3):
            scratch = np.empty(20)
            me.out[0] += scratch[7]
            scratch[7] = 1
        me.out[1] = np.argsort(scratch)[7]

    assert results(act, True)[:2] == [0, 8]


def put(items, value):
    items[0] = value  # 7: Write 0.0 for 0


def failing(me, ctx):
    case, totals = ctx.params.case, {1: 1}
    if case == 0:
        me.v += np.ones(2)  # 0: broadcast
    elif case == 1:
        me.out[0] = me.v[me.u[:2] > 0][0]  # 1: boolean index
    elif case == 2:
        me.out[0] = np.take(TABLE, np.array([2 * me.one]), axis=1)[0, 0]  # 2: out of bounds
    elif case == 3:
        me.out[0] = np.bincount(np.array([-me.one]), me.v[:1])[0]  # 3: negative
    elif case == 4:
        me.out[0] = totals[1 + me.half]  # 4: KeyError
    elif case == 5:
        for key in totals:  # 5: changed size
            totals[key + 1] = 0
    elif case == 6:
        me.out[0] = sorted([1.0, me.half * math.nan])[0]  # 6: NaN has no place
    elif case == 7:
        try:  # noqa: SIM105 - no `except` catches a stop
            put([0, 0], me.half)
        except Exception:
            pass


@pytest.mark.parametrize("case", range(8))
def test_a_bad_length_index_or_value_stops_the_run_at_its_line(case):
    source = inspect.getsource(put) + inspect.getsource(failing)
    code, _, words = next(line for line in source.splitlines() if f"# {case}: " in line).partition(f"  # {case}: ")
    with pytest.raises(dg.RunError) as caught:
        dg.run(boxes(failing), params={"case": case})
    assert code.strip() in str(caught.value) and words in str(caught.value).split(code.strip())[0]


def through_a_set(me, ctx):
    me.out[0] = np.array({me.one, 8})[0]


def leaving_out_a_field(me, ctx):
    me.out[0] = Trip(*(me.half, me.one)).length


def dividing_in_place(me, ctx):
    np.arange(3)[:] /= 2


def negating_a_tuple(me, ctx):
    me.out[0] = (-ctx.params.pair)[0]


def writing_a_constant(me, ctx):
    np.asarray(TABLE).fill(0)


def drawing(me, ctx):
    me.out[0] = (lambda module: module.random.random())(np)


def grouping(me, ctx):
    {}.setdefault(me.one, []).append(me.half)


def zipping_strictly(me, ctx):
    me.out[0] = len(list(zip(me.out, me.out, strict=True)))


@pytest.mark.parametrize(
    ("behavior", "words"),
    [
        (grouping, "can't hold lists"),
        (zipping_strictly, "can't take `strict=`"),
        (through_a_set, "Write sorted"),
        (leaving_out_a_field, "must be given all of"),
        (dividing_in_place, "can't take a result of float64 in place"),
        (negating_a_tuple, "This is a tuple"),
        (writing_a_constant, "read-only"),
        (drawing, "other numbers in each run"),
    ],
)
def test_what_has_no_right_answer_is_refused_with_its_line(behavior, words):
    with pytest.raises(dg.InputError, match=words) as caught:
        dg.run(boxes(behavior))
    assert inspect.getsource(behavior).splitlines()[1].strip() in str(caught.value)


def giving_up(count):
    numbers, places = np.zeros(count), [count]
    if len(numbers) == places[0]:
        raise ValueError
    return numbers[0]


def test_a_helper_that_fails_frees_its_arrays():
    def act(me, ctx):
        for _ in range(500):
            try:
                me.out[0] = giving_up(me.one)
            except Exception:
                me.out[1] += 1

    results(act, True)
    _nrt_python.memsys_enable_stats()
    try:
        before = rtsys.get_allocation_stats()
        assert results(act, True)[:2] == [0, 500]
        after = rtsys.get_allocation_stats()
    finally:
        _nrt_python.memsys_disable_stats()
    made, freed = after.mi_alloc - before.mi_alloc, after.mi_free - before.mi_free
    assert made >= 2000 and made - freed < 100
