"""A number that is an integer in one case and a float in another is what it is in Python, wherever it has been."""

import enum
import heapq
import inspect
import math
from typing import NamedTuple

import numpy as np
import pytest

import dgsim as dg

BYTES = np.array([3, 200], np.uint8)
SINGLES = np.array([0.1, 0.2], np.float32)
FLAGS = np.array([True, True])


class Mood(enum.IntEnum):
    CALM = 0
    WILD = 1000


class Diet(enum.IntEnum):
    GRASS = 0


FIRST_MOOD, MOODS = Mood.WILD, (Mood.WILD, Mood.CALM)


class Params(dg.Params):
    case: int = -1
    mood: Mood = Mood.WILD
    moods: tuple[Mood, ...] = (Mood.CALM, Mood.WILD)


class Cell(dg.Agent, spatial=False):
    """Its numbers are fields, so that nothing is folded."""

    zero: int = 0
    two: int = 2
    share: float = 0.45
    mood: Mood = Mood.WILD
    pair: dg.Vector = dg.zeros(2)


def cells(behavior):
    model = dg.Model("cells", space=dg.Plane(9, 9), params=Params, intervals=1)
    model.setup(lambda world, params: world.spawn(Cell, 1))
    model.behavior(Cell)(behavior)
    return model


def assert_logs(behavior, compiled, *expected):
    """As text, which tells the zeros apart."""
    with np.errstate(all="ignore"):
        found = dg.run(cells(behavior), compiled=compiled).log().value
    assert list(map(repr, map(float, found))) == list(map(repr, map(float, expected)))


def show(ctx, number):
    ctx.log("shown", value=number)


def at_least_zero(number):
    return max(0, number)


def width(number):
    return len(str(number))


def negated(number, times):
    return negated(-number, times - 1) if times else number


def even(number, times):
    if times == 0:
        return number
    return odd(number, times - 1)


def odd(number, times):
    if times == 0:
        return number / 1
    return even(number, times - 1)


class Push(NamedTuple):
    x: float
    y: float


def push(count):
    if count == 0:
        return 0, 0
    return 0.0, 1 / count


def test_a_number_stays_an_integer_through_helpers_and_tuples(compiled):
    def act(me, ctx):
        nothing = at_least_zero(-me.share)
        show(ctx, -nothing)
        show(ctx, width(nothing) + 10 * width(at_least_zero(me.share)))
        show(ctx, negated(nothing, me.two + 1))
        show(ctx, width(even(me.two, me.two)) + 10 * width(even(me.two, me.two + 1)))
        x, _ = push(me.zero)
        show(ctx, x * -me.two)
        show(ctx, -Push(*push(me.two)).x)
        show(ctx, width((push(me.two) + push(me.zero))[1:][-2]))
        show(ctx, divmod(nothing, -me.two)[0])
        show(ctx, -max(at_least_zero(-k * me.share) for k in range(me.two)))
        show(ctx, -sum([me.share * k for k in range(me.zero)]))

    assert_logs(act, compiled, 0, 41, 0, 31, 0, -0.0, 1, 0, 0, 0)


def byte_or(place, default):
    return BYTES[place] if place < len(BYTES) else default


def single_or(place, default):
    return SINGLES[place] if place < len(SINGLES) else default


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_narrow_number_stays_narrow_through_helpers_and_collections(compiled):
    def act(me, ctx):
        show(ctx, byte_or(me.two - 1, 200) + 100)
        show(ctx, byte_or(me.two, 200) + 100)
        show(ctx, single_or(me.zero, 0.5) * 0.3)
        show(ctx, single_or(me.two, 0.5) * 0.3)
        show(ctx, sum([byte * 2 for byte in BYTES], BYTES[1]))
        show(ctx, sum(list(SINGLES)))
        show(ctx, [single_or(place, 0.7) for place in range(3)][me.two] * 0.3)
        show(ctx, max([BYTES[1], 100]) + 100)

    assert_logs(act, compiled, 44, 300, SINGLES[0] * 0.3, 0.15, 94, SINGLES[0] + SINGLES[1], 0.7 * 0.3, 44)


def add_to(row, place, amount):
    row[place] += amount


def test_a_list_of_integers_and_floats_runs_wherever_its_items_kinds_make_no_difference(compiled):
    def act(me, ctx):
        row = [0, 2, me.share]
        add_to(row, 1, 0.5)
        show(ctx, -row[me.zero] / me.two + me.share)
        show(ctx, -row[me.two])
        show(ctx, -row[me.zero] < 1)
        show(ctx, width(row[1]))
        show(ctx, max(row, key=lambda item: -item) + 0.5)

    assert_logs(act, compiled, 0.45, -0.45, True, 3, 0.5)


def test_the_items_of_a_list_that_is_filled_in_place_keep_their_kinds(compiled):
    def act(me, ctx):
        for turn in range(2):
            force = [0] * 3
            force[turn - 3] += me.share * 0
            force.append(me.two if turn else 2.0)
            show(ctx, -force[1] / max(force))
            for part in force:
                show(ctx, width(-part))
            show(ctx, width(sum(force)))

    assert_logs(act, compiled, 0, 4, 1, 1, 4, 3, -0.0, 1, 4, 1, 2, 3)


def inverse(number):
    return 1 / number


def applied(function, number):
    return function(number)


def values_of(moods):
    for mood in moods:
        yield mood.value


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_function_that_is_passed_on_gets_numpys_numbers(compiled):
    def act(me, ctx):
        show(ctx, max(me.pair, key=inverse))
        show(ctx, sorted(me.pair - me.two, key=lambda number: number**0.5 > 0)[0])
        show(ctx, sum(map(lambda flag: flag + flag, FLAGS)))  # noqa: C417
        show(ctx, applied(inverse, me.pair[0]))
        show(ctx, applied(inverse, me.share + 0.05))

    assert_logs(act, compiled, 0, -2, 2, math.inf, 2)


def value_of(member=Mood.WILD):
    return member.value


def test_only_an_enums_member_has_a_value_and_it_is_only_itself(compiled):
    def act(me, ctx):
        show(ctx, me.mood.value + value_of() + value_of(FIRST_MOOD) + ctx.params.mood.value + Mood(me.zero).value)
        show(ctx, ctx.params.moods[1].value + MOODS[me.zero].value + min(MOODS, key=lambda mood: -mood.value).value)
        for value in values_of(Mood):
            show(ctx, value)
        show(ctx, (me.mood is Mood.WILD) + 2 * (me.zero is Mood.CALM) + 4 * (Mood(me.zero) is Diet.GRASS))
        small, calm = me.zero + 2, Mood.CALM
        show(ctx, [calm, me.mood][me.zero].value + isinstance(me.share, float))
        show(ctx, (me.two is small) + 2 * (me.share is me.pair[0]) + 4 * (me.share is not me.share + 1))
        try:
            show(ctx, value_of(me.mood + 0))
        except Exception:
            show(ctx, -1)

    assert_logs(act, compiled, 4000, 3000, 0, 1000, 1, 1, 5, -1)


def test_an_integer_in_a_float_is_printed_as_an_integer(compiled, capsys):
    def act(me, ctx):
        print("got", at_least_zero(-me.share), at_least_zero(me.share), me.two)

    dg.run(cells(act), compiled=compiled)
    assert capsys.readouterr().out == "got 0 0.45 2\n"


def negative(number):
    return -number


def go_beyond(me, ctx):
    case, row, rows, heap = ctx.params.case, [0, me.share], [[me.share]], [me.share]
    rows[0].append(me.two)
    row.sort()
    heapq.heappush(heap, at_least_zero(-me.share))
    if case == 1:
        me.share = len(str(rows[0][1]))  # several kinds
    elif case == 2:
        me.share = math.atan2(-heap[0] * me.share, -1)  # has a sign only if
    elif case == 3:
        me.share = negative(row[me.zero]) / 2  # has a sign only if
    elif case == 4:
        me.share = sorted([BYTES[1], 100])[1] + 100  # several kinds
    elif case == 5:
        me.share = np.sqrt(byte_or(me.zero, 4))  # float(...)
    elif case == 6:
        me.share = me.share is me.share * 1  # ==
    elif case == 7:
        me.share = me.two * 1000 is me.two * 500 * me.two  # ==
    elif case == 8:
        me.share = sorted([me.mood, me.two])[1].value  # several kinds
    elif case == 9:
        me.share = len(repr(me.mood))  # int(...)


_MARKED = [line.strip() for line in inspect.getsource(go_beyond).splitlines() if "  # " in line]


@pytest.mark.parametrize(("case", "line"), list(enumerate(_MARKED, 1)))
def test_the_run_stops_where_a_kind_that_was_lost_would_show(case, line):
    with pytest.raises(dg.RunError) as failure:
        dg.run(cells(go_beyond), params={"case": case})
    assert line in str(failure.value) and line.partition("  # ")[2] in str(failure.value).replace(line, "")
