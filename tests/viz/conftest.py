import itertools
from contextlib import ExitStack

import pytest

from stdb.fake_run import FakeRun
from viz.client import viewing
from viz.stored import store


@pytest.fixture
def show(tmp_path):
    """Stores a run of the given states, and gives its viewer."""
    with ExitStack() as stack:
        paths = (tmp_path / f"{number}.dgsim" for number in itertools.count())
        yield lambda *run, **more: stack.enter_context(viewing(store(next(paths), *run, **more)))


@pytest.fixture(scope="session")
def zoo_file(tmp_path_factory):
    """Intervals 0 to 7, of which the even ones and the last are kept."""
    return FakeRun(tmp_path_factory.mktemp("zoo") / "zoo.dgsim", keep_every=2).advance(7).finish()


@pytest.fixture(scope="session")
def zoo(zoo_file):
    with viewing(zoo_file) as viewer:
        yield viewer
