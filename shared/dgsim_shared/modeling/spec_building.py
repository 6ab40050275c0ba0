"""Resolves a model's declarations against its parameters, checks them, and gives the `Spec` of a run."""

import datetime
import enum
import functools
from types import FunctionType
from typing import Any, get_args

import msgspec
import numpy as np
import pydantic_core

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.modeling import declarations as declared
from dgsim_shared.modeling.agents import Agent, Link, fields_of
from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.modeling.dates import span_s
from dgsim_shared.modeling.error_lines import blaming
from dgsim_shared.modeling.icons import embedded
from dgsim_shared.modeling.links import check_link_class, far_type
from dgsim_shared.modeling.model import Declared, DeclaredBehavior, Handler, Model, check_agent_type
from dgsim_shared.modeling.params import Params, watched
from dgsim_shared.modeling.time_zones import local_start, zone_of
from dgsim_shared.modeling.used_agent_types import agent_classes
from dgsim_shared.number_checks import number, whole
from dgsim_shared.records.clock import NEEDS_START
from dgsim_shared.records.kinds import FIELD, QUERIES, RANK, SPACES
from dgsim_shared.records.spec import EVENT_STAGE, AgentType, Behavior, Event, Field, Metric, Query, Space, Spec

MAX_GRID_SIDE = 2**31
MIN_PLANE_SIDE, MAX_PLANE_SIDE = 1e-100, 1e150
"""A float must hold the square of any distance."""
MAX_PLANE_RATIO = 1e18
"""A search counts its reach along the long side in cells of the short one, in 64 bits."""
MAX_DT = 1e150


def resolve(value: Any, params: Params) -> Any:
    try:
        return value(params) if isinstance(value, FunctionType) else value
    except AttributeError as error:
        if error.obj is not params:
            raise
        raise InputError(
            f"A function in a declaration is given the parameters, which have no {error.name!r}. "
            f'{suggest(str(error.name), type(params).model_fields)} A condition on agents is text: where="age > 65".'
        ).with_traceback(error.__traceback__) from None


def describe(model: Model, params: Params, seed: int, only: tuple[str, ...] | None = None) -> Spec:
    """The spec, as yet without layers and source."""
    spec, shows = _with_zone(describe_rules(model, params, seed, only), model, params), {}
    for cls, show in model._shows.items():
        with blaming(fallback=show.place):
            style = {key: resolve(value, params) for key, value in show.value.items()}
            if "icon" in style:
                style["icon"] = embedded(style["icon"])
            shows[cls.__name__] = pydantic_core.to_jsonable_python(style)
    return msgspec.structs.replace(
        spec,
        shows=shows,
        charts=tuple(dict.fromkeys(_chart(chart, params) for chart in model._charts)),
        gauges=dict(_gauge(gauge, params, list(model._metrics)) for gauge in model._gauges),
    )


def describe_rules(model: Model, params: Params, seed: int, only: tuple[str, ...] | None) -> Spec:
    """Without the display, either. So it reads no file, and a worker can do it."""
    (for_space, read_by_space), (for_dt, read_by_dt) = watched(params), watched(params)
    with blaming(fallback=model._place):
        space, classes = _space(model._space, for_space), agent_classes(model)
        dt = number(span_s(resolve(model._dt, for_dt)), "dt", above=True, most=MAX_DT)
        start = _start(model, params)
    types = {name: _agent_type(cls, classes, space) for name, cls in classes.items()}
    enums = {str(f.to): f.members for kind in types.values() for f in kind.fields.values() if f.kind == "enum"}
    for _, value in params:
        if isinstance(value, enum.Enum):
            enums[type(value).__name__] = {m.name: m.value for m in type(value) if isinstance(m.value, int)}
    spec = Spec(
        name=model.name,
        space=space,
        dt=dt,
        start=start.isoformat() if start else None,
        types=types,
        behaviors=(),
        metrics=(),
        stop_when=(),
        shows={},
        params=_storable(params),
        params_schema=_schema_of(type(params)),
        enums=enums,
        seed=seed,
        only=only,
        fixed_params=dict.fromkeys(sorted(read_by_space), "the space") | dict.fromkeys(sorted(read_by_dt), "dt"),
    )
    rules = _Rules(spec, params)
    behaviors, metrics, stops = [], list[Metric](), []
    for name, behavior in sorted(model._behaviors.items()):
        with blaming(f"Behaviour {name}: ", behavior.place):
            behaviors += [rules.behavior(name, behavior)] if spec.has(name) else []
    events: list[Event] = []
    for name, handler in sorted(model._events.items()):
        with blaming(f"Handler {name}: ", handler.place):
            events.append(rules.event(name, handler, events))
    for name, metric in model._metrics.items():
        with blaming(f"Metric {name}: ", metric.place):
            metrics.append(rules.metric(name, resolve(metric.value, params), metrics))
    for stop in model._stops:
        with blaming(fallback=stop.place):
            stops.append(resolve(stop.value, params))
            Condition(stops[-1], spec, model._metrics)
    return msgspec.structs.replace(
        spec, behaviors=tuple(behaviors), metrics=tuple(metrics), stop_when=tuple(stops), events=tuple(events)
    )


def _start(model: Model, params: Params) -> datetime.date | None:
    if isinstance(start := resolve(model._start, params), np.datetime64) and not np.isnat(start):
        start = start.astype("M8[us]").item()
    if start is not None and not (isinstance(start, datetime.date) and start == start):
        raise InputError(f"`start` takes a datetime, not {start!r}.")
    return start


def _with_zone(spec: Spec, model: Model, given: Params) -> Spec:
    with blaming(fallback=model._place):
        params, read = watched(given)
        name = resolve(model._timezone, params)
        spec = msgspec.structs.replace(spec, fixed_params=dict.fromkeys(sorted(read), "timezone") | spec.fixed_params)
        if name is None:
            return spec
        if (start := _start(model, given)) is None:
            raise InputError(f"`timezone` is set. {NEEDS_START}")
        zone = zone_of(name)
        spec = msgspec.structs.replace(spec, start=local_start(start, zone).isoformat(), zone=zone)
    return with_fixed_start(spec, model, given)


def with_fixed_start(spec: Spec, model: Model, given: Params) -> Spec:
    """For a run in which a date has been counted from the start."""
    params, read = watched(given)
    resolve(model._start, params)
    fixed = dict.fromkeys(sorted(read), "`start`, from which dates have been counted,")
    return msgspec.structs.replace(spec, fixed_params=fixed | spec.fixed_params)


@functools.lru_cache(8)
def _schema_of(declared: type[Params]) -> dict[str, Any]:
    """It would take longer than the rest of a spec."""
    return declared.model_json_schema()


def _storable(params: Params) -> dict[str, Any]:
    values = params.model_dump(mode="json")
    for name, value in values.items():
        try:
            msgspec.msgpack.encode(value)
        except (OverflowError, UnicodeError):
            raise InputError(
                f"Parameter {name} can't be stored. A whole number must fit in 64 bits, and text be valid Unicode."
            ) from None
    return values


def _chart(chart: Declared, params: Params) -> str:
    with blaming(fallback=chart.place):
        if not isinstance(kind := resolve(chart.value, params), str) or not kind:
            raise InputError(f'A chart takes the kind that ctx.log is given, as in model.chart("stock"), not {kind!r}.')
    return kind


def _gauge(gauge: Declared, params: Params, metrics: list[str]) -> tuple[str, str | None]:
    with blaming(fallback=gauge.place):
        metric, color = (resolve(value, params) for value in gauge.value)
        if metric not in metrics:
            raise InputError(
                f"A gauge takes a metric's name, and there is no {metric!r}. {suggest(str(metric), metrics)}"
            )
        if not isinstance(color, str | None):
            raise InputError(f'A gauge\'s `color` is a CSS colour, such as "red" or "#ffd166", not {color!r}.')
    return metric, color


def _space(space: object, params: Params) -> Space:
    space = resolve(space, params)
    kinds = [cls.__name__.lower() for cls in get_args(declared.AnySpace) if isinstance(space, cls)]
    if not kinds and space is not None:
        raise InputError("`space` takes dg.Earth(), dg.Plane(width, height), dg.Grid(width, height) or None.")
    if not SPACES[kind := kinds[0] if kinds else "none"].is_sized:
        return Space(kind)

    def side(name: str) -> float:
        size, what = resolve(getattr(space, name), params), f"A {kind}'s {name}"
        if SPACES[kind].is_lattice:
            return float(whole(size, what, 1, MAX_GRID_SIDE))
        return number(number(size, what, above=True, most=MAX_PLANE_SIDE), what, MIN_PLANE_SIDE)

    width, height = side("width"), side("height")
    if max(width / height, height / width) > MAX_PLANE_RATIO:
        raise InputError(
            f"One side of a {kind} may be at most {MAX_PLANE_RATIO:g} times the other, not {width:g} by {height:g}."
        )
    return Space(kind, width, height, bool(resolve(vars(space)["wrap"], params)))


def _agent_type(cls: type[Agent], classes: dict[str, type[Agent]], space: Space) -> AgentType:
    with blaming(fallback=cls._place):
        if any(base._spatial != cls._spatial for base in classes.values() if issubclass(cls, base)):
            raise InputError(f"{cls.__name__} and its base class must agree on `spatial`.")
        fields = fields_of(cls, space)
        for field in fields.values():
            if field.kind == "ref" and field.to not in classes:
                raise InputError(
                    f'{cls.__name__}.{field.name} must name one of the model\'s agent types, as in dg.Ref["Type"]. '
                    + suggest(str(field.to), classes)
                )
        if is_link := issubclass(cls, Link):
            check_link_class(cls, fields, classes)
    covers = tuple(name for name, other in classes.items() if issubclass(other, cls))
    return AgentType(cls.__name__, fields, cls._spatial and bool(space.axes), covers, is_link)


class _Rules:
    """Checks behaviours and metrics against the types."""

    def __init__(self, spec: Spec, params: Params) -> None:
        self._spec, self._params = spec, params

    def behavior(self, name: str, behavior: DeclaredBehavior) -> Behavior:
        me = self._type(behavior.type)
        every = whole(self._value(behavior.every), "`every`", 1)
        offset = whole(self._value(behavior.offset), "`offset`", 0)
        if offset >= every:
            raise InputError(f"`offset` must be below `every` ({every}), or the behaviour would never run.")
        queries = tuple(self._query(query, me) for query in behavior.sees)
        stage = whole(self._value(behavior.stage), "`stage`", -(2**31), 2**31)
        where = self._where(behavior.where, me)
        if together := bool(self._value(behavior.together)):
            self._check_together(queries, me)
        compiled = bool(self._value(behavior.compiled)) and not together
        return Behavior(name, me.name, queries, where, stage, every, offset, compiled, together)

    def _check_together(self, queries: tuple[Query, ...], me: AgentType) -> None:
        for query in queries:
            if query.kind != "all":
                raise InputError(
                    f"With together=True, `sees` takes only dg.All, and not dg.{query.kind.title()}. Have an ordinary "
                    "behaviour of an earlier stage put what each agent sees in a field."
                )
            if query.where and Condition(query.where, self._spec, self._spec.types[query.type], me).my_names:
                raise InputError(
                    f"With together=True there is no one `me`, so {query.where!r} can't be a condition. "
                    "Compare the arrays in the behaviour."
                )

    def event(self, name: str, handler: Handler, earlier: list[Event]) -> Event:
        label, compiled = self._value(handler.label), bool(self._value(handler.compiled))
        if label is not None and not (isinstance(label, str) and label.strip()):
            raise InputError(f'`label` is the text of a button, such as "Order", not {label!r}.')
        if label is not None and label in (event.label for event in earlier):
            raise InputError(f"Another handler has the label {label!r}.")
        me = self._type(handler.type).name
        on_spawn = bool(self._value(handler.on_spawn))
        return Event(name, me, (), None, EVENT_STAGE, 1, 0, compiled, on_spawn=on_spawn, label=label)

    def metric(self, name: str, metric: object, earlier: list[Metric]) -> Metric:
        if isinstance(metric, str):
            Condition(metric, self._spec, [other.name for other in earlier])
            return Metric(name, "derived", metric)
        if isinstance(metric, declared.Logged):
            return Metric(name, "logged", str(metric.kind))
        if not isinstance(metric, declared.Count | declared.Aggregate):
            raise InputError("Give dg.Count, Sum, Mean, Min, Max or Logged, or an expression of earlier metrics.")
        subject = self._type(metric.type)
        field = None
        if isinstance(metric, declared.Aggregate):
            field = _field(subject, metric.field, "a number", ("float", "int", "bool", "enum")).name
        kind: Any = type(metric).__name__.lower()
        if (by := self._value(metric.by)) is not None:
            if not isinstance(by, str):
                raise InputError(f'`by` takes the name of one field, as in by="district", not {by!r}.')
            _field(subject, by, "an int, an enum, a bool or a dg.Ref", ("int", "enum", "bool", "ref"))
            if by == name:
                raise InputError(f"Its table would have two columns named {by!r}. Give the metric another name.")
        return Metric(name, kind, subject.name, field, self._where(metric.where, subject), by)

    def _query(self, query: Any, me: AgentType) -> Query:
        name = type(query).__name__.lower()
        if isinstance(query, declared.Linked):
            link, direction = self._type(query.type), self._value(query.direction)
            other = far_type(self._spec, me, link, direction)
            return Query(
                name, other.name, self._where(query.where, other, me, link), link=link.name, direction=direction
            )
        (wanted, offered, field_is), details = QUERIES[name], dict[str, Any](field=getattr(query, "field", None))
        mine = _field(me, query.field, *field_is) if wanted == FIELD else None
        other = self._spec.type(str(mine.to)) if mine and offered == "id" else self._type(query.type)
        where = self._where(query.where, other, None if wanted == RANK else me)
        if (k := self._value(getattr(query, "k", None))) is not None or wanted == RANK:
            details["k"] = whole(k, "`k`", 0)
        if offered == FIELD:
            _field(other, query.field, *field_is)
        for kind in (me, other):
            if wanted is None and not kind.spatial:
                raise InputError(f"dg.{type(query).__name__} needs positions, and {kind.name} has none.")
            if (order_by := getattr(query, "order_by", None)) is not None:
                _field(kind, order_by, "a number", ("float", "int", "enum", "bool", "ref"))
        radius = self._value(getattr(query, "radius", getattr(query, "within", None)))
        if radius is not None or hasattr(query, "radius"):
            details["radius"] = number(radius, "The query's distance", finite=False)
        diagonal = bool(self._value(getattr(query, "diagonal", True)))
        return Query(name, other.name, where, order_by=order_by, diagonal=diagonal, **details)

    def _value(self, value: Any) -> Any:
        return resolve(value, self._params)

    def _type(self, cls: type[Agent]) -> AgentType:
        check_agent_type(cls, "dg.Near(Person, 30) or dg.Count(Person)")
        return self._spec.type(cls.__name__)

    def _where(
        self, where: Any, subject: AgentType, me: AgentType | None = None, link: AgentType | None = None
    ) -> str | None:
        if (text := self._value(where)) is not None:
            Condition(text, self._spec, subject, me, link)
        return text


def _field(owner: AgentType, name: str, wanted: str, kinds: tuple[str, ...]) -> Field:
    field = owner.field(str(name))
    if field.kind not in kinds:
        raise InputError(f"{owner.name}.{name} is of kind {field.kind}, and here it must be {wanted}.")
    return field
