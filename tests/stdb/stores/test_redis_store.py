"""What the Redis store adds to the contract that all stores keep."""

import pytest
import redis

from cluster.harness import closed_port
from dgsim_shared.errors import InputError
from dgsim_shared.records.ids import new_id
from dgsim_shared.records.versions import Version
from dgsim_stdb.state.blobs import BlobError, key_for
from dgsim_stdb.stores.redis_store import RedisStore, clear_run, stored_generations

KEY = key_for(b"data", 0)


def filled(url, run_id, generation):
    store = RedisStore(url, run_id, generation)
    store.put({KEY: b"data"})
    store.commit(Version(0, "0-0", {}, {}))
    return store


def test_runs_and_generations_are_cleared_apart(redis_url):
    run_id, other_id = new_id(), new_id()
    first, tenth, other = filled(redis_url, run_id, 1), filled(redis_url, run_id, 10), filled(redis_url, other_id, 1)
    first.clear()
    assert not first.is_live()
    assert tenth.is_live()
    assert tenth.get([KEY]) == [b"data"]
    clear_run(redis_url, run_id)
    assert {each for each in stored_generations(redis_url) if each[0] in (run_id, other_id)} == {(other_id, 1)}
    assert other.get([KEY]) == [b"data"]


def test_a_damaged_blob_is_never_returned(redis_url):
    run_id = new_id()
    store = filled(redis_url, run_id, 1)
    with redis.Redis.from_url(redis_url) as client:
        assert client.append(f"dgsim:{run_id}:1:{KEY}", b"!") == 5
    with pytest.raises(BlobError, match="damaged"):
        store.get([KEY])


def test_a_full_redis_says_so(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        client.config_set("maxmemory", 1)
        try:
            with pytest.raises(ConnectionError, match="is full"):
                filled(redis_url, new_id(), 1)
        finally:
            client.config_set("maxmemory", 0)


def test_an_outage_is_a_connection_error():
    with closed_port() as port, pytest.raises(ConnectionError, match=f"127.0.0.1:{port}"):
        RedisStore(f"redis://127.0.0.1:{port}", new_id(), 1).head()


def test_a_run_id_cannot_be_a_pattern(redis_url):
    with pytest.raises(InputError, match="not a run id"):
        clear_run(redis_url, "*")
