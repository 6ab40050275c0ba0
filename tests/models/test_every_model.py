"""What holds for every bundled model, those added later too."""

import ast

import pytest

import dgsim as dg
from dgsim.setup.model_lookup import bundled_models
from dgsim_stdb.runfile.file import RunFile
from explaining.accounting import check_random_agents

INTERVALS = 6
SMALL = {
    "contacts": (12, {"people": 200}),
    "crowd": (30, {"people": 150}),
    "epidemic": (30, {"people": 2000}),
    "evacuation": (12, {"people": 300}),
    "flood": (20, {"cars": 200, "delay": 30}),
    "inventory": (10, {"shops": 20}),
    "land-use": (3, {}),
    "red-blue": (50, {"agents": 54, "firepower": 20}),
    "schelling": (6, {"width": 30, "height": 20}),
    "traffic": (60, {"cars": 100}),
    "wolf-sheep": (6, {"width": 30, "height": 20}),
}
"""Intervals and parameters for a short run in which much happens. Other models run as they come."""


@pytest.fixture(scope="module", params=bundled_models())
def model(request):
    """Its name, a way to run it, its digest on one thread, and a chunk size that cuts its agents into several."""
    intervals, params = SMALL.get(request.param, (INTERVALS, {}))

    def run(**execution):
        return dg.run(request.param, intervals, params=params, **{"keep_every": intervals} | execution)

    plain = run(threads=1)
    assert plain.digest() != plain.digest(at=0)
    with RunFile.open(plain.path) as file:
        return request.param, run, plain.digest(), max(file.reached().agents.values()) // 4 + 1


@pytest.mark.filterwarnings("error::UserWarning")  # a bundled model raises no alarm
def test_threads_and_chunks_change_nothing_and_the_seed_does(model):
    _, run, digest, chunk_size = model
    assert run(threads=3, chunk_size=chunk_size).digest() == digest
    assert run(threads=1, seed=1).digest() != digest


def test_the_changes_that_explain_tells_add_up_to_the_stored_difference(model):
    stories = check_random_agents(model[1](keep_every=1), seed=0)
    assert any(step["changes"] for story in stories for step in story["steps"])


def test_a_cluster_changes_nothing(model, cluster):
    name, run, digest, chunk_size = model
    cluster.scale(worker=2 if name == "wolf-sheep" else 1)  # a second takes seconds to start
    assert run(cluster=True, chunk_size=2 * chunk_size).digest() == digest


@pytest.mark.parametrize("name", bundled_models())
def test_a_model_uses_only_public_names(name):
    public = {"dgsim": dg.__all__, "dgsim.behaviors": dg.behaviors.__all__}
    for node in ast.walk(ast.parse(bundled_models()[name].read_text())):
        match node:
            case ast.Import(names=names):
                assert all((each.name, each.asname) == ("dgsim", "dg") for each in names if "dgsim" in each.name)
            case ast.ImportFrom(module=module, level=level, names=names) if level or "dgsim" in module:
                assert {each.name for each in names} <= set(public.get(module, ()))
            case ast.Attribute(value=ast.Name(id="dg"), attr=attribute):
                assert attribute in dg.__all__
            case ast.Attribute(attr=attribute):
                assert not attribute.startswith("_")
