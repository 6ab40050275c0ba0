"""A run that is going on, moved by hand, so that each race with the archiver is met on purpose."""

import contextlib
import itertools
import socket

import numpy as np
import pytest

from cluster.harness import eventually
from dgsim_shared.cluster.messages import Standing
from dgsim_stdb.stores.memory_store import MemoryStore
from dgsim_viz.streams import MAX_STREAMS
from stdb.fake_run import FakeRun
from viz.client import viewing

HERD_SIZES = itertools.count(101)
"""Each run has its own, or the viewer would remember its blobs from an earlier test."""


class Hooked(MemoryStore):
    """Calls `before_get` once, between a reader's choosing a version and its reading it."""

    before_get = None

    def get(self, keys):
        hook, self.before_get = self.before_get, None
        if hook:
            hook()
        return super().get(keys)


class ByHand:
    def __init__(self, run):
        self.run, self.away = run, False

    def hot(self, record):
        return self.run.hot

    def standing(self, record):
        if self.away:
            raise ConnectionError("Can't reach Redis.")
        return Standing("running", self.run.interval, 1000)


@pytest.fixture
def live(tmp_path):
    run = FakeRun(tmp_path / "zoo.dgsim", keep_every=10, animals=next(HERD_SIZES), hot=Hooked())
    run.archiver.sweep()
    with run.file:
        yield ByHand(run)


@pytest.fixture
def viewer(live):
    with viewing(live.run.file.path, live) as viewer:
        yield viewer


def test_an_interval_is_announced_and_served_before_it_is_archived(live, viewer):
    with viewer.events() as events:
        assert next(events)["interval"] == 0
        live.run.advance(3)
        state = next(state for state in events if state["interval"] == 3)
        assert (state["kept"], state["steerable"]) == ([[0, 0, 1]], True)
        assert viewer.frame("newest?from=2")["from"] == 2
        assert viewer.json("metrics")["intervals"] == [0, 1, 2, 3]
        live.run.advance(18).finish()
        state = next(state for state in events if state["status"] == "done")
    assert (state["interval"], state["kept"], state["steerable"]) == (21, [[0, 20, 10], [21, 21, 1]], False)
    assert [path.name for path in live.run.file.path.parent.iterdir()] == ["zoo.dgsim"]


def test_an_interval_that_was_shown_and_then_dropped_still_gives_motion_and_picks(live, viewer):
    live.run.advance(3)
    wolves = viewer.frame("newest").types["Wolf"]["ids"]
    live.run.advance(2).archiver.sweep()
    assert "not kept" in viewer.refusal("frames/2", 404)
    frame = viewer.frame("newest?from=3")
    assert (frame["interval"], frame["from"], frame["log"]["counts"]) == (5, 3, {"=howl": 1, "bite": 1})
    assert np.isfinite(frame.earlier_positions("Wolf")).all()
    picked = viewer.json(f"frames/3/Wolf/{wolves.index(12)}")
    assert (picked["id"], picked["interval"]) == (12, 5)


def test_hot_intervals_without_a_state_have_metrics_and_a_log_but_no_frame(live, viewer):
    assert live.run.leap(3).interval == viewer.frame("newest")["interval"]
    live.run.leap(12)
    assert viewer.json("metrics")["intervals"] == list(range(16))
    assert viewer.json("series?kind=bite")
    assert [viewer.frame(f"newest?from={since}")["from"] for since in (3, 10, 14)] == [3, 10, None]
    assert viewer.frame(10)["interval"] == 10
    for route in ("frames/14", "frames/14/Wolf/0"):
        assert "Interval 14 was not kept. The nearest kept: 10 and 15." in viewer.refusal(route, 404)


@pytest.mark.parametrize(("chosen", "served"), [(3, 5), (10, 10)])
def test_a_frame_that_the_archiver_overtakes_comes_from_the_file_or_gives_way(live, viewer, chosen, served):
    live.run.advance(chosen)
    live.run.hot.before_get = lambda: live.run.advance(2).archiver.sweep()
    assert viewer.frame("newest")["interval"] == served
    assert live.run.interval == chosen + 2


def test_through_an_outage_the_past_is_shown_and_the_cause_is_told(live, viewer):
    live.away = True
    assert (viewer.state()["message"], viewer.state()["steerable"]) == ("Can't reach Redis.", False)
    assert viewer.frame(0)["interval"] == 0


def test_stalled_streams_block_no_request_and_a_closed_one_frees_its_place(live, viewer):
    request = f"GET /api/runs/{viewer.run}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()

    def status_of_another():
        with viewer.open("events") as response:
            return response.status

    with contextlib.ExitStack() as stack:
        streams = [
            stack.enter_context(socket.create_connection(("127.0.0.1", viewer.port))) for _ in range(MAX_STREAMS)
        ]
        for stream in streams:
            stream.sendall(request)
            assert stream.recv(12) == b"HTTP/1.1 200"
        live.run.advance(2)
        assert viewer.frame("newest")["interval"] == 2
        assert "64 open streams" in viewer.refusal("events", 503)
        streams[0].close()
        eventually(lambda: status_of_another() == 200)
