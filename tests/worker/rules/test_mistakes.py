"""Mistakes in a behaviour get a short message with the user's own line, in both modes."""

import enum
import inspect
import math
import re

import numpy as np
import pytest

import dgsim as dg


class Health(enum.IntEnum):
    WELL = 0
    ILL = 1


class Params(dg.Params):
    case: int = 0
    title: str = "text"


class Person(dg.Agent):
    health: Health
    age: int
    tiny: np.int8
    wealth: float
    skills: dg.Vector = dg.zeros(2)
    name: str
    friend: dg.Ref["Person"]


class Shop(dg.Agent):
    stock: int


def town(behavior, *more, **declared):
    model = dg.Model("town", space=dg.Earth(), params=Params)
    model.setup(lambda world, params: (world.spawn(Person, 9, friend=9), world.spawn(Shop, 1)))
    model.behavior(Person, sees=(dg.Nearest(Person), *more), **declared)(behavior)
    return model


def assert_points_at(message, line):
    lines, first = inspect.getsourcelines(inspect.getmodule(town))
    (number,) = [place for place, text in enumerate(lines, first + 1) if text.strip() == line]
    assert f"{__file__}, line {number}\n    {line}" in message
    assert len(message.splitlines()) <= 6 and not re.search("numba|Traceback|nopython", message), message


def marked_lines(*functions):
    """Each line that ends in a comment, and that comment: what the message must say."""
    lines = [line.strip() for function in functions for line in inspect.getsource(function).splitlines()]
    return [(line, line.partition("  # ")[2]) for line in lines if "  # " in line]


def share(amount, among):
    return amount / among  # ZeroDivisionError


def stumble(me, near, nobody, ctx):
    case = ctx.params.case if me.id == 7 and ctx.interval == 2 else -1
    if case == 0:
        me.wealth = share(1.0, me.age)
    elif case == 1:
        me.age = near[1].age  # fewer agents
    elif case == 2:
        me.age = near[-2].age  # fewer agents
    elif case == 3:
        me.skills[case] = 1.0  # IndexError
    elif case == 4:
        me.age = 2.5  # whole number
    elif case == 5:
        me.lon = math.nan  # finite
    elif case == 6:
        me.alt = math.inf  # finite
    elif case == 7:
        me.move(math.nan, 0)  # finite
    elif case == 8:
        me.move_toward(1, 1, math.nan)  # finite
    elif case == 9:
        me.lat = 91  # latitude
    elif case == 10:
        me.skills = (1.0, 2.0, 3.0)  # length
    elif case == 11:
        ctx.claim(me, priority=math.nan)  # NaN
    elif case == 12:
        me.age = ctx.rng.integers(0)  # low < high
    elif case == 13:
        raise ValueError("my own words")  # my own words
    elif case == 14:
        me.age = int(math.nan * me.wealth)  # NaN
    elif case == 15:
        me.age = math.floor(math.inf + me.wealth)  # infinity
    elif case == 16:
        me.wealth = math.sqrt(me.age - 1)  # ValueError
    elif case == 17:
        me.wealth = math.log(me.wealth)  # ValueError
    elif case == 18:
        me.health = Health(case)  # not a valid Health
    elif case == 19:
        me.age = case % me.age  # ZeroDivisionError
    elif case == 20:
        me.age = nobody.pick().age  # nobody to choose from


STUMBLES = marked_lines(share, stumble)


@pytest.mark.parametrize("case", range(len(STUMBLES)), ids=[line for line, _ in STUMBLES])
def test_a_call_that_raises_stops_the_run_and_names_behaviour_agent_interval_and_line(compiled, case, tmp_path):
    model = town(stumble, dg.Nearest(Person, where="age > 0"))
    with pytest.raises(dg.RunError) as failure:
        dg.run(model, params={"case": case}, compiled=compiled, chunk_size=4, out=tmp_path / "run.dgsim")
    (line, cause), message = STUMBLES[case], str(failure.value)
    assert_points_at(message, line)
    for fact in (cause, "stumble", "agent 7", "interval 2"):
        assert fact in message.replace(line, "")
    run = dg.open(tmp_path / "run.dgsim")
    assert (run.status, run.intervals, len(run.agents(Person))) == ("failed", 2, 9)


def use_a_claim(me, near, ctx):
    if ctx.claim(near[0]):  # returns nothing
        me.age = 1


def keep_a_newborn(me, near, ctx):
    me.friend = ctx.spawn(Person)  # returns nothing


def negate_a_claim(me, near, ctx):
    me.age = not ctx.claim(me)  # returns nothing


def misspell_a_field(me, near, ctx):
    me.welth = 1  # Did you mean 'wealth'?


def misspell_a_seen_field(me, near, ctx):
    me.age = near[0].aeg  # Did you mean 'age'?


def misspell_in_an_effect(me, near, ctx):
    ctx.add(me.friend, welth=1)  # Did you mean 'wealth'?


def misspell_a_parameter(me, near, ctx):
    me.age = ctx.params.caes  # Did you mean 'case'?


def misspell_a_draw(me, near, ctx):
    me.wealth = ctx.rng.normall()  # Did you mean 'normal'?


def assign_to_another(me, near, ctx):
    near[0].age = 3  # ctx.set(other, age=...)


def change_anothers_vector(me, near, ctx):
    near[0].skills[0] = 3  # read-only


def assign_a_parameter(me, near, ctx):
    ctx.params.case = 3  # read-only


def change_my_id(me, near, ctx):
    me.id = 3  # never changes


def take_a_query_for_an_agent(me, near, ctx):
    me.age = near.age  # .pick()


def add_to_an_enum(me, near, ctx):
    ctx.add(near[0], health=1)  # ctx.set


def move_another(me, near, ctx):
    near[0].move(1, 1)  # Only `me`


def leave_out_an_argument(me, near, ctx):
    me.move(1)  # 'dy'


def ask_for_a_class(me, near, ctx):
    me.age = isinstance(near[0], Person)  # class


def index_mixed_numbers(me, near, ctx):
    me.wealth = (1, 0.5)[me.health]  # Write 1.0 for 1


def loop_over_mixed_numbers(me, near, ctx):
    for share in (1, 0.5):  # Write 1.0 for 1
        me.wealth += share


def spread_what_may_be_none(me, near, ctx):
    step = None if me.age else (1.0, 2.0)
    me.move(*step)  # Unpack it first


def use_me_in_a_key(me, near, ctx):
    me.age = min(near, key=lambda other: other.age - me.age).age  # Write a loop


def read_a_label(me, near, ctx):
    me.age = len(me.name)  # compiled=False


def read_a_text_parameter(me, near, ctx):
    me.age = len(ctx.params.title)  # compiled=False


PRICES = {"bread": 2}


def use_a_dict(me, near, ctx):
    me.age = PRICES["bread"]  # compiled=False


def call_a_library(me, near, ctx):
    me.age = len(inspect.cleandoc("ab"))  # compiled=False


MISUSES = [
    use_a_claim, keep_a_newborn, negate_a_claim, misspell_a_field, misspell_a_seen_field, misspell_in_an_effect,
    misspell_a_parameter, misspell_a_draw, assign_to_another, change_anothers_vector, assign_a_parameter, change_my_id,
    take_a_query_for_an_agent, add_to_an_enum, move_another, leave_out_an_argument, ask_for_a_class,
]  # fmt: skip


def assert_refused(behavior, compiled):
    with pytest.raises(dg.Error) as failure:
        dg.run(town(behavior), intervals=1, compiled=compiled)
    ((line, advice),), message = marked_lines(behavior), str(failure.value)
    assert_points_at(message, line)
    assert behavior.__name__ in message and advice in message.replace(line, "")


@pytest.mark.parametrize("behavior", MISUSES)
def test_a_misuse_of_the_interface_is_explained(compiled, behavior):
    assert_refused(behavior, compiled)


@pytest.mark.parametrize(
    "behavior",
    [
        index_mixed_numbers, loop_over_mixed_numbers, spread_what_may_be_none, use_me_in_a_key, read_a_label,
        read_a_text_parameter, use_a_dict, call_a_library,
    ],
)  # fmt: skip
def test_what_cannot_compile_is_offered_the_interpreter_and_runs_there(behavior):
    assert_refused(behavior, True)
    assert dg.run(town(behavior, compiled=False), intervals=1).status == "done"


def test_an_integer_to_a_negative_power_is_refused_when_compiled_code_could_only_make_it_zero():
    def fade(me, near, ctx):
        me.wealth = 2**-me.id

    with pytest.raises(dg.RunError, match=r"fade.*float\(n\) \*\* k"):
        dg.run(town(fade), intervals=1)


@pytest.mark.parametrize(
    ("effect", "cause"),
    [
        (lambda me, ctx: setattr(me, "tiny", 128), "tiny can't be 128"),
        (lambda me, ctx: ctx.add(me, tiny=200), "tiny can't be 200"),
        (lambda me, ctx: ctx.spawn(Person, tiny=-129), "tiny can't be -129"),
        (lambda me, ctx: setattr(me, "health", 2), "health can't be 2"),
        (lambda me, ctx: ctx.set(me, health=2), "health can't be 2"),
        (lambda me, ctx: setattr(me, "name", 2), "name can't be 2"),
        (lambda me, ctx: ctx.set(me, name=2), "name"),
        (lambda me, ctx: ctx.set(me, age="old"), "age"),
        (lambda me, ctx: ctx.add(me, age=0.5), "age can't be 0.5"),
        (lambda me, ctx: ctx.set(me, lon=math.nan), "finite"),
        (lambda me, ctx: ctx.add(me, lat=math.inf), "finite"),
        (lambda me, ctx: ctx.spawn(me, lat=95), "lat can't be 95"),
        (lambda me, ctx: ctx.set(me, skills=(1, 2, 3)), "skills"),
        (lambda me, ctx: ctx.set(me, wealth=(1, 2)), "wealth"),
        (lambda me, ctx: ctx.add(me.friend, age=1), "Shop has no field 'age'"),
        (lambda me, ctx: ctx.add(me.id, health=1), "can't be added to"),
        (lambda me, ctx: (ctx.add(me, age=2**62), ctx.add(me, age=2**62)), f"age can't be {2**63}"),
    ],
)
def test_a_value_that_a_field_cannot_hold_stops_the_run(effect, cause):
    with pytest.raises(dg.RunError, match=cause):
        dg.run(town(lambda me, near, ctx: effect(me, ctx)), intervals=1, compiled=False)
