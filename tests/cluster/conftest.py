"""A small model whose runs a test can hold at a known interval, and the embedded answer for it."""

import pytest

import dgsim as dg
from cluster.foragers import Foragers


@pytest.fixture
def foragers(tmp_path):
    model = Foragers(tmp_path)
    yield model
    model.close()


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """The interpreted run that every disturbed one must equal."""
    folder = tmp_path_factory.mktemp("embedded")
    return dg.run(Foragers(folder).path, out=folder / "embedded.dgsim", compiled=False)
