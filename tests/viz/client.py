"""A client of a real viewer, written from docs/http.md alone."""

import contextlib
import http.client
import json
from urllib.parse import urlsplit

import numpy as np

from dgsim_shared.cluster.settings import ViewerSettings
from dgsim_viz.runs import Runs
from dgsim_viz.server import LOOPBACK, listen, serving


@contextlib.contextmanager
def viewing(place, live=None, cluster=False, port=0, **settings):
    runs = Runs([place], live, dict if cluster else None)
    with serving(runs, ViewerSettings(**settings), listen(LOOPBACK, port)) as url:
        yield Viewer(url)


class Viewer:
    """A path that does not start with a slash is within the newest run."""

    def __init__(self, url, run=None):
        self.port, self._run = urlsplit(url).port, run

    @property
    def run(self):
        self._run = self._run or self.json("/api/runs")["runs"][0]["id"]
        return self._run

    @contextlib.contextmanager
    def open(self, path, method="GET", body=None, headers=()):
        path = path if path.startswith("/") else f"/api/runs/{self.run}/{path}".rstrip("/")
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, body, dict(headers))
            with connection.getresponse() as response:
                yield response

    def ask(self, path, status=200, **request):
        with self.open(path, **request) as response:
            body = response.read()
        assert response.status == status, body
        return body

    def json(self, path, **request):
        return json.loads(self.ask(path, **request), parse_constant=_refuse)

    def refusal(self, path, status, **request):
        return self.json(path, status=status, **request)["error"]

    def state(self):
        return self.json("")["state"]

    def steer(self, action, status=204, headers=(), **more):
        headers = {"Content-Type": "application/json", **dict(headers)}
        return self.ask("control", status, method="POST", body=json.dumps({"action": action, **more}), headers=headers)

    @contextlib.contextmanager
    def events(self):
        with self.open("events") as stream:
            assert (stream.status, stream.headers.get_content_type()) == (200, "text/event-stream")
            yield (json.loads(line[5:]) for line in stream if line.startswith(b"data:"))

    def frame(self, at):
        return Frame(self.ask(f"frames/{at}"))

    def raster(self, name):
        header, data = unpack(self.ask(f"layers/{name}"))
        return header, np.frombuffer(data, "<f4").reshape(header["height"], header["width"])


class Frame(dict):
    def __init__(self, body):
        header, self.data = unpack(body)
        super().__init__(header)
        self.size_bytes = len(body)
        self.types = {drawn["name"]: drawn for drawn in header["types"]}

    def positions(self, name):
        return self["box"][:2] + self.array(name, "position", "<u4", 2) / 2**32 * self["box"][2:]

    def earlier_positions(self, name):
        """NaN for the newborn."""
        steps = self.array(name, "motion", "<i2", 2)
        earlier = self.positions(name) - steps * self.types[name]["motion"]["scale"]
        return np.where(steps[:, :1] == -32768, np.nan, earlier)

    def values(self, name, array="color"):
        levels, about = self.array(name, array, "<u2", 1)[:, 0], self.types[name][array]
        return np.where(levels == 65535, np.nan, about["low"] + levels * float(about["scale"]))

    def array(self, name, array, dtype, width):
        drawn = self.types[name]
        assert drawn[array]["offset"] % 4 == 0
        return np.frombuffer(self.data, dtype, drawn["count"] * width, drawn[array]["offset"]).reshape(-1, width)


def unpack(body):
    size = int.from_bytes(body[:4], "little")
    assert size % 4 == 0
    return json.loads(body[4 : 4 + size], parse_constant=_refuse), body[4 + size :]


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")
