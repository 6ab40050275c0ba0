import enum

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dgsim as dg
from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.modeling.spec_building import describe


class Mood(enum.IntEnum):
    CALM = 0
    WILD = 1


class Sea(enum.IntEnum):
    WILD = 7
    FLAT = 8


class Params(dg.Params):
    limit: int = 2
    town: str = "Oulu"


class Boat(dg.Agent):
    a: int
    b: float
    afloat: bool
    mood: Mood
    sea: Sea
    name: str
    hold: dg.Vector = dg.zeros(2)


model = dg.Model("boats", params=Params)
model.show(Boat)
SPEC = describe(model, Params(), 0)
BOATS = {
    "a": np.array([-3, 0, 2, 5]),
    "b": np.array([0.5, -1.5, 2.0, 4.0]),
    "afloat": np.array([True, False, True, True]),
    "mood": np.array([0, 1, 1, 0]),
    "sea": np.array([7, 7, 8, 8]),
    "name": np.array(["Oulu", "a == 2", "", "oulu"], object),
}


def rows_where(text):
    return np.flatnonzero(Condition(text, SPEC, SPEC.types["Boat"]).holds(4, BOATS)).tolist()


numbers = st.recursive(
    st.sampled_from(["a", "b", "afloat", "1", "2.5", "params.limit"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner)
        | st.builds("({} {} 3)".format, inner, st.sampled_from(["/", "//", "%"]))
        | st.builds("-{}".format, inner)
    ),
    max_leaves=5,
)
comparisons = st.sampled_from(["<", "<=", "==", "!=", ">", ">="])
conditions = st.recursive(
    st.builds("{} {} {}".format, numbers, comparisons, numbers)
    | st.builds("{} {} ({}, 2)".format, numbers, st.sampled_from(["in", "not in"]), numbers)
    | st.builds("{} < {} <= {}".format, *[numbers] * 3),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or"]), inner) | st.builds("not ({})".format, inner)
    ),
    max_leaves=3,
)


@settings(derandomize=True, database=None, deadline=None)
@given(conditions)
def test_a_condition_means_what_it_would_in_python(text):
    rows = [{name: column.item(row) for name, column in BOATS.items()} | {"params": Params()} for row in range(4)]
    assert rows_where(text) == [row for row, values in enumerate(rows) if eval(text, values)]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("mood == WILD", [1, 2]),
        ("WILD == sea", [0, 1]),
        ("a + 2 == Sea.WILD", [3]),
        ("name == params.town", [0]),
        ("name == 'a == 2'", [1]),
        ("mood in (WILD,) and name not in ['', 'Kemi']", [1]),
        ("a in ()", []),
        ("afloat", [0, 2, 3]),
        ("true", [0, 1, 2, 3]),
        ("  a > 0\n and b > 3  ", [3]),
        ("b / a > 100", []),
    ],
)
def test_words_labels_and_layout(text, rows):
    assert rows_where(text) == rows


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("a = 2", "Compare with =="),
        ("aflaot", "Did you mean 'afloat'"),
        ("a > limit", "params.limit"),
        ("a > params.limt", "Did you mean 'limit'"),
        ("a > WILD", "Mood.WILD or Sea.WILD"),
        ("mood == FLAT", "Mood has no 'FLAT'"),
        ("mood == 'WILD'", "an enum member without"),
        ("hold > 0", "is a vector"),
        ("a == me.a", "only in the `where` of a query"),
        ("abs(a) > 1", "not allowed"),
        ("a in b", "takes a list in brackets"),
        ("name in ('Oulu', 2)", "only one is text"),
        ("time > 5", "ctx.time"),
        ("ctx.hours > 5", "Did you mean 'hour'"),
        ("ctx.month > 5", "start="),
        ("a.real > 1", "not allowed"),
        ("a > 0 & b > 0", "not allowed"),
        ("a" + " + a" * 150, "nests more than"),
        ("a > " + "1" * 2000, "2000 characters"),
    ],
)
def test_anything_else_is_refused_with_advice(text, advice):
    with pytest.raises(dg.InputError) as refusal:
        rows_where(text)
    assert advice in str(refusal.value)
