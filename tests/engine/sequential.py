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
    together: bool = False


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
        self.time, self.scheduled, self.cancelled = world.interval, [], set()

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

    def schedule(self, handler, after, value=0.0):
        self.scheduled.append((self.time + after, self.time, handler, value))

    def cancel(self, handler):
        self.cancelled.add(handler)

    def spawn(self, what, /, **values):
        if what is self.me:
            born = {name: getattr(self.me, name) for name in self.frozen}
        else:
            declared = [name for base in what.__mro__[:-2] for name in inspect.get_annotations(base)]
            born = {name: getattr(what, name) for name in declared} | {"type": what}
            born |= {} if issubclass(what, dg.Link) else {"x": self.me.x, "y": self.me.y}
        self.spawns.append(copy.deepcopy(born) | _plain(values))


class Together:
    """The `ctx` of a `together` behaviour, which hands entry i of each effect to agent i's own call."""

    def __init__(self, calls, seen):
        self.interval, self.params, self.metrics, self._calls = (
            calls[0].interval,
            calls[0].params,
            calls[0].metrics,
            calls,
        )
        self._us = self._columns([call.frozen for call in calls])
        calls[0].rule.function(self._us, self._columns(seen), self)
        self._assign()

    def __getattr__(self, effect):
        def each(*arguments, mask=True, **named):
            self._assign()
            for place, call in enumerate(self._calls):

                def entry(value, place=place, me=call.me):
                    return me if value is self._us else value[place] if isinstance(value, np.ndarray) else value

                if entry(mask):
                    getattr(call, effect)(*map(entry, arguments), **{name: entry(v) for name, v in named.items()})

        return each

    def _columns(self, agents):
        names = self._calls[0].frozen.keys() - {"type"}
        names = [name for name in names if all(name in agent for agent in agents)]
        return SimpleNamespace(**{name: np.array([agent[name] for agent in agents]) for name in names})

    def _assign(self):
        for name, values in vars(self._us).items():
            for call, value in zip(self._calls, values.tolist(), strict=True):
                if not np.array_equal(value, getattr(call.me, name)):
                    setattr(call.me, name, value)


class World:
    """`chance` answers what the rules leave open: `id_of(newborn)`, and `winner(interval, target, sets)`."""

    def __init__(self, space, agents, rules, metrics, words, chance):
        self.space, self.agents, self.words = space, agents, words
        self._rules, self._declared_metrics, self._chance = rules, metrics, chance
        self.interval, self.log, self.metrics = 0, [], []
        self.pending, self.groups = collections.defaultdict(list), []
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
            for rule in due:
                if rule.together and (its := [call for call in calls if call.rule is rule]):
                    self.happened["a call for all"] += 1
                    Together(its, brute_force.eligible(rule.sees, {"id": None}, self.agents.values(), self.words))
            self._barrier([call for call in calls if self._stands(call, calls)])
        self._handle_events()
        self.interval += 1
        self._measure()

    def _call(self, rule, me):
        call, offset = Call(self, rule, me), functools.partial(brute_force.offset_between, self.space)
        if rule.together:
            return call
        seen = []
        if rule.sees:
            found = brute_force.find(rule.sees, me, self.agents.values(), self.words, lambda a, b: offset(a, b)[2])
            offsets = (dict(zip(("dx", "dy", "distance"), offset(me, other), strict=True)) for other in found)
            seen = [[SimpleNamespace(**other, **apart) for other, apart in zip(found, offsets, strict=True)]]
        rule.function(call.me, *seen, call)
        return call

    def _handle_events(self):
        """Handlers here touch only their own agent. Of events with the same times, the one listed first runs first."""
        logs = []
        for agent in sorted(self.agents):
            while due := [event for event in self.pending[agent] if event[0] < self.interval + 1]:
                self.pending[agent].remove(event := min(due, key=lambda event: event[:2]))
                call = Call(self, Rule(event[2].function, dg.Agent), self.agents[agent])
                call.time, call.value = event[0], event[3]
                call.rule.function(call.me, call)
                self._write([call])
                self._reschedule([call])
                logs += [(call.time, record) for record in call.logs]
        self.log += [record for _, record in sorted(logs, key=lambda pair: pair[0])]

    def _reschedule(self, calls):
        for call in calls:
            before = self.pending[call.me.id]
            self.pending[call.me.id] = [event for event in before if event[2] not in call.cancelled]
            self.happened["a cancelled event"] += len(before) - len(self.pending[call.me.id])
        for call in calls:
            self.pending[call.me.id] += call.scheduled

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
        self._reschedule(calls)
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
            if by := getattr(metric, "by", None):
                for key in sorted(
                    {agent[by] for agent in self.agents.values() if issubclass(agent["type"], metric.type)}
                ):
                    self.groups.append((self.interval, name, key, self._value(metric, key)))
        self.metrics.append(values)

    def _value(self, metric, group=None):
        if isinstance(metric, dg.Logged):
            return sum(record[:2] == (self.interval - 1, metric.kind) for record in self.log)
        agents = [agent for agent in self.agents.values() if issubclass(agent["type"], metric.type)]
        agents = [agent for agent in agents if brute_force.holds(metric.where, agent, self.words)]
        agents = [agent for agent in agents if group is None or agent[metric.by] == group]
        if isinstance(metric, dg.Count):
            return len(agents)
        numbers = [agent[metric.field] for agent in agents]
        if isinstance(metric, dg.Sum):
            return float(sum(map(Fraction, numbers)))
        if isinstance(metric, dg.Mean):
            return float(sum(map(Fraction, numbers)) / len(numbers)) if numbers else math.nan
        return (min if isinstance(metric, dg.Min) else max)(numbers, default=math.nan)
