"""The rules of an interval, carried out one agent at a time on dicts. It calls the very functions that dgsim does."""

import collections
import copy
import functools
import inspect
import math
from fractions import Fraction
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import dgsim as dg
from worker.search import brute_force


class Rule(NamedTuple):
    function: Any
    type: type
    sees: Any = None
    where: str | None = None
    stage: int = 0
    every: int = 1
    offset: int = 0


class ConflictError(Exception):
    """Two standing calls assigned one field. The arguments are the names of such pairs of behaviours."""


def _id(value):
    return getattr(value, "id", value)


def _plain(fields):
    return {name: np.array(v, float) if isinstance(v, tuple | np.ndarray) else _id(v) for name, v in fields.items()}


class Me:
    def __init__(self, space, frozen):
        vars(self).update(copy.deepcopy(frozen), space=space, written=set())

    def __setattr__(self, name, value):
        vars(self).update(_plain({name: value}))
        self.written.add(name)

    def move(self, dx, dy):
        self.x, self.y = brute_force.moved(self.space, (self.x, self.y), dx, dy)


class Call:
    """The `ctx` of one call, which notes its effects."""

    def __init__(self, world, rule, frozen):
        self.rule, self.frozen, self.me = rule, frozen, Me(world.space, frozen)
        self.interval, self.params = world.interval, world.words["params"]
        self.metrics = SimpleNamespace(**world.metrics[-1])
        self.adds, self.sets, self.removals, self.spawns, self.logs = [], [], [], [], []
        self.claimed, self.priority, self.slots = set(), 0.0, 1

    def add(self, target, /, **amounts):
        self.adds.append((_id(target), _plain(amounts)))

    def set(self, target, /, **values):
        self.sets.append((_id(target), _plain(values)))

    def remove(self, target, /):
        self.removals.append(_id(target))

    def claim(self, *targets, priority=0.0, slots=1):
        self.claimed, self.priority, self.slots = set(map(_id, targets)), priority, slots

    def log(self, kind, to=None, value=0.0):
        self.logs.append((self.interval, kind, self.me.id, dg.NOBODY if to is None else _id(to), float(value)))

    def spawn(self, what, /, **values):
        if what is self.me:
            born = {name: getattr(self.me, name) for name in self.frozen}
        else:
            declared = [name for base in what.__mro__[:-2] for name in inspect.get_annotations(base)]
            born = {name: getattr(what, name) for name in declared} | {"type": what}
            born |= {} if issubclass(what, dg.Link) else {"x": self.me.x, "y": self.me.y}
        self.spawns.append(copy.deepcopy(born) | _plain(values))


class World:
    """`chance` answers what the rules leave open: `id_of(newborn)`, and `winner(interval, target, sets)`."""

    def __init__(self, space, agents, rules, metrics, words, chance):
        self.space, self.agents, self.words = space, agents, words
        self._rules, self._declared_metrics, self._chance = rules, metrics, chance
        self.interval, self.log, self.metrics = 0, [], []
        self.happened = collections.Counter()
        self._measure()

    def advance(self):
        for stage in sorted({rule.stage for rule in self._rules}):
            due = [r for r in self._rules if r.stage == stage and self.interval % r.every == r.offset]
            calls = [
                self._call(rule, me)
                for _, me in sorted(self.agents.items())
                for rule in sorted(due, key=lambda rule: rule.function.__name__)
                if issubclass(me["type"], rule.type) and brute_force.holds(rule.where, me, self.words)
            ]
            self._barrier([call for call in calls if self._stands(call, calls)])
        self.interval += 1
        self._measure()

    def _call(self, rule, me):
        call, offset = Call(self, rule, me), functools.partial(brute_force.offset_between, self.space)
        seen = []
        if rule.sees:
            found = brute_force.find(rule.sees, me, self.agents.values(), self.words, lambda a, b: offset(a, b)[2])
            offsets = (dict(zip(("dx", "dy", "distance"), offset(me, other), strict=True)) for other in found)
            seen = [[SimpleNamespace(**other, **apart) for other, apart in zip(found, offsets, strict=True)]]
        rule.function(call.me, *seen, call)
        return call

    def _stands(self, call, calls):
        for target in call.claimed:
            rivals = [other for other in calls if target in other.claimed and other is not call]
            assert all(other.priority != call.priority for other in rivals), "a lot would decide"
            if target not in self.agents or sum(other.priority > call.priority for other in rivals) >= call.slots:
                self.happened["a lost claim" if target in self.agents else "a claim on the dead"] += 1
                return False
        return True

    def _barrier(self, calls):
        self._write(calls)
        sets = collections.defaultdict(list)
        for target, values in self._on_the_living(pair for call in calls for pair in call.sets):
            sets[target].append(values)
        for target, rivals in sets.items():
            self.happened["rival sets"] += len(rivals) > 1
            self.agents[target] |= self._chance.winner(self.interval, target, rivals)
        for target, amounts in self._on_the_living(pair for call in calls for pair in call.adds):
            self.agents[target] |= {name: self.agents[target][name] + amount for name, amount in amounts.items()}
        for call in calls:
            self.log += call.logs
            for target in call.removals:
                self.happened["a removal"] += self.agents.pop(target, None) is not None
        for born in (born for call in calls for born in call.spawns):
            self.happened["a birth"] += 1
            born["id"] = self._chance.id_of(born)
            self.agents[born["id"]] = born
        for link in [agent for agent in self.agents.values() if issubclass(agent["type"], dg.Link)]:
            if not (link["source"] in self.agents and link["target"] in self.agents):
                is_new = any(link is born for call in calls for born in call.spawns)
                self.happened["a link born loose" if is_new else "a link that lost an end"] += 1
                del self.agents[link["id"]]

    def _write(self, calls):
        writers, conflicts = {}, set()
        for call in calls:
            for name in call.me.written:
                first = writers.setdefault((call.me.id, "x" if name == "y" else name), call)
                if first is not call:
                    conflicts.add((first.rule.function.__name__, call.rule.function.__name__))
                self.agents[call.me.id][name] = getattr(call.me, name)
        if conflicts:
            raise ConflictError(*conflicts)

    def _on_the_living(self, effects):
        for target, values in effects:
            if target in self.agents:
                yield target, values
            elif target != dg.NOBODY:
                self.happened["an effect on the dead"] += 1

    def _measure(self):
        values = {}
        for name, metric in self._declared_metrics.items():
            values[name] = eval(metric, {}, values) if isinstance(metric, str) else self._value(metric)
        self.metrics.append(values)

    def _value(self, metric):
        if isinstance(metric, dg.Logged):
            return sum(record[:2] == (self.interval - 1, metric.kind) for record in self.log)
        agents = [agent for agent in self.agents.values() if issubclass(agent["type"], metric.type)]
        agents = [agent for agent in agents if brute_force.holds(metric.where, agent, self.words)]
        if isinstance(metric, dg.Count):
            return len(agents)
        numbers = [agent[metric.field] for agent in agents]
        if isinstance(metric, dg.Sum):
            return float(sum(map(Fraction, numbers)))
        if isinstance(metric, dg.Mean):
            return float(sum(map(Fraction, numbers)) / len(numbers)) if numbers else math.nan
        return (min if isinstance(metric, dg.Min) else max)(numbers, default=math.nan)
