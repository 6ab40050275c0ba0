"""Links in whole runs: large ones, interventions, and mistakes. test_random_models.py holds them to the rules."""

from pathlib import Path

import pytest

import dgsim as dg
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.stores import memory_store
from engine.splitting import run_split

CLUB = Path(__file__).with_name("club.py")


def test_a_mended_adjacency_gives_what_a_shuffle_and_a_new_one_do(monkeypatch):
    """Its members are so many that `Near` reorders them. The first run saves memory as a far larger one would."""
    monkeypatch.setattr(memory_store, "_LARGE_STATE_BYTES", 0)
    options = {"params": {"members": 18_000}, "keep_every": 3}
    with monkeypatch.context() as patch:
        patch.setattr("dgsim.setup.creation._MANY_ROWS", 0)
        whole = dg.run(CLUB, 5, threads=2, **options)
    assert whole.metrics().members.diff().min() < 0 < whole.metrics().members.diff().max()
    assert dg.run(CLUB, 5, chunk_size=8192, **options).digest() == whole.digest()
    assert whole.fork(3, intervals=5).digest() == whole.digest()
    with RunFile.open(whole.path) as file:
        assert file.spec().format == 2


def meddled(**options):
    live = dg.start(CLUB, 4, paused=True, compiled=False, **options)
    live.step()
    before, (first, second, *_) = live.agents("Friend"), live.agents("Member").id
    link = int(before.id[0])
    for act, message in [
        (lambda: live.spawn("Friend", source=first), "row 0: the link has no target. Give the id of a Member"),
        (lambda: live.spawn("Friend", source=first, target=30), "must be the id of a Member, and agent 30 is a Hall"),
        (lambda: live.spawn("Friend", 2, source=[first, 9999], target=first), "row 1: .* no agent has the id 9999"),
        (lambda: live.set(link, target=first), "Friend.target can't be changed"),
    ]:
        with pytest.raises(dg.InputError, match=message):
            act()
    live.set(link, strength=7)
    live.spawn("Friend", 2, source=first, target=[first, second])
    live.remove(second)
    live.step()
    links, members = live.agents("Friend"), live.agents("Member")
    assert second in {*before.source, *before.target} and second not in {*members.id}
    assert {*links.source, *links.target} <= {*members.id}
    live.play()
    return live.wait()


def test_interventions_keep_every_link_between_the_living(cluster, monkeypatch):
    here = meddled()
    assert len(here.interventions()) == 3
    assert meddled(cluster=True, chunk_size=16).digest() == here.digest()
    monkeypatch.setattr(memory_store, "_LARGE_STATE_BYTES", 0)
    monkeypatch.setattr("dgsim_shared.records.tasks.SMALL_ROWS", 0)
    assert meddled().digest() == here.digest()


class Person(dg.Agent):
    ill: bool
    tie: dg.Ref["Friend"]


class Dog(dg.Agent):
    link: int


class Friend(dg.Link):
    source: dg.Ref["Person"]
    target: dg.Ref["Person"]
    strength: float = 1.0


class Walks(dg.Link):
    source: dg.Ref["Person"]
    target: dg.Ref["Dog"]


def run_with(kind, rule, start=dg.run, compiled=False, **declared):
    model = dg.Model("pair")
    model.show(Walks)
    model.behavior(kind, **declared)(rule)

    @model.setup
    def setup(world, params):
        ann, bob, _ = world.spawn(Person, 3, ill=[False, True, False])
        world.set([ann, bob], tie=world.spawn(Friend, 2, source=ann, target=bob, strength=[2, 3]))
        world.spawn(Dog)

    return start(model, intervals=1, compiled=compiled)


def assigns(me, ctx):
    me.target = 2


def sets_by_ref(me, ctx):
    ctx.set(me.tie, source=2)


def sets_seen(me, friends, ctx):
    for other in friends:
        ctx.set(other.link, target=me)


def spawns_half(me, ctx):
    ctx.spawn(Friend, source=me)


def spawns_wrong(me, ctx):
    ctx.spawn(Walks, source=me, target=me)


def reads_link(me, others, ctx):
    me.ill = others[0].link.strength > 1


def skips_link(me, friends, ctx):
    me.ill = any(other.strength > 1 for other in friends)


def assigns_seen(me, friends, ctx):
    for other in friends:
        other.link.strength = 2


def asks_is(me, friends, ctx):
    me.ill = len(friends) > 0 and friends[0] is me


def looks(me, seen, ctx):
    pass


@pytest.mark.parametrize(
    ("kind", "rule", "declared", "message"),
    [
        (Friend, assigns, {}, "Friend.target can't be changed, since a link's ends are fixed. Remove it"),
        (Friend, assigns, {"compiled": True}, "Friend.target can't be changed"),
        (Friend, assigns, {"together": True}, "Friend.target can't be changed"),
        (Person, sets_by_ref, {}, "sets_by_ref failed .* Friend.source can't be changed"),
        (Person, sets_by_ref, {"start": run_split}, "sets_by_ref failed .* Friend.source can't be changed"),
        (Person, sets_seen, {"sees": dg.Linked(Friend)}, "Friend.target can't be changed"),
        (Person, spawns_half, {}, "A Friend needs both its ends: give source= and target="),
        (Person, spawns_wrong, {}, "The target of a Walks is a Dog, and not a Person"),
        (Person, reads_link, {"sees": dg.All(Person)}, "Only an agent that dg.Linked has found has `.link`"),
        (Person, skips_link, {"sees": dg.Linked(Friend)}, "Write other.link.strength"),
        (Person, assigns_seen, {"sees": dg.Linked(Friend)}, r"Use ctx.set\(other.link, strength="),
        (Person, asks_is, {"sees": dg.Linked(Friend), "compiled": True}, "with ==, and not with `is`"),
        (Person, looks, {"sees": dg.Linked(Person)}, "takes a class that extends dg.Link"),
        (Person, looks, {"sees": dg.Linked(Friend, "up")}, '"both", "out" or "in", not \'up\''),
        (Dog, looks, {"sees": dg.Linked(Walks)}, 'Walks links a Person to a Dog. For a Dog, give direction="in"'),
        (Dog, looks, {"sees": dg.Linked(Friend)}, "A Dog is at neither end"),
        (Person, looks, {"sees": dg.Linked(Walks, "out")}, "Dog.link needs another name"),
        (Person, looks, {"sees": dg.Linked(Friend, where="strength > 1")}, "Write the link's field as link.strength"),
        (Person, looks, {"sees": dg.Linked(Friend, where="link.strenth > 1")}, "Did you mean 'strength'"),
    ],
)
def test_a_mistake_is_named(kind, rule, declared, message):
    with pytest.raises(dg.Error, match=message):
        run_with(kind, rule, **declared)


def test_an_agent_is_seen_once_for_each_link_and_each_sight_keeps_its_own():
    kept = {}
    run_with(Person, lambda me, seen, ctx: kept.update({me.id: list(seen)}), sees=dg.Linked(Friend))
    assert {me: [(each.id, each.link.id, each.link.strength) for each in seen] for me, seen in kept.items()} == {
        0: [(1, 3, 2.0), (1, 4, 3.0)],
        1: [(0, 3, 2.0), (0, 4, 3.0)],
        2: [],
    }


@pytest.mark.parametrize("start", [dg.run, run_split])
def test_a_link_is_dropped_unless_both_ends_outlive_the_barrier_as_their_type(start):
    def befriend(people, ctx):
        for target in (2, 1, 5, dg.NOBODY):
            ctx.spawn(Friend, source=people, target=target, mask=people.id == 0)
        ctx.remove(people, mask=people.ill)

    assert run_with(Person, befriend, start, together=True).agents(Friend).to_numpy().tolist() == [[6, 0, 2, 1]]
