"""`explain` tells what happened, or refuses."""

import json

import numpy as np
import pytest

import dgsim as dg
from cli.command import dgsim
from dgsim.running.launch import Execution, resume_run
from dgsim.watcher import Watcher
from engine import hive
from explaining import pasture
from explaining.accounting import assert_true, states

LOSER = """\
Wolf 1, from interval 0 to 1
  nothing changed: x = 2, y = 1, energy = 10, rank = 1, mood = CALM, foe = Wolf 2

Stage 0
  eat was undone, as it lost a claim
    with params.gain = 5
    saw 1 Sheep within 1
      Sheep 3 (wool = 0), 0.5 away
    picked Sheep 3 in line 31: prey = sheep.pick()
    claimed Sheep 3 (priority 1) and lost to Wolf 0 (priority 2)
    would have changed energy: 10 -> 15
    would have removed Sheep 3
  roam was skipped: it needs rank == 0, but rank = 1

Stage 1
  bite
    added -1 to the energy of Wolf 2
    set foe = Wolf 1, mood = ANGRY for Wolf 2, but lost the draw to Wolf 0 (in bite)"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return dg.run(pasture.written(tmp_path_factory.mktemp("pasture")))


def told(run, agent, at):
    return [line.strip() for line in str(run.explain(agent, at)).splitlines()]


def test_a_lost_claim_and_a_lost_draw_name_the_winner(run):
    assert str(run.explain(1, 0)) == LOSER
    assert run.agents("Wolf", 1).foe[2] == 0


def test_what_others_did_a_birth_a_death_and_events_are_told(run):
    assert {
        "x: 9.5 -> 0.5",
        "added 0 to the energy of agent 77, in vain: no such agent lives",
        "Wolf 0, in bite, added -2 to its energy, and set its foe to Wolf 0 and its mood to ANGRY",
        "energy: 10 -> 7",
    } <= set(told(run, 2, 0))
    assert told(run, 3, 0)[-3:] == [
        "Wolf 0, in eat, claimed it (priority 2) and won, and removed it",
        "Wolf 1, in eat, claimed it (priority 1) and lost to Wolf 0 (priority 2), and would have removed it",
        "it was removed",
    ]
    assert {"spawned Sheep 5 with wool = 0.5", "logged 'lamb', with the value 3"} <= set(told(run, 4, 0))
    assert "breed was not due: it runs every 2 intervals, and next in 2" in told(run, 4, 1)
    lamb = run.explain(5, 0).to_dict()
    born, first, second = lamb["steps"]
    assert (born["kind"], born["by"], born["rule"], born["fields"]["wool"]) == ("born", 4, "breed", 0.5)
    assert [(each["time"], each["by"], each["changes"][0]["after"]) for each in (first, second)] == [
        (0, 4, 1.75),
        (0.75, 5, 3),
    ]
    assert first["draws"][0]["value"] == second["value"]
    assert lamb["pending"] == [{"time": 1.5, "handler": "grow", "sender": 5, "value": second["draws"][0]["value"]}]


def test_the_interpreter_and_intervals_that_were_not_kept_give_the_same_story(run, tmp_path):
    sparse = dg.run(pasture.written(tmp_path), 2, keep_every=4, compiled=False)
    resume_run(sparse.path, Execution(6, compiled=True), Watcher())
    for agent, at in ((1, 0), (5, 0), (2, 1), (4, 2), (6, 3), (4, 5)):
        assert sparse.explain(agent, at).to_dict() == run.explain(agent, at).to_dict()


def test_interventions_are_part_of_the_story_in_a_run_and_in_its_fork(tmp_path):
    live = dg.start(hive.written(tmp_path), 8, paused=True, compiled=False)
    new = hive.meddle(live)
    with pytest.raises(dg.InputError, match=r"can't be checked yet\. Pause the run, or ask again later"):
        live.explain(0, 5)
    live.play()
    fork = live.wait().fork(4, {"gain": 3}, keep_every=3)
    for run, at, agents in ((live, 3, (0, 1, new[0])), (live, 5, new)):
        for agent in agents:
            assert_true(run.explain(agent, at).to_dict(), states(run, at), states(run, at + 1), run.log())
    assert {"someone set job=busy, name=Maya of agent 0", "job: IDLE -> BUSY"} <= set(told(live, 0, 3))
    assert told(live, 1, 3)[-1] == "someone removed agent 1"
    assert [sum("fired 'Call'" in line for line in told(live, agent, 5)) for agent in (*new, 6)] == [1, 2, 0]
    assert {"someone set gain=3", "pollen: 13 -> 16"} <= set(told(fork, 2, 4))
    assert {"with params.gain = 3", "pollen: 16 -> 19"} <= set(told(fork, 2, 5))
    assert "pollen: 2 -> 3" in told(fork, 2, 2)


def test_a_fork_with_another_seed_tells_its_own_draws(run):
    fork = run.fork(2, intervals=3, seed=9)
    assert "someone changed the seed to 9" in told(fork, 4, 2)
    assert fork.explain(4, 2).to_dict()["steps"][1]["draws"] != run.explain(4, 2).to_dict()["steps"][0]["draws"]


def test_only_holds(tmp_path):
    run = dg.run(pasture.written(tmp_path), 1, only=["breed"], compiled=False)
    assert told(dg.open(run.path), 4, 0)[-1] == "grow at time 0, was dropped: the run's only leaves it out"
    assert told(run, 0, 0)[-1] == "No rule was called for it, and nobody did anything to it."


@pytest.mark.parametrize("deed", ["me.v = world[0]", "ctx.log('seen', value=world[0])"])
def test_a_run_that_comes_out_otherwise_is_refused_even_where_nothing_was_kept(deed):
    class Thing(dg.Agent):
        v: int

    model, world = dg.Model("fickle"), type("Outside", (), {"__getitem__": lambda *_: next(readings)})()
    exec(f"def read(me, ctx): {deed}", names := {"world": world})
    model.behavior(Thing, compiled=False)(names["read"])
    readings = iter([1] * 4)
    run = dg.run(model, 4, keep_every=4, compiled=False, setup=lambda world, params: world.spawn(Thing))
    readings = iter([1] * 4)
    assert run.explain(0, 1).to_dict()["agent"] == 0
    readings = iter([1, 2, 2, 2])
    with pytest.raises(dg.RunError, match=r"gives other (agents' values at interval 4|log records at interval 2)"):
        run.explain(0, 1)


def test_a_crowd_on_threads_is_counted_where_it_is_too_long_to_list():
    class Fan(dg.Agent):
        gifts: int
        seat: bool

    model = dg.Model("fans", space=dg.Plane(100, 100))

    @model.setup
    def setup(world, params):
        world.spawn(Fan, 20_000, x=world.rng.uniform(0, 100, 20_000), y=world.rng.uniform(0, 100, 20_000))

    @model.behavior(Fan, sees=dg.Near(Fan, 2))
    def rush(me, near, ctx):
        ctx.claim(0, slots=1500)
        ctx.add(0, gifts=1)
        me.seat = True

    run = dg.run(model, 1)
    fans = run.agents("Fan")
    assert "gifts: 0 -> 1500" in told(run, 0, 0)
    for fan in (fans[fans.seat].iloc[-1], fans[~fans.seat].iloc[-1]):
        (call,) = run.explain(fan.id, 0).to_dict()["steps"]
        claim, near = call["effects"][0], fans.id[np.hypot(fans.x - fan.x, fans.y - fan.y) <= 2]
        assert (claim["outcome"], claim["ahead"] < 1500) == ("won" if fan.seat else "lost", fan.seat)
        assert fans.seat[[rival["agent"] for rival in claim["rivals"]]].sum() == 5 * (not fan.seat)
        assert sorted(call["saw"][0]["agents"]) == [each for each in near if each != fan.id]
    steps = run.explain(0, 0).to_dict()["steps"]
    assert sum(step["kind"] == "received" for step in steps) + steps[-1]["unlisted"] == 19_999


@pytest.mark.parametrize(
    ("agent", "at", "message"),
    [
        (3, 2, "Agent 3 was not alive in interval 2: it had been removed. Give the interval 0."),
        (6, 0, "Agent 6 was not alive in interval 0: it was not born yet. Give an interval from 2 to 5."),
        (999, 0, "The run has no agent 999. Its ids are 0 to 11."),
        (-1, 0, "The run has no agent -1."),
        (0, 6, "The run has no interval that began at 6: it ends at 6. Give one from 0 to 5."),
        (0, -1, "no interval that began at -1"),
        ("0", 1, "An agent's id is a whole number, not '0'."),
        (0, 1.5, "An interval is a whole number, not 1.5."),
    ],
)
def test_a_question_with_no_answer_gets_the_cause_and_the_fix(run, agent, at, message):
    with pytest.raises(dg.InputError) as refusal:
        run.explain(agent, at)
    assert message in str(refusal.value)


def test_a_notebook_gets_the_same_words_and_a_label_stays_text(run):
    html = run.explain(3, 0)._repr_html_()
    assert "&lt;b&gt;Dolly" in html
    assert "<b>" not in html
    assert ">it was removed<" in html


def test_the_command_prints_only_the_story_whatever_the_model_prints(tmp_path):
    (tmp_path / "loud.py").write_text(pasture.SOURCE.replace("me.move(1, 0)", "print('howl')"))
    run = dg.run(tmp_path / "loud.py", 1, out=tmp_path / "a.dgsim", compiled=False)
    assert dgsim(tmp_path, "explain", "a.dgsim", "--agent", 1, "--at", 0).stdout == f"{LOSER}\n"
    printed = dgsim(tmp_path, "explain", "a.dgsim", "--agent", 4, "--at", 0, "--json").stdout
    assert json.loads(printed) == json.loads(json.dumps(run.explain(4, 0).to_dict()))


def test_links_a_together_behaviour_and_a_cancel_are_told():
    class Person(dg.Agent):
        age: int
        share: float

    class Friend(dg.Link):
        source: dg.Ref["Person"]
        target: dg.Ref["Person"]
        years: int

    model = dg.Model("club")

    @model.event(Person)
    def leave(me, ctx):
        ctx.remove(me)

    @model.setup
    def setup(world, params):
        world.spawn(Person, 4, age=[30, 10, 90, 8])
        world.spawn(Friend, 2, source=0, target=[1, 2], years=[1, 7])
        world.schedule(leave, [0.5, 2, 3], to=[2, 0, 0])

    @model.behavior(Person, sees=dg.Linked(Friend, where="link.years > 5"), where="age > 0 and ctx.interval < 1")
    def stay(me, friends, ctx):
        if len(friends):
            ctx.cancel(leave)

    @model.behavior(Person, sees=dg.All(Person, where="age < 18"), where="age >= 18", together=True, stage=1)
    def divide(adults, children, ctx):
        adults.share = adults.age / adults.age.sum()
        ctx.add(children.id, share=adults.share)

    run = dg.run(model, 1, compiled=False, only=[divide, leave])
    assert told(run, 0, 0)[5:13] == [
        "divide for 2 agents together",
        "saw 2 Person in all where age < 18",
        "Person 1 (age = 10, share = 0)",
        "Person 3 (age = 8, share = 0)",
        "share: 0 -> 0.25",
        "added 0.25 to the share of Person 1",
        "",
        "Still to come",
    ]
    assert {"divide was skipped: it needs age >= 18, but age = 8", "Person 2, in divide, added 0.75 to its share"} <= {
        *told(run, 3, 0)
    }
    assert told(run, 5, 0)[-1] == "it vanished with Person 2"
    run = dg.run(model, 2, compiled=False, only=[stay, leave])
    assert told(run, 0, 0)[-3:] == [
        "saw 1 Person through Friend where link.years > 5",
        "Person 2, by Friend 5 (years = 7)",
        "cancelled leave at time 2 and time 3",
    ]
    assert told(run, 0, 1)[-1] == "stay was skipped: it needs ctx.interval < 1, but ctx.interval = 1"
