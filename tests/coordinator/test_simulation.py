"""A seed fixes every fault and delay, so a failure, which prints its seed, comes again."""

from collections import Counter

import pytest
from msgspec.structs import replace

import dgsim as dg
from cluster.foragers import Foragers
from coordinator.simulation import HELD_AT, Memo, World
from dgsim_shared.modeling.model_source import load_source
from dgsim_shared.records import tasks
from dgsim_stdb.runfile.file import RunFile
from dgsim_worker.rules.loaded_model import LoadedModel

INTERVALS = 3


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    model = Foragers(tmp_path_factory.mktemp("simulation"))
    live = dg.start(model.path, INTERVALS, out=model.out, compiled=False, chunk_size=10, paused=True)
    live.step(HELD_AT)
    live.remove(0)
    live.spawn("Berry", 2)
    live.play()
    with RunFile.open(live.wait().path) as file:
        spec, record, versions = file.spec(), file.record(), file.versions(0, INTERVALS)
        keys = [record.spec, versions[0].manifest, *file.manifest(versions[0]).blobs()]
        memo = Memo(LoadedModel(load_source(spec.source), spec, False, file))
        return memo, record, versions, dict(zip(keys, file.get(keys), strict=True))


def outcome(versions):
    return [(version.digest, version.metrics, version.agents) for version in versions]


@pytest.mark.parametrize("hundred", range(0, 1000, 100))
def test_runs_end_on_the_embedded_answer_under_a_hundred_seeds(start, hundred, monkeypatch):
    monkeypatch.setattr(tasks, "SMALL_ROWS", 16)  # so that every round has several tasks
    (memo, record, expected, blobs), faults = start, Counter()
    for seed in range(hundred, hundred + 100):
        records = [replace(record, id=f"{run:016x}") for run in range(1 + seed % 2)]
        world = World(seed, memo, records, expected[0], blobs)
        try:
            world.run()
            for archive in world.archives.values():
                assert archive.ended.status == "done", archive.ended.error
                assert outcome(archive.versions) == outcome(expected)
                assert archive.journal == archive.verdicts[::2]
        except Exception as error:
            error.add_note(f"The simulation's seed was {seed}.")
            raise
        faults += world.faults
    assert len(faults) == 9
