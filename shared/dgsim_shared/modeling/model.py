"""`Model`, which collects a user's declarations. They are checked when the parameters are known, by `describe`."""

import datetime
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.modeling.agents import Agent, is_agent_class
from dgsim_shared.modeling.declarations import Aggregate, AnySpace, Count, Given, Logged, Query
from dgsim_shared.modeling.error_lines import Place, caller_place
from dgsim_shared.modeling.params import Params

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class DeclaredBehavior:
    function: FunctionType
    type: type[Agent]
    sees: tuple[Query, ...]
    where: Given[str | None]
    stage: Given[int]
    every: Given[int]
    offset: Given[int]
    compiled: Given[bool]
    place: Place | None
    together: Given[bool]


@dataclass(frozen=True, eq=False)
class Handler:
    """What `@model.event` makes of a function. Give it to `ctx.schedule`."""

    function: FunctionType
    type: type[Agent]
    on_spawn: Given[bool]
    label: Given[str | None]
    compiled: Given[bool]
    place: Place | None

    @property
    def __name__(self) -> str:
        return self.function.__name__

    def __call__(self, *arguments: object) -> NoReturn:
        raise InputError(f"A handler is not called, but scheduled: ctx.schedule({self.__name__}, 0).")


@dataclass(frozen=True)
class Declared:
    value: Any
    place: Place | None


class Model:
    """A simulation: its space, clock, parameters, setup, behaviours, metrics and layers.

    `dt` is an interval's length, in seconds on Earth. `start` sets the clock. `intervals` is a run's default length.
    With a `timezone`, such as "Europe/Helsinki", the clock follows its summer time, and dates with no zone are in it.
    """

    def __init__(
        self,
        name: str,
        space: AnySpace | None = None,
        dt: Given[float | datetime.timedelta] = 1.0,
        params: type[Params] | None = None,
        start: Given[datetime.datetime | None] = None,
        intervals: Given[int] = 100,
        *,
        timezone: Given[str | None] = None,
    ) -> None:
        if not isinstance(name, str) or not name:
            raise InputError('A model\'s first argument is its name: dg.Model("outbreak", space=dg.Earth()).')
        if params is not None and not (isinstance(params, type) and issubclass(params, Params)):
            raise InputError("`params` takes a class that extends dg.Params: the class itself, not an instance.")
        self.name = name
        self._space, self._dt, self._start, self._intervals = space, dt, start, intervals
        self._params, self._timezone = params or Params, timezone
        self._place, self._module = caller_place(), sys._getframe(1).f_globals
        self._setup: FunctionType | None = None
        self._behaviors: dict[str, DeclaredBehavior] = {}
        self._events: dict[str, Handler] = {}
        self._metrics: dict[str, Declared] = {}
        self._stops: list[Declared] = []
        self._layers: dict[str, Declared] = {}
        self._shows: dict[type[Agent], Declared] = {}
        self._charts: list[Declared] = []
        self._gauges: list[Declared] = []

    def __repr__(self) -> str:
        return f"<dgsim.Model {self.name!r}>"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            known = [member for member in vars(Model) if not member.startswith("_")]
            advice = "Run it with dg.run(model)." if name in ("run", "step", "run_model") else suggest(name, known)
            raise AttributeError(f"A model has no {name!r}. {advice}")

    def setup(self, function: F) -> F:
        """Decorate the `(world, params)` function that makes the first agents. It runs once, in plain Python."""
        if self._setup is not None and _in_file(self._setup):
            raise InputError(f"The model already has a setup, {self._setup.__name__}. Call this one from there.")
        self._setup = checked_function(function, ["world", "params"])
        return function

    def behavior(
        self,
        type: type[Agent],
        sees: Query | tuple[Query, ...] | None = None,
        where: Given[str | None] = None,
        stage: Given[int] = 0,
        every: Given[int] = 1,
        offset: Given[int] = 0,
        compiled: Given[bool] = True,
        *,
        together: Given[bool] = False,
    ) -> Callable[[F], F]:
        """Decorate a rule, `(me, ctx)` with an argument between them for each query in `sees`.

        It is called for each agent of `type` that meets `where`, whenever `interval % every == offset`.
        With `together` it is called once for them all, in plain Python, and each field is an array.
        """
        check_agent_type(type, "@model.behavior(Person)")
        queries = () if sees is None else tuple(sees) if isinstance(sees, tuple | list) else (sees,)
        if not all(isinstance(query, Query) for query in queries):
            raise InputError("`sees` takes a query such as dg.Near(Person, 30), or a tuple of them.")
        place = caller_place()

        def declare(function: F) -> F:
            plain = checked_function(function, ["me", *["seen"] * len(queries), "ctx"])
            name, repeats = plain.__name__, 1
            while (earlier := self._behaviors.get(name)) and not _redefines(plain, type, earlier):
                repeats += 1
                name = f"{plain.__name__}#{repeats}"
            self._behaviors[name] = DeclaredBehavior(
                plain, type, queries, where, stage, every, offset, compiled, place, together
            )
            return function

        return declare

    def event(
        self,
        type: type[Agent],
        on_spawn: Given[bool] = False,
        label: Given[str | None] = None,
        compiled: Given[bool] = True,
    ) -> Callable[[Callable[..., Any]], Handler]:
        """Decorate a handler, `(me, ctx)`, which runs at an exact time for an agent that it was scheduled for.

        `on_spawn` also runs it for each new agent of `type`. A `label` makes it an action that a person can fire.
        """
        check_agent_type(type, "@model.event(Person)")
        place = caller_place()

        def declare(function: Callable[..., Any]) -> Handler:
            handler = Handler(checked_function(function, ["me", "ctx"]), type, on_spawn, label, compiled, place)
            if (earlier := self._events.get(handler.__name__)) and _in_file(earlier.function):
                raise InputError(f"There is already a handler named {handler.__name__}. Each needs its own name.")
            self._events[handler.__name__] = handler
            return handler

        return declare

    def _functions(self) -> dict[str, FunctionType]:
        """Those that workers run, by what a message calls them."""
        functions = {f"behaviour {name}": behavior.function for name, behavior in self._behaviors.items()}
        return functions | {f"handler {name}": handler.function for name, handler in self._events.items()}

    def metric(self, name: str, metric: Count | Aggregate | Logged | Given[str]) -> None:
        """Record a number for every interval: a count, an aggregate, or an expression of earlier metrics."""
        if not isinstance(name, str) or name in ("", "interval", "time"):
            raise InputError(f"A metric can't be named {name!r}.")
        _declare_once(self._metrics, name, metric, "metric")

    def stop_when(self, condition: Given[str]) -> None:
        """End the run at the first interval whose metrics meet `condition`."""
        self._stops.append(Declared(condition, caller_place()))

    def raster(
        self,
        name: str,
        source: Any,
        crs: Any = None,
        *,
        credit: Given[str | None] = None,
        band: Given[int | None] = None,
        times: Any = None,
    ) -> None:
        """Read a raster once, store it with the run, and offer it as `ctx.layers.NAME` and `world.layers.NAME`.

        `band` picks one, from 1. `times` gives each band, or each file of a list, its date or model time, and `True`
        takes the file's own. Every method then reads the last band at or before `ctx.time`.
        """
        self._layer("raster", name, source, crs=crs, credit=credit, band=band, times=times)

    def table(
        self,
        name: str,
        source: Any,
        time: Given[str | None] = None,
        layer: Given[str | None] = None,
        *,
        encoding: Given[str | None] = None,
    ) -> None:
        """Declare a layer of any table, whose cells are `.rows.COLUMN[i]`.

        `time` names a column of dates or model times. `.now.COLUMN` is then from the last row at or before `ctx.time`.
        """
        self._layer("table", name, source, time=time, layer=layer, encoding=encoding, credit=None)

    def array(self, name: str, source: Any) -> None:
        """Declare a layer of numbers with any shape, from an array, a .npy file or `lambda p, layers:`."""
        self._layer("array", name, source, credit=None)

    def polygons(
        self,
        name: str,
        source: Any,
        crs: Any = None,
        layer: Given[str | None] = None,
        *,
        encoding: Given[str | None] = None,
        credit: Given[str | None] = None,
    ) -> None:
        """Declare a layer of polygons, from a GIS file, a GeoDataFrame or shapely shapes."""
        self._layer("polygons", name, source, crs=crs, layer=layer, encoding=encoding, credit=credit)

    def network(
        self,
        name: str,
        source: Any,
        crs: Any = None,
        layer: Given[str | None] = None,
        mode: Given[str | None] = None,
        oneway: Given[bool | str | None] = None,
        cost: Given[str | tuple[type[Agent], str]] = "length",
        *,
        every: Given[int] = 1,
        connected: Given[bool] = False,
        encoding: Given[str | None] = None,
        credit: Given[str | None] = None,
    ) -> None:
        """Declare a network of lines, which join where they share a vertex.

        `mode` is "walk", "bike" or "drive", for OpenStreetMap's streets. `oneway=True` obeys the column of that name,
        or it names another. `cost` names the column that paths minimise; or, as `(Street, "seconds")`, a field of the
        agents that `world.edges` makes, which is read anew `every` so many intervals. `connected` keeps only the
        largest part in which every node can reach every other.
        """
        self._layer(
            "network",
            name,
            source,
            crs=crs,
            layer=layer,
            mode=mode,
            oneway=oneway,
            cost=cost,
            every=every,
            connected=connected,
            encoding=encoding,
            credit=credit,
        )

    def _layer(self, kind: str, name: str, source: Any, **options: Any) -> None:
        if not isinstance(name, str) or not name.isidentifier():
            raise InputError(f"A layer's name must suit `ctx.layers.NAME`, which {name!r} does not.")
        _declare_once(self._layers, name, (kind, source, options), "layer")

    def show(
        self,
        type: type[Agent],
        color: Any = None,
        size: Any = None,
        icon: Any = None,
        label: Any = None,
        palette: Any = None,
    ) -> None:
        """Say how a type is drawn. The arguments are stored with the run."""
        check_agent_type(type, "model.show(Person)")
        style = {"color": color, "size": size, "icon": icon, "label": label, "palette": palette}
        self._shows[type] = Declared({key: value for key, value in style.items() if value is not None}, caller_place())

    def chart(self, kind: Given[str]) -> None:
        """Draw the values that agents log as `kind`, as steps at their exact times."""
        self._charts.append(Declared(kind, caller_place()))

    def gauge(self, metric: Given[str], color: Given[str | None] = None) -> None:
        """Draw a metric as a row of counters, in a CSS colour."""
        self._gauges.append(Declared((metric, color), caller_place()))


def check_agent_type(value: object, example: str) -> None:
    if not is_agent_class(value):
        given = getattr(value, "__name__", repr(value))
        raise InputError(f"{given} is not an agent type. Give a class that extends dg.Agent, as in {example}.")


def checked_function(function: Any, arguments: list[str]) -> FunctionType:
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType) or inspect.isgeneratorfunction(function):
        raise InputError(f"{function!r} must be a plain function, without `yield`.")
    try:
        bound = inspect.signature(function).bind(*arguments).arguments
    except TypeError:
        bound = None
    if bound is None or any(bound.get(name, name) != name for name in arguments if name != "seen"):
        raise InputError(f"{function.__name__} must take ({', '.join(arguments)}), in that order.")
    return function


def _declare_once(declared: dict[str, Declared], name: str, value: object, what: str) -> None:
    if (earlier := declared.get(name)) and earlier.place and os.path.isfile(earlier.place.file):
        raise InputError(f"There is already a {what} named {name!r}, from line {earlier.place.line}.")
    declared[name] = Declared(value, caller_place())


def _in_file(function: FunctionType) -> bool:
    """False in a notebook or the REPL, where running a definition again is meant to replace it."""
    return os.path.isfile(function.__code__.co_filename)


def _redefines(function: FunctionType, agent_type: type[Agent], earlier: DeclaredBehavior) -> bool:
    again = function.__code__ is not earlier.function.__code__ and agent_type is earlier.type
    return again and function.__name__ != "<lambda>" and not _in_file(earlier.function)
