"""What the Redis store adds to the contract that all stores keep."""

from contextlib import closing
from urllib.parse import urlsplit

import pytest
import redis

from cluster.cable import Cable
from cluster.harness import closed_port
from dgsim.cluster.private_servers import private_redis
from dgsim_shared.errors import InputError
from dgsim_shared.records.ids import new_id
from dgsim_shared.records.versions import Version
from dgsim_stdb.state.blobs import BlobError, key_for
from dgsim_stdb.stores import redis_connections
from dgsim_stdb.stores.redis_store import RedisStore, clear_run, memory_of, stored_generations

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


def test_after_a_failover_writes_go_to_the_new_primary(redis_url):
    with private_redis() as old, closed_port() as port, closing(name := Cable(redis_url)):
        old.wait()
        with redis.Redis.from_url(old.url) as client:
            client.config_set("requirepass", urlsplit(redis_url).password)
            name.port = urlsplit(old.url).port
            store = filled(name.url, run_id := new_id(), 1)
            client.replicaof("127.0.0.1", port)
        name.port = urlsplit(redis_url).port
        with pytest.raises(ConnectionError, match="read-only, as in a failover"):
            store.commit(Version(1, "1-0", {}, {}))
        store.put({KEY: b"data"})
    assert RedisStore(redis_url, run_id, 1).get([KEY]) == [b"data"]


def test_a_write_may_take_longer_than_redis_may_be_silent(redis_url, monkeypatch):
    monkeypatch.setattr(redis_connections, "SILENCE_S", 3)
    key, run_id = key_for(data := bytes(60 * 2**20), 0), new_id()
    with closing(Cable(redis_url)) as cable:
        cable.link.shape(mbit_per_s=100)
        RedisStore(cable.url, run_id, 1).put({key: data})
    assert RedisStore(redis_url, run_id, 1).get([key]) == [data]
    clear_run(redis_url, run_id)


def test_a_redis_may_forbid_info():
    with private_redis('rename-command INFO ""') as server:
        server.wait()
        assert memory_of(server.url) == (None, None)


def test_an_outage_is_a_connection_error():
    with closed_port() as port, pytest.raises(ConnectionError, match=f"127.0.0.1:{port}"):
        RedisStore(f"redis://127.0.0.1:{port}", new_id(), 1).head()


def test_a_run_id_cannot_be_a_pattern(redis_url):
    with pytest.raises(InputError, match="not a run id"):
        clear_run(redis_url, "*")
