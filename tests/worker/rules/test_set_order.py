"""A compiled set holds its items in the order that CPython's does, whatever was done to it."""

import numpy as np
import pytest

import dgsim as dg

STEPS = 120


class Box(dg.Agent, spatial=False):
    draws: dg.Vector = dg.zeros(3 * STEPS)
    out: dg.Vector = dg.zeros(STEPS)


def results(behavior, compiled, count=1):
    rng, model = np.random.default_rng(5), dg.Model("sets", intervals=1)
    spread = rng.choice([6, 20, 70, 1000, 2**40], (count, 1))
    draws = rng.integers(-spread // 3, spread, (count, 3 * STEPS)).astype(float)
    draws[:, ::3] = rng.integers(0, 24, (count, STEPS))
    model.setup(lambda world, params: world.spawn(Box, count, draws=draws))
    model.behavior(Box)(behavior)
    return dg.run(model, compiled=compiled).agents(Box).filter(regex="^out").to_numpy().tolist()


def folded(numbers):
    total = 0
    for number in numbers:
        total = (31 * total + int(number) % 1009 + 1) % 1_000_003
    return total


def test_any_history_of_whole_numbers_leaves_pythons_order():
    def act(me, ctx):
        a, b = {int(me.draws[1])}, {0, 8, 16, 32, -1, -2}
        for step in range(STEPS):
            choice, x, y = int(me.draws[3 * step]), int(me.draws[3 * step + 1]), int(me.draws[3 * step + 2])
            other, seen = a if y % 11 == 0 else b, 0
            if choice < 4:
                a.add(x)
            elif choice == 4:
                a.discard(x)
            elif choice < 7:
                seen = a.pop() if a else 0
            elif choice == 7:
                a.update([x + y * n for n in range(y % 40)])
            elif choice == 8:
                a, b = b, a
            elif choice == 9:
                b = a | other
            elif choice == 10:
                b = a & other
            elif choice == 11:
                b = a - other
            elif choice == 12:
                b = a ^ other
            elif choice == 13:
                a |= other
            elif choice == 14:
                a &= other
            elif choice == 15:
                a -= other
            elif choice == 16:
                a ^= other
            elif choice == 17:
                b = a.copy() if x % 2 else set(a)
            elif choice == 18:
                b = {x, y, x + 8, 3}
            elif choice == 19:
                b = set([item // 2 for item in a])  # noqa: C403 - numba has no set comprehension
            elif choice == 20:
                a.update({x * n: n for n in range(y % 13)})
            elif choice == 21:
                for item in list(a)[:: 1 + y % 3]:
                    a.remove(item)
            elif choice == 22 and x % 4 == 0:
                a.clear()
            truths = [x in a, a == b, a != b, a <= b, a < b, a >= b, a > b, a.isdisjoint(b)]
            me.out[step] = folded([folded(a), folded(b), seen, folded(truths)])

    assert results(act, True, 400) == results(act, False, 400)


def test_floats_tuples_and_bools_are_in_pythons_order():
    def act(me, ctx):
        reals, pairs = {1, 2, 300}, set()
        for step in range(STEPS):
            x, y = me.draws[3 * step + 1], int(me.draws[3 * step + 2])
            reals.add(x / 10)
            pairs.add((y, x / 4))
            if me.draws[3 * step] < 8:
                reals.pop()
                pairs.pop()
            me.out[step] = sum(reals) + folded([whole for whole, _ in pairs]) + folded({x > 0, y > 0})

    assert results(act, True, 50) == results(act, False, 50)


def test_all_that_goes_through_a_set_takes_its_order():
    def act(me, ctx):
        items, few, words = set(range(int(me.draws[0]), 900, 64)), [0], {"a", "b", "c"}
        few += items
        few.extend(items)
        few[:1] = items
        first, second, third = {64, 0, 8}
        me.out[0], me.out[1], me.out[2] = folded(few), first - 2 * second + 5 * third, sum(items)
        me.out[3], me.out[4] = max(items, key=lambda item: item % 3), folded(sorted(items, key=lambda item: item % 3))
        me.out[5] = folded([place * item for place, item in enumerate(items, 1)])
        me.out[6] = folded([a - b for a, b in zip(items, few)])  # noqa: B905
        me.out[7] = folded([item for item in {40, 8, 16, 0, 24, 32, 7}])  # noqa: C416
        words.discard("b")
        me.out[8], me.out[9] = len([word for word in words if word in {"a", "b", "d"}]), next(iter(items))

    assert results(act, True, 5) == results(act, False, 5)


def test_a_set_that_grows_during_a_loop_over_it_fails(compiled):
    def act(me, ctx):
        items = {1, int(me.draws[0])}
        for item in items:
            items.add(item % 5 + 100)

    with pytest.raises(Exception, match="changed size"):
        results(act, compiled)


def test_an_empty_set_takes_the_type_of_what_it_is_given_and_may_be_none():
    def act(me, ctx):
        seen, mixed, poured = set(), set(), set(range(0, 40, 8))
        for number in me.draws[::3]:
            if int(number) not in seen:
                seen.add(int(number))
        mixed.add(9)
        mixed.add(me.draws[0] + 0.5)
        mixed.update(seen)
        poured.update(mixed)
        maybe = seen.copy() if me.draws[0] > 10 else None
        me.out[5] = folded(set(range(0, 10**7, 101))) if me.id == 0 else 0
        me.out[0], me.out[1], me.out[2] = folded(seen), folded(mixed), folded(poured)
        me.out[3], me.out[4] = maybe == seen, 0 if maybe is None else folded(maybe & seen)

    assert results(act, True, 20) == results(act, False, 20)
