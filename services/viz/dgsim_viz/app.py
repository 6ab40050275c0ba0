"""The routes, as docs/http.md states them."""

import re
from typing import Annotated, Any

import msgspec
from flask import Flask, Response, request
from werkzeug.exceptions import BadRequest, HTTPException, NotFound, UnsupportedMediaType

from dgsim_shared.errors import Error, suggest
from dgsim_shared.records.interventions import Action
from dgsim_shared.records.steering import Command
from dgsim_viz import agents, page, raster_images, vector_outlines
from dgsim_viz.access_checks import Access, guard
from dgsim_viz.description import describe
from dgsim_viz.exact_text import with_texts
from dgsim_viz.frames import Coloring, frame
from dgsim_viz.group_lines import group_lines
from dgsim_viz.metric_points import charted
from dgsim_viz.reading import Snapshot
from dgsim_viz.refusal_page import refusal_page
from dgsim_viz.runs import Runs
from dgsim_viz.step_charts import series
from dgsim_viz.streams import Streams

_LARGEST = 10**18
_BINARY = "application/octet-stream"


class _Fork(msgspec.Struct, forbid_unknown_fields=True):
    at: Annotated[int, msgspec.Meta(ge=0, le=_LARGEST)]


class _Question(_Fork):
    agent: Annotated[int, msgspec.Meta(ge=0, le=_LARGEST)]


def create_app(runs: Runs, streams: Streams, access: Access, basemap: str) -> Flask:
    app = Flask(__name__, static_url_path="", static_folder=page.FOLDER)
    guard(app, access)

    @app.get("/")
    def index() -> Response:
        if not page.is_built():
            raise NotFound(page.NO_PAGE)
        return app.send_static_file("index.html")

    @app.get("/api/cluster")
    def cluster() -> Response:
        if runs.status is None:
            raise NotFound("This viewer shows run files, and not a cluster.")
        return _json(runs.status())

    @app.get("/api/runs")
    def listing() -> Response:
        readable, damaged = runs.listing()
        viewer = {"cluster": runs.cluster, "basemap": basemap or None, "forks": runs.can_fork, "pair": runs.pair}
        return _json({"runs": readable, "damaged": damaged, **viewer})

    @app.get("/api/runs/<run_id>")
    def description(run_id: str) -> Response:
        run = runs.find(run_id)
        with run.reading() as reading:
            return _json({**describe(reading), "state": run.state()})

    @app.get("/api/runs/<run_id>/events")
    def events(run_id: str) -> Response:
        return streams.open(runs.find(run_id))

    @app.get("/api/runs/<run_id>/frames/<at>")
    def frames(run_id: str, at: str) -> Response:
        run, interval = runs.find(run_id), _interval(at)
        since, agent_id = _argument("from"), _argument("agent")
        color = Coloring(request.args.get("color"), bool(_argument("keys")))

        def draw(now: Snapshot) -> bytes:
            run.note_shown(now.version)
            return frame(reading, now, since, color, agent_id)

        with run.reading() as reading:
            return Response(reading.at(interval, draw), mimetype=_BINARY)

    @app.get("/api/runs/<run_id>/frames/<at>/<type_name>/<row>")
    def pick(run_id: str, at: str, type_name: str, row: str) -> Response:
        with runs.find(run_id).reading() as reading:
            return _json(agents.pick(reading, _interval(at), type_name, _whole(row, "A row")))

    @app.get("/api/runs/<run_id>/agents/<agent_id>")
    def track(run_id: str, agent_id: str) -> Response:
        with runs.find(run_id).reading() as reading:
            return _json(agents.track(reading, _whole(agent_id, "An agent's id"), *_range()))

    @app.get("/api/runs/<run_id>/metrics")
    def metrics(run_id: str) -> Response:
        with runs.find(run_id).reading() as reading:
            versions = charted(reading, *_range())
            groups = group_lines(reading, versions)
        values = {
            metric.name: [version.metrics[metric.name] for version in versions] for metric in reading.spec.metrics
        }
        told = {"intervals": [version.interval for version in versions], "values": values}
        return _json(told | {"groups": groups} if groups else told)

    @app.get("/api/runs/<run_id>/series")
    def logged(run_id: str) -> Response:
        if "kind" not in request.args:
            raise BadRequest("Name the kind of log record, as in series?kind=stock.")
        with runs.find(run_id).reading() as reading:
            known = [_whole(each, "Each id in `known`") for each in request.args.get("known", "").split(",") if each]
            return _json(series(reading, request.args["kind"], _argument("agent"), known, *_range()))

    @app.get("/api/runs/<run_id>/layers/<name>")
    def layer(run_id: str, name: str) -> Response:
        side = _whole(request.args.get("size", str(raster_images.DEFAULT_SIDE)), "`size`")
        if not 1 <= side <= raster_images.MAX_SIDE:
            raise BadRequest(f"`size` must be from 1 to {raster_images.MAX_SIDE}.")
        with runs.find(run_id).reading() as reading:
            if name not in (layers := {own: layer for own, layer in reading.spec.layers.items() if layer.is_spatial}):
                raise NotFound(f"The run has no layer {name[:80]!r}. {suggest(name, layers)}")
            if layers[name].kind != "raster":
                return Response(vector_outlines.paths(reading, name), mimetype=_BINARY)
            return Response(raster_images.resampled(reading, name, side, _argument("band")), mimetype=_BINARY)

    @app.post("/api/runs/<run_id>/control")
    def control(run_id: str) -> Response:
        command = _body(Command, "An action is pause, step, play, pace or abort.")
        runs.find(run_id).steer(command)
        return Response(status=204)

    @app.get("/api/runs/<run_id>/interventions")
    def journal(run_id: str) -> Response:
        with runs.find(run_id).reading() as reading:
            entries = reading.file.journal(_argument("from") or 0)
            return _json({"interventions": [with_texts(reading.file, entry) for entry in entries]})

    @app.post("/api/runs/<run_id>/interventions")
    def intervene(run_id: str) -> Response:
        action = _body(Action, "An action is params, set, spawn, remove or fire.")
        entry = (run := runs.find(run_id)).intervene(action)
        with run.reading() as reading:
            return _json(with_texts(reading.file, entry))

    @app.post("/api/runs/<run_id>/forks")
    def fork(run_id: str) -> Response:
        at = _body(_Fork, 'Give the interval to fork at, as in {"at": 40}.').at
        return _json({"id": runs.fork(run_id, at)}, 201)

    @app.post("/api/runs/<run_id>/explanations")
    def explain(run_id: str) -> Response:
        asked = _body(_Question, 'Give an agent\'s id and an interval, as in {"agent": 7, "at": 40}.')
        return _json(runs.find(run_id).explain(asked.agent, asked.at))

    @app.after_request
    def forbid_caching(response: Response) -> Response:
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    app.register_error_handler(HTTPException, lambda error: _refusal(error.description, error.code))
    app.register_error_handler(ConnectionError, lambda error: _refusal(str(error), 503))
    app.register_error_handler(Error, lambda error: _refusal(str(error), 500))
    return app


def _refusal(message: str, status: int) -> Response:
    if "text/html" in request.accept_mimetypes.values() and not request.path.startswith("/api/"):
        return Response(refusal_page(message, asks_for_token=status == 401 and request.path == "/"), status)
    return _json({"error": message}, status)


def _body(kind: Any, advice: str) -> Any:
    if request.mimetype != "application/json":
        raise UnsupportedMediaType("Send the body with Content-Type: application/json.")
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadRequest(f"{str(error)[:200]}. {advice}") from None


def _json(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def _whole(text: str, what: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise BadRequest(f"{what} must be a whole number from 0, of up to 18 digits, not {text[:40]!r}.")
    return int(text)


def _interval(text: str) -> int | None:
    return None if text == "newest" else _whole(text, "An interval, unless it is `newest`,")


def _argument(name: str) -> int | None:
    return _whole(request.args[name], f"`{name}`") if name in request.args else None


def _range() -> tuple[int, int]:
    first, last = _argument("from") or 0, _argument("to")
    if last is not None and last < first:
        raise BadRequest(f"`from` is {first}, which is after `to`, {last}.")
    return first, _LARGEST if last is None else last
