"""Every type of field, through every way of writing one."""

import enum

import numpy as np
import pytest

import dgsim as dg
from engine.splitting import run_split


class Phase(enum.IntEnum):
    EGG = 1
    HEN = 1000
    CHICK = 1


class Bird(dg.Agent):
    mass: float = 1.5
    eggs: int
    awake: bool
    phase: Phase
    mother: dg.Ref["Bird"]
    song: dg.Vector = dg.zeros(3)
    tiny: np.int8 = 100
    byte: np.uint8
    half: np.float16
    single: np.float32 = 0.1
    name: str = "chick"


DEFAULTS = {
    "mass": 1.5, "eggs": 0, "awake": False, "phase": 1, "mother": -1, "song_0": 0, "song_1": 0, "song_2": 0,
    "tiny": 100, "byte": 0, "half": 0, "single": float(np.float32(0.1)), "name": "chick",
}  # fmt: skip
CHANGED = DEFAULTS | {
    "mass": 3, "eggs": 2**60 + 1, "awake": True, "phase": 1000, "mother": 0, "song_0": 1, "song_1": 2.5, "song_2": 3,
    "tiny": -128, "byte": 255, "half": float(np.float16(0.1)), "single": float(np.float32(1 / 3)),
}  # fmt: skip


def birds(n, **fields):
    model = dg.Model("birds")
    model.setup(lambda world, params: world.spawn(Bird, n, **fields))
    return model


def rows(run):
    return run.agents(Bird).drop(columns="id").to_dict("records")


def test_a_field_left_out_takes_its_default_else_zero():
    assert rows(dg.run(birds(1), intervals=0)) == [DEFAULTS]


def test_every_type_can_be_assigned_read_set_given_at_birth_and_copied(compiled):
    model = birds(3)

    @model.behavior(Bird, where="id == 0")
    def assign(me, ctx):
        me.mass, me.eggs, me.awake, me.phase, me.mother = 3, 2**60 + 1, me.tiny > 0, Phase.HEN, me.id
        me.song, me.tiny, me.byte, me.half, me.single = (1, 2.5, 3), -128, 255.0, 0.1, 1 / 3
        ctx.spawn(me)

    @model.behavior(Bird, sees=dg.All(Bird), where="id == 1", stage=1)
    def pass_on(me, others, ctx):
        o = others[0]
        ctx.set(me, mass=o.mass, eggs=o.eggs, awake=o.awake, phase=o.phase, mother=o.mother, song=o.song)
        ctx.set(me.id, tiny=o.tiny, byte=o.byte, half=o.half, single=o.single)
        ctx.spawn(
            Bird, mass=3, eggs=o.eggs, awake=True, phase=Phase.HEN, mother=o, song=[1.0, 2.5, 3.0],
            tiny=-128.0, byte=255, half=0.1, single=1 / 3,
        )  # fmt: skip

    for start in (dg.run, run_split):
        assert rows(start(model, intervals=1, compiled=compiled)) == [CHANGED, CHANGED, DEFAULTS, CHANGED, CHANGED]


def test_narrow_fields_read_as_64_bits_and_are_rounded_only_when_stored(compiled):
    model = birds(1, byte=3)

    @model.behavior(Bird, where="tiny * tiny == 10000 and byte - 5 < 0")
    def reckon(me, ctx):
        me.eggs = me.tiny * me.tiny + (me.byte - 5)
        me.single = 1 + 1e-12
        me.mass = me.single
        ctx.add(me, tiny=100)
        ctx.add(me, tiny=-190)

    (bird,) = rows(dg.run(model, intervals=1, compiled=compiled))
    assert (bird["eggs"], bird["mass"], bird["single"], bird["tiny"]) == (9998, 1 + 1e-12, 1, 10)


def test_a_vector_changed_in_place_is_an_own_write_that_others_do_not_see_and_a_lost_claim_undoes(compiled):
    model = birds(4, song=np.arange(12).reshape(4, 3), mother=[1, 0, 0, 0])

    @model.behavior(Bird, sees=dg.Via("mother"))
    def sing(me, mother, ctx):
        if me.id == 2:
            me.song = me.song[::-1]
            return
        me.song[0] += 100
        me.mass = me.song.sum() + mother[0].song[0]
        if me.id == 3:
            ctx.claim(99)

    found = dg.run(model, intervals=1, compiled=compiled).agents(Bird)
    assert found.filter(like="song").to_numpy().tolist() == [[100, 1, 2], [103, 4, 5], [8, 7, 6], [9, 10, 11]]
    assert found.mass.tolist() == [106, 112, 1.5, 1.5]


def test_reading_a_vector_is_no_conflict_and_changing_it_twice_is():
    model = birds(1)

    @model.behavior(Bird)
    def first(me, ctx):
        me.song[0] += 1

    @model.behavior(Bird)
    def second(me, ctx):
        me.mass = me.song[0]
        if ctx.interval == 2:
            me.song[1] = 1

    assert rows(dg.run(model, intervals=2, compiled=False)) == [DEFAULTS | {"mass": 1, "song_0": 2}]
    with pytest.raises(dg.RunError, match="song"):
        dg.run(model, intervals=3, compiled=False)


def test_an_enum_behaves_as_an_intenum(compiled):
    model = birds(2, phase=[Phase.EGG, Phase.HEN])

    @model.behavior(Bird)
    def hatch(me, ctx):
        me.awake = me.phase == Phase.HEN and me.phase > Phase.EGG and me.phase in (Phase.HEN,)
        me.eggs = me.phase + 1 + me.phase.value + int(me.phase)
        me.mass = me.phase * 0.5 + (10.0, 20.0)[me.phase] if me.phase == 1 else 0.0
        me.phase = Phase(1001 - me.phase)
        for phase in Phase:
            me.tiny += phase is me.phase and len(Phase) == 2
        me.single = max(me.phase, Phase.CHICK + 1) if me.phase else 0.5

    found = dg.run(model, intervals=1, compiled=compiled).agents(Bird)
    assert found[["awake", "eggs", "mass", "phase"]].to_numpy().tolist() == [[0, 4, 20.5, 1000], [1, 3001, 0, 1]]
    assert found[["tiny", "single"]].to_numpy().tolist() == [[101, 1000], [101, 2]]


def test_labels_select_agents_and_survive_compiled_copies_and_the_interpreter_can_change_them():
    model = birds(2, name=["Ünal, 'the 鳥'", ""])
    model.behavior(Bird, where="name != ''")(lambda me, ctx: ctx.spawn(me))

    @model.behavior(Bird, sees=dg.All(Bird, where="name != me.name"), where="id == 1", compiled=False)
    def rename(me, others, ctx):
        me.name = others[0].name[:4]
        ctx.set(others[0], name=me.name.upper())
        ctx.spawn(Bird, name="=1+1")

    for start in (dg.run, run_split):
        names = start(model, intervals=1).agents(Bird).name.tolist()
        assert (names[:2], sorted(names[2:])) == (["ÜNAL", "Ünal"], ["=1+1", "Ünal, 'the 鳥'"])


def test_a_field_may_share_its_name_with_an_argument(compiled):
    class Odd(dg.Agent):
        target: int
        what: int
        type: int
        n: int
        self: int
        b: int

    model = dg.Model("names")
    model.setup(lambda world, params: world.spawn(Odd, 1, type=1, n=2, self=3))

    @model.behavior(Odd)
    def act(me, ctx):
        ctx.add(me, target=4, b=6)
        ctx.spawn(Odd, what=5, self=me.self)

    found = dg.run(model, intervals=1, compiled=compiled).agents(Odd).drop(columns="id")
    assert found.to_numpy().tolist() == [[4, 0, 1, 2, 3, 6], [0, 5, 0, 0, 3, 0]]
