"""Holds a story to what the run stored, through the run's public tables alone."""

import numpy as np

from dgsim_stdb.runfile.file import RunFile


def states(run, at):
    """Every agent's type and fields at a kept interval, by id."""
    with RunFile.open(run.path) as file:
        types = sorted(file.spec().types.values(), key=lambda kind: -len(kind.covers))  # a type's own table comes last
    found = {}
    for kind in types:
        table = run.agents(kind.name, at)
        columns = {
            name: (table[[f"{name}_{n}" for n in range(field.width)]] if field.width else table[name])
            .to_numpy()
            .tolist()
            for name, field in kind.fields.items()
        }
        for agent, *values in zip(*columns.values(), strict=True):
            found[agent] = kind, dict(zip(list(columns)[1:], values, strict=True))
    return found


def assert_true(story, before, after, log):
    """Replays the story's steps on the stored state before, and must arrive at the stored state after."""
    agent = story["agent"]
    kind, start = before.get(agent) or (after.get(agent, [None])[0], None)
    now, sent = start and dict(start), []
    for step in story["steps"]:
        if step["kind"] == "born":
            assert now is None
            now = dict(step["fields"])
        if step["kind"] in ("called", "received"):
            sent += [e for e in step["effects"] if e["target"] == agent and e["outcome"] == "done"]
        if step["kind"] == "settled":
            if kind and not step["unlisted"]:
                assert_settled(kind, now, sent, step["changes"])
            sent = []
        for change in step["changes"]:
            assert repr(now[change["field"]]) == repr(change["before"])
            now[change["field"]] = change["after"]
        if step["kind"] == "removed":
            now = None
    stored = after[agent][1] if agent in after else None
    assert repr((story["before"], now, story["after"])) == repr((start, stored, stored))
    own = [effect for step in story["steps"] if step["kind"] != "received" for effect in step["effects"]]
    logged = [
        (e["name"], -1 if e["target"] is None else e["target"])
        for e in own
        if (e["kind"], e["outcome"]) == ("log", "done")
    ]
    records = log[(log.agent == agent) & (log.interval == story["interval"])]
    assert sorted(logged) == sorted(zip(records.kind, records.to, strict=True))
    for effect in (each for each in own if each["outcome"] == "done"):
        assert effect["kind"] != "remove" or effect["target"] not in after
        assert effect["kind"] != "spawn" or effect["target"] not in before


def assert_settled(kind, now, effects, changes):
    """The set that won and then the adds give each change. A position may be wrapped, and a narrow field rounded."""
    for change in (each for each in changes if each["field"] not in ("x", "y", "lon", "lat")):
        name, value = change["field"], now[change["field"]]
        mine = [each for each in effects if name in each["fields"] and name not in each["overruled"]]
        (value,) = [each["fields"][name] for each in mine if each["kind"] == "set"] or [value]
        for amount in (each["fields"][name] for each in mine if each["kind"] == "add"):
            value = np.add(value, amount)
        if kind.fields[name].kind == "label":
            assert value == change["after"]
        else:
            np.testing.assert_allclose(value, change["after"], rtol=1e-3, atol=1e-6)


def check_random_agents(run, seed, each=1, explain=None):
    """Of each type, agents to whom something happened in a random interval, if there are any. Gives their stories."""
    rng, stories = np.random.default_rng(seed), []
    at = int(rng.integers(run.intervals // 2, run.intervals))
    before, after, log = states(run, at), states(run, at + 1), run.log()
    everyone = before | after
    for name in sorted({kind.name for kind, _ in everyone.values()}):
        ids = [agent for agent, (kind, _) in everyone.items() if kind.name == name]
        changed = [a for a in ids if a not in before or a not in after or repr(before[a][1]) != repr(after[a][1])]
        for agent in rng.permutation(changed or ids)[:each].tolist():
            told = (explain or run.explain)(agent, at)
            stories.append(told.to_dict())
            assert_true(stories[-1], before, after, log)
            assert str(told).startswith(f"{name} {agent}, from interval {at} to {at + 1}")
    return stories
