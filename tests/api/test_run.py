import gc
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dgsim as dg
from dgsim_shared.records.geometry import box_around
from dgsim_shared.records.spec import Space
from dgsim_stdb.reading.regions import Region
from dgsim_stdb.runfile.file import RunFile
from stdb.fake_run import ANIMAL, FakeRun, state_at


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return dg.open(FakeRun(tmp_path_factory.mktemp("runs") / "a.dgsim", keep_every=2, chunk_size=3).advance(7).finish())


@pytest.fixture
def reads(monkeypatch):
    """The keys of the blobs that get read."""
    keys, get = [], RunFile.get
    monkeypatch.setattr(RunFile, "get", lambda self, wanted: keys.extend(wanted) or get(self, wanted))
    return keys


def animals_at(interval):
    state = state_at(interval)
    frames = [pd.DataFrame({name: state[kind][name] for name in ANIMAL}) for kind in ("Animal", "Wolf")]
    return pd.concat(frames).astype({"energy": float}).sort_values("id", ignore_index=True)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), check_exact=True)


def test_a_base_type_covers_its_subclasses_with_its_own_fields(run):
    class Animal:
        pass

    assert_same(run.agents("Animal"), animals_at(7))
    assert_same(run.agents(Animal, at=np.int64(2)), animals_at(2))


def test_vectors_are_flattened_and_narrow_numbers_widened(run):
    wolves = run.agents("Wolf", where="age + age > 200")
    assert list(wolves.columns) == [*ANIMAL, "q_0", "q_1", "fed", "age"]
    assert wolves[["id", "q_0", "fed", "age"]].values.tolist() == [[i, i / 3, i == 18, i * 6] for i in (17, 18, 19)]
    assert (wolves["age"].dtype, wolves["fed"].dtype) == (np.int64, bool)


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("mood == ANGRY and energy > params.limit", "mood == 1 and energy > 3"),
        ("name == '=1+1'", "name == '=1+1'"),
        ("id == 33", "id == 33"),
        ("1 < 2", "id >= 0"),
    ],
)
def test_where_agrees_with_pandas(run, where, query):
    assert_same(run.agents("Animal", where=where), animals_at(7).query(query))


def test_an_empty_answer_has_all_its_columns(run):
    nobody = run.agents("Wolf", where="id < 0")
    assert (len(nobody), list(nobody.columns)) == (0, list(run.agents("Wolf").columns))


@pytest.mark.parametrize(
    ("bbox", "query"),
    [
        ((-50, -30, 60, 45), "-50 <= lon <= 60 and -30 <= lat <= 45"),
        ((150, -90, -140, 90), "lon >= 150 or lon <= -140"),
        ((150, -90, 220, 90), "lon >= 150 or lon <= -140"),
        ((-180, -90, 180, 90), "id >= 0"),
    ],
)
def test_a_bbox_agrees_with_pandas(run, bbox, query):
    assert_same(run.agents("Animal", bbox=bbox), animals_at(7).query(query))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.data())
def test_a_chunk_with_a_position_in_the_bbox_is_never_skipped(data):
    space = data.draw(st.sampled_from([Space("earth"), Space("plane", 9, 7, wrap=True), Space("grid", 9, 7, True)]))
    xs, ys = {
        "earth": (st.floats(-180, 180), st.floats(-90, 90)),
        "plane": (st.floats(0, 9, exclude_max=True), st.floats(0, 7, exclude_max=True)),
        "grid": (st.integers(0, 8), st.integers(0, 6)),
    }[space.kind]
    x, y = np.array(data.draw(st.lists(st.tuples(xs, ys), min_size=1, max_size=4))).T
    east, north = data.draw(st.one_of(st.just((x[0], y[0])), st.tuples(xs, ys)))
    south, north = sorted((y[0], north)) if space.kind == "earth" else (y[0], north)
    region = Region(space, (x[0], south, east, north))
    assert region.holds(x, y)[0]
    assert region.touches(box_around(space, x, y))


def test_only_the_chunks_and_columns_that_are_needed_are_read(run, reads):
    with RunFile.open(run.path) as file:
        chunks = file.manifest(file.reached()).chunks["Wolf"]
    wolf = run.agents("Wolf", where="id == 12").iloc[0]
    assert len(reads) == len(chunks) + len(chunks[0].columns) - 1
    reads.clear()
    assert run.agents("Wolf", bbox=(wolf.lon, wolf.lat) * 2).id.tolist() == [12]
    assert 0 < sum(chunk.columns["lon"] in reads for chunk in chunks) < len(chunks)


def test_metrics_have_a_row_for_every_interval(run):
    mean = [np.nan if i % 4 == 0 else i / 3 for i in range(8)]
    expected = {"interval": range(8), "time": np.arange(8) * 60.0, "wolves": range(20, 12, -1), "mean": mean}
    assert_same(run.metrics(), pd.DataFrame(expected))


def test_the_log_is_dated_by_the_interval_of_the_call(run):
    log = run.log()
    assert list(log.columns) == ["interval", "time", "kind", "agent", "to", "value", "lon", "lat", "to_lon", "to_lat"]
    assert log.interval.tolist() == [0, 0, 2, 2, 4, 4, 6, 6]
    assert log.iloc[2].tolist() == [2, 120.0, "bite", 21, 30, 1.0, 2.5, 0.0, 4.5, 0.0]


def test_a_track_has_each_kept_interval_of_a_life(run):
    assert run.track(30).interval.tolist() == [0, 2, 4, 6, 7]
    track = run.track(5.0)
    assert track[["interval", "time", "age"]].values.tolist() == [[0, 0, 30], [2, 120, 30], [4, 240, 30]]
    assert track.lat.tolist() == [animals_at(i).set_index("id").lat[5] for i in (0, 2, 4)]


@pytest.mark.parametrize(
    ("ask", "answer"),
    [
        (lambda run: run.digest(at=3), "not kept. The nearest kept are 2 and 4"),
        (lambda run: run.agents("Wolf", at=8), "intervals are 0 to 7"),
        (lambda run: run.agents("Wolf", at=-1), "intervals are 0 to 7"),
        (lambda run: run.agents("Wolf", at=10**30), "intervals are 0 to 7"),
        (lambda run: run.agents("Wolf", at="2"), "whole number"),
        (lambda run: run.agents("wolfs"), "Did you mean 'Wolf'"),
        (lambda run: run.agents("Wolf", where="enrgy > 1"), "Did you mean 'energy'"),
        (lambda run: run.agents("Wolf", where="__import__('os')"), "not allowed"),
        (lambda run: run.agents("Wolf", bbox=(1, 2, 3)), "four numbers"),
        (lambda run: run.agents("Wolf", bbox=(0, 50, 10, 40)), "lat starts at 50"),
        (lambda run: run.agents("Wolf", bbox=(40, 120, 50, 130)), "not on Earth"),
        (lambda run: run.agents("Market", bbox=(0, 0, 1, 1)), "no position"),
        (lambda run: run.track(999), "No agent has the id 999"),
        (lambda run: run.track(10**30), "No agent has the id"),
        (lambda run: dg.open(run.path.with_name("b.dgsim")), "There is no file"),
    ],
)
def test_a_bad_question_is_explained(run, ask, answer):
    with pytest.raises(dg.InputError, match=answer):
        ask(run)


def test_a_run_follows_its_file_up_to_the_last_kept_interval(tmp_path, monkeypatch):
    writer = FakeRun(tmp_path / "a.dgsim", keep_every=4).advance(7)
    writer.archiver.sweep()
    monkeypatch.chdir(tmp_path)
    run = dg.open("a.dgsim")
    monkeypatch.chdir(tmp_path.parent)
    assert (run.status, run.intervals, len(run.metrics()), run.log().interval.max()) == ("running", 4, 5, 2)
    writer.finish()
    assert repr(run) == f"<Run of 'zoo': done at interval 7, 54 agents, in {tmp_path / 'a.dgsim'}>"
    assert run.digest() == run.digest(7) != run.digest(4)
    assert os.listdir(tmp_path) == ["a.dgsim"]


def test_no_descriptor_stays_open(run):
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    runs = [dg.open(run.path) for _ in range(20)]
    with pytest.raises(dg.InputError):
        runs[0].digest(at=3)
    assert len(os.listdir("/dev/fd")) == before


def test_a_temporary_run_takes_its_folder_with_it(tmp_path):
    (tmp_path / "own").mkdir()
    run = dg.Run(FakeRun(tmp_path / "own" / "a.dgsim").finish(), _temporary=True)
    assert (run.intervals, len(run.log())) == (0, 0)
    del run
    assert os.listdir(tmp_path) == []
