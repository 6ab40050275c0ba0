"""What every back end promises."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from msgspec.structs import replace

from dgsim_shared.records.ids import new_id
from dgsim_shared.records.versions import Options, RunRecord, Version
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.blobs import BlobError, key_for
from dgsim_stdb.state.store_contract import CommitError
from dgsim_stdb.stores.memory_store import MemoryStore
from dgsim_stdb.stores.redis_store import RedisStore

hot_only = pytest.mark.parametrize("store", ["memory", "redis_server", "redis_cluster"], indirect=True)


@pytest.fixture(params=["memory", "file", "redis_server", "redis_cluster"])
def store(request, tmp_path):
    if request.param == "file":
        with RunFile.create(tmp_path / "a.dgsim", RunRecord(new_id(), "0-0", Options(9)), force=False) as file:
            yield file
        return
    hot = (
        MemoryStore()
        if request.param == "memory"
        else RedisStore(request.getfixturevalue(request.param).url, new_id(), 1)
    )
    yield hot
    hot.clear()


def version(interval, count=1):
    return Version(interval, "0-0", {"Bird": count}, {"birds": count, "mean": 0.1})


def batch(first, last, count=1):
    """Only the last has a state."""
    return [*(replace(version(i, count), manifest=None) for i in range(first, last)), version(last, count)]


def put(store, data, interval):
    store.put({key_for(data, interval): data})
    return key_for(data, interval)


def test_a_new_store_is_empty(store):
    assert (store.head(), store.versions(0, 9), store.get([])) == (None, [], [])


def test_blobs_come_back_in_the_order_asked_for(store):
    blobs = [b"", b"\0", bytes(300_000), np.random.default_rng(0).bytes(300_001)]
    keys = [put(store, data, 0) for data in blobs]
    store.put({})
    assert store.get([keys[3], keys[0], keys[1], keys[3], keys[2]]) == [blobs[i] for i in (3, 0, 1, 3, 2)]


def test_writing_a_blob_again_changes_nothing(store):
    assert store.get([put(store, b"a", 1), put(store, b"a", 1)]) == [b"a", b"a"]


def test_a_missing_blob_is_named(store):
    with pytest.raises(BlobError, match=f"{key_for(b'a', 2)} is missing"):
        store.get([put(store, b"a", 1), key_for(b"a", 2)])


def test_versions_form_a_chain_from_any_first_interval(store):
    for interval in range(8, 13):
        store.commit(version(interval))
    assert store.head() == version(12)
    assert store.versions(9, 11) == [version(9), version(10), version(11)]
    assert store.versions(0, 8) == [version(8)]
    assert store.versions(13, 99) == store.versions(11, 9) == []


@pytest.mark.parametrize("intruder", [version(0), version(1, count=2), version(3)])
def test_a_commit_that_does_not_follow_the_head_is_refused(store, intruder):
    store.commit(version(0))
    store.commit(version(1))
    with pytest.raises(CommitError):
        store.commit(intruder)
    assert store.versions(0, 9) == [version(0), version(1)]


def test_a_commit_can_be_retried_even_with_a_nan_metric(store):
    for _ in range(2):
        store.commit(Version(0, "0-0", {}, {"mean": float("nan"), "sum": 2**62 + 1}))
    (only,) = store.versions(0, 9)
    assert math.isnan(only.metrics["mean"])
    assert only.metrics["sum"] == 2**62 + 1


@pytest.mark.parametrize("last", [2, 1000, 1001, 5000])
def test_a_batch_is_added_whole_and_can_be_retried(store, last):
    store.commit(version(0))
    for _ in range(2):
        store.commit(*batch(1, last))
        store.commit()
        assert store.versions(0, 9999) == [version(0), *batch(1, last)]
    assert store.head() == version(last)


@pytest.mark.parametrize(
    "intruders",
    [batch(3, 6), batch(5, 6), batch(1, 2), batch(1, 3, count=2), [version(4), version(6)], [version(4), version(4)]],
)
def test_a_batch_that_overlaps_or_leaves_a_gap_adds_nothing(store, intruders):
    store.commit(*batch(0, 3))
    with pytest.raises(CommitError):
        store.commit(*intruders)
    assert store.versions(0, 9) == batch(0, 3)


@hot_only
def test_the_head_of_a_hot_store_always_has_a_state(store):
    with pytest.raises(CommitError, match="has no state"):
        store.commit(*batch(0, 3)[:-1])
    assert store.head() is None


def test_of_racing_commits_exactly_one_wins(store):
    def race(count):
        key = put(store, bytes([count]) * 999, 1)
        assert store.get([key]) == [bytes([count]) * 999]
        try:
            store.commit(*batch(1, 50, count))
        except CommitError:
            return None
        return count

    store.commit(version(0))
    with ThreadPoolExecutor(8) as pool:
        (winner,) = filter(None, pool.map(race, range(1, 33)))
    assert store.versions(1, 99) == batch(1, 50, winner)


@hot_only
def test_trimming_spares_what_is_kept_and_what_is_newer(store):
    keys = {(name, i): put(store, name, i) for name in (b"spared", b"dropped") for i in (0, 9, 10, 11, 100)}
    for interval in range(12):
        store.commit(version(interval))
    store.trim(10, {key for (name, _), key in keys.items() if name == b"spared"})
    assert store.versions(0, 99) == [version(10), version(11)]
    for (name, interval), key in keys.items():
        if name == b"spared" or interval > 10:
            assert store.get([key]) == [name]
        else:
            with pytest.raises(BlobError):
                store.get([key])


@hot_only
def test_a_cleared_store_starts_afresh(store):
    key = put(store, b"a", 5)
    store.commit(version(5))
    store.clear()
    with pytest.raises(BlobError):
        store.get([key])
    store.commit(version(0))
    assert store.versions(0, 9) == [version(0)]


@hot_only
def test_only_the_first_claim_holds(store):
    assert [store.claim() for _ in range(3)] == [True, False, False]
