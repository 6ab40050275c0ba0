"""Numbers, control flow and calls give Python's answers when compiled, or stop the run with their line."""

import inspect
import math
import os
import sys

import numpy as np
import pytest

import dgsim as dg
from cli.command import dgsim

BYTES = np.array([3, 200], np.uint8)
FLAGS = np.array([True, True])
SINGLES = np.array([0.1, 0.2], np.float32)


class Params(dg.Params):
    case: int = -1


class Cell(dg.Agent, spatial=False):
    """Its numbers are fields, so that nothing is folded."""

    zero: int = 0
    two: int = 2
    share: float = 0.45
    whole: int = 7
    pair: dg.Vector = dg.zeros(2)
    out: dg.Vector = dg.zeros(12)


def cells(behavior, count=1):
    model = dg.Model("cells", space=dg.Plane(9, 9), params=Params, intervals=1)
    model.setup(lambda world, params: world.spawn(Cell, count))
    model.behavior(Cell, sees=dg.All(Cell, where="two == 0"))(behavior)
    return model


def results(behavior, compiled):
    with np.errstate(all="ignore"):
        return dg.run(cells(behavior), compiled=compiled).agents(Cell).filter(like="out").iloc[0].tolist()


def test_pythons_numbers_round_shift_and_divide_as_in_python(compiled):
    def act(me, nobody, ctx):
        mixed = me.zero if me.two else 0.5
        me.out[0], me.out[1] = round(me.share, 1), round(me.two + 0.675, ndigits=2)
        me.out[2], me.out[3] = round(me.two * 125, -2), round(me.share * 1e-25, 26)
        me.out[4], me.out[5] = pow(me.two, -1), -me.two >> 32 * me.two
        me.out[6], me.out[7] = ~(me.two > 1), (me.two > 1) + (me.two > 0)
        me.out[8], me.out[9] = math.atan2(-mixed, -1), len(range(mixed + 3))
        me.out[10], me.out[11] = len(f"{me.share} {me.two > 1}"), (me.two if me.zero else None) != 2
        me.out[11] += not (me.two if me.zero else None)
        me.out[11] += bool(me.two > 1 if me.zero else None) + bool(me.share if me.two else None)

    assert results(act, compiled) == [0.5, 2.67, 200, round(0.45 * 1e-25, 26), 0.5, -1, -2, 2, math.pi, 3, 9, 3]


def mixtures(count):
    number = count - 2
    for _ in range(count):
        yield round(number, 1)
        number = number / 4


def clamp(number):
    return min(number, 9.0)


def test_a_variable_that_holds_integers_and_floats_is_what_it_holds_now(compiled):
    def act(me, nobody, ctx):
        mixed, either = me.two if me.two else 0.5, 0
        if me.two:
            either = clamp(me.pair[0] - 1.25)
        me.out[0], me.out[1] = round(mixed**-me.two, 1), math.floor(-(mixed**-me.two))
        me.out[2], me.out[3] = round(either, 2), math.floor(either)
        me.out[4], me.out[5] = len(str(mixed * 3)), len(str(mixed / 1))
        for number in mixtures(3):
            me.out[6] += number

    assert results(act, compiled)[:7] == [0.2, -1, -1.25, -2, 1, 3, 1 + 0.2 + 0.1]


def inverse(number):
    return 1 / number


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_numpys_numbers_keep_numpys_meaning(compiled):
    def act(me, nobody, ctx):
        first, total, single = me.zero, 0, 0.0
        for place in range(me.two):
            total += BYTES[place] + BYTES[place]
            single += SINGLES[place]
        me.out[0], me.out[1] = int(BYTES[first]) - int(BYTES[1]), BYTES[first] - BYTES[1]
        me.out[2], me.out[3] = FLAGS[first] + FLAGS[1], ~FLAGS[first]
        me.out[4], me.out[5] = total, single * 0.1
        me.out[6], me.out[7] = inverse(me.pair[0]), inverse(me.two)
        me.out[8], me.out[9] = round(me.pair[0] + me.share, 1), math.isnan((me.pair[0] - 1) ** 0.5)
        for place, number in enumerate(me.pair):
            me.out[10] += (number < 1) + (number < 2)
            me.out[11] += (place < 2) + (place < 3)

    single = float((SINGLES[0] + SINGLES[1]) * np.float32(0.1))
    assert results(act, compiled) == [-197, 59, 1, 0, 150, single, math.inf, 0.5, 0.4, 1, 2, 4]


def test_keywords_reach_their_parameters_inside_try(compiled):
    def guarded(me, nobody, ctx):
        try:
            ctx.log("a", value=me.two)
            me.share = ctx.rng.normal(scale=1000.0)
        except Exception:
            me.whole = 0

    run = dg.run(cells(guarded, 900), compiled=compiled)
    assert run.log()[["to", "value"]].to_numpy().tolist() == [[-1, 2]] * 900
    shares = run.agents(Cell).share
    assert abs(shares.mean()) < 100 and abs(shares.std() - 1000) < 100


def inverses(count):
    for number in range(count, -1, -1):
        yield 1 / number


def test_a_step_that_fails_inside_try_does_nothing_and_each_clause_runs_in_turn(compiled):
    def act(me, nobody, ctx):
        kept = 5.0
        try:
            try:
                me.whole = me.share
            finally:
                me.out[0] = 1
        except Exception:
            me.out[1] = me.whole
        for turn in range(3):
            try:
                kept = sum(6 / (turn - step) for step in range(1, me.two))
            except Exception:
                me.out[2] = kept
                continue
            else:
                me.out[3] += 1
            finally:
                me.out[4] += 1
        try:
            for number in inverses(me.two):
                me.out[5] += number
        except Exception:
            me.out[6] = 1
        try:
            me.out[7] = nobody[0].two
        except Exception:
            me.out[8] = 1

    assert results(act, compiled)[:9] == [1, 7, -6, 2, 3, 1.5, 1, 0, 1]


def halves(number, depth):
    if depth == 0:
        return number
    return halves(number / 2, depth - 1)


def test_inner_functions_and_recursions_take_their_arguments_as_in_python(compiled):
    def act(me, nobody, ctx):
        step, count = me.two, 0

        def digits(a, b=step, c=3):
            return 100 * a + 10 * b + c

        def bump():
            nonlocal count
            count += 1
            return count

        step += 5
        me.out[0], me.out[1], me.out[2] = digits(1), digits(1, step), digits(c=1, a=me.two)
        me.out[3], me.out[4] = count + bump(), halves(me.whole, me.two)
        me.out[5] = max((me.share, 0.46), key=lambda number: round(number, 1))

    assert results(act, compiled)[:6] == [123, 173, 221, 1, 1.75, 0.45]


def test_a_variable_that_an_inner_function_sets_keeps_what_it_had_at_a_failure(compiled):
    def act(me, nobody, ctx):
        total, last = 0, 5

        def add_inverses(first):
            nonlocal total
            for number in range(first, -2, -1):
                if number > 5:
                    raise ValueError("Too large.")
                total += 1 / number

        for turn, first in enumerate((-me.two, me.two, me.whole, -1)):
            try:
                add_inverses(first)
            except Exception:
                me.out[4] += 1
            me.out[turn] = total
        try:
            me.out[5] = len([last := 6 // (me.two - step) for step in range(4)])
        except Exception:
            me.out[6] = last

    assert results(act, compiled)[:7] == [0, 1.5, 1.5, 0.5, 2, 0, 6]


def endless(depth):
    if depth < 0:
        return 0
    return endless(depth + 1) + 1  # RecursionError


def stumble(me, nobody, ctx):
    case = ctx.params.case
    if me.zero:
        number = 1.5
    for other in nobody:
        best = other
    if case == 0:
        me.whole = endless(me.zero)
    elif case == 1:
        me.share = number  # 'number'
    elif case == 2:
        me.share = best.share  # 'best'
    elif case == 3:
        me.share = (me.share * 0) ** -1.0  # ZeroDivisionError
    elif case == 4:
        me.share = (-7.5 * me.two) ** 0.5  # needs a number
    elif case == 5:
        me.whole = len(range(me.share + 3.05))  # TypeError
    elif case == 6:
        me.whole = len(range(me.two / 1))  # TypeError
    elif case == 7:
        me.share = math.exp(me.two * 400)  # OverflowError
    elif case == 8:
        me.share = (me.share * 1e200) ** 2  # OverflowError
    elif case == 9:
        me.share = math.acosh(me.share)  # ValueError
    elif case == 10:
        me.whole = 1 << -me.two  # negative shift count
    elif case == 11:
        me.whole = BYTES[0] + 150 * me.two  # OverflowError


def go_beyond(me, nobody, ctx):
    case = ctx.params.case
    either = (me.pair[0], me.share * 0)[me.zero]
    try:
        if case == 0:
            me.share = me.two**-me.two  # Write float(n) ** k
        elif case == 1:
            me.share = abs((-me.share) ** 0.5)  # complex
        elif case == 2:
            me.share = int(me.share * 1e30)  # 64 bits
        elif case == 3:
            me.share = isinstance(me.two > 1, int)  # isinstance
        elif case == 4:
            me.share = 1 / either  # Write float(...)
        elif case == 5:
            me.share = len(str((me.two, 1)))  # single number
    except Exception:
        me.share = 0.0


def marked(*functions):
    """Each line that ends in a comment, and that comment: what the message must say."""
    lines = [line.strip() for function in functions for line in inspect.getsource(function).splitlines()]
    return list(enumerate((line, line.partition("  # ")[2]) for line in lines if "  # " in line))


def assert_stops(behavior, case, line, cause, **options):
    with pytest.raises(dg.RunError) as failure:
        dg.run(cells(behavior), params={"case": case}, **options)
    assert line in str(failure.value) and cause in str(failure.value).replace(line, "")


@pytest.mark.parametrize(("case", "mark"), marked(endless, stumble), ids=str)
def test_compiled_code_stops_where_python_raises(compiled, case, mark):
    assert_stops(stumble, case, *mark, compiled=compiled)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("case", "mark"), marked(go_beyond), ids=str)
def test_what_compiled_code_cannot_compute_stops_the_run_even_inside_try(case, mark):
    assert_stops(go_beyond, case, *mark)


def test_a_recursion_may_go_as_deep_as_pythons_limit_allows():
    def down(depth):
        if depth == 0:
            return 0
        return down(depth - 1) + 1

    def act(me, nobody, ctx):
        me.out[0] = down(ctx.params.case)

    limit = sys.getrecursionlimit()
    with pytest.raises(dg.RunError, match="RecursionError"):
        dg.run(cells(act), params={"case": limit + 10})
    sys.setrecursionlimit(limit + 100)
    try:
        assert dg.run(cells(act), params={"case": limit + 10}).agents(Cell).filter(like="out").iloc[0, 0] == limit + 10
    finally:
        sys.setrecursionlimit(limit)


MODEL = """\
import sys
import dgsim as dg

class Cell(dg.Agent, spatial=False):
    depth: int = 0

model = dg.Model("cells", space=dg.Plane(9, 9), intervals=5)
model.setup(lambda world, params: world.spawn(Cell, 64))

def ping(n):
    if n < 0:
        return 0
    return pong(n + 1) % 7

def pong(n):
    if n < 0:
        return 0
    return ping(n + 1) % 5

@model.behavior(Cell)
def sink(me, ctx):
    me.depth = ping(-1 if ctx.interval < 2 else me.id)
"""


@pytest.mark.parametrize("limit", [1000, 200_000])
def test_helpers_that_call_each_other_without_end_stop_the_run_on_any_thread(tmp_path, limit):
    (tmp_path / "cells.py").write_text(f"{MODEL}sys.setrecursionlimit({limit})\n")
    done = dgsim(tmp_path, "run", "cells.py", "--threads", "2", "--chunk-size", "8", "--out", "run.dgsim", status=1)
    assert "RecursionError" in done.stderr and "(n + 1) %" in done.stderr
    run = dg.open(tmp_path / "run.dgsim")
    assert (run.status, run.intervals) == ("failed", 2)


def test_turning_numba_off_is_answered_with_the_way_to_debug(tmp_path):
    (tmp_path / "cells.py").write_text(MODEL)
    done = dgsim(tmp_path, "run", "cells.py", status=2, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert "NUMBA_DISABLE_JIT" in done.stderr and "--no-compile" in done.stderr and "Traceback" not in done.stderr


def spread(first, *rest, last=1):
    return first + last


def keyword_only(first, *, last=1):
    return first + last


def follow_a_star(me, nobody, ctx):
    me.whole = spread(1, 2, 3)


def skip_a_keyword(me, nobody, ctx):
    me.whole = keyword_only(1, 2)


@pytest.mark.parametrize(
    ("behavior", "message"),
    [(follow_a_star, r"(?s)Put it before them.*def spread"), (skip_a_keyword, r"(?s)too many.*keyword_only\(1, 2\)")],
)
def test_a_call_whose_arguments_would_go_astray_is_refused(behavior, message):
    with pytest.raises(dg.InputError, match=message):
        dg.run(cells(behavior))


def quotient(a, b, fallback=-1.0):
    try:
        return a / b
    except Exception:
        return fallback


def added(row, count):
    total = 0
    for place in range(count):
        total += row[place]
    return total


def first_or_none(row, count):
    return added(row, count - 1) if count else None


def halved(value, times):
    return halved(value / 2, times - 1) if times else value


def test_a_number_that_may_be_pythons_or_numpys_stays_what_it_is_through_helpers(compiled):
    def act(me, nobody, ctx):
        row = me.pair + me.two
        me.out[0] = quotient(sum(other.pair[0] for other in nobody), len(nobody))
        me.out[1], me.out[2] = quotient(added(row, me.zero), me.zero), quotient(added(row, me.two), me.zero)
        me.out[3], me.out[4] = quotient(b=me.zero, a=added(row, me.zero)), quotient(b=me.two, a=added(row, me.two))
        me.out[5] = quotient(halved(added(row, me.zero), me.two), me.zero)
        me.out[6] = quotient(halved(added(row, me.two), me.two), me.zero)
        me.out[7], me.out[8] = first_or_none(row, me.zero) is None, first_or_none(row, me.two)
        try:
            me.out[9] = added(row, me.zero) / me.zero
        except Exception:
            me.out[9] = 7

    assert results(act, compiled) == [-1, -1, math.inf, -1, 2, -1, math.inf, 1, 2, 7, 0, 0]
