"""The hot store of a cluster: one generation of one run, in Redis. No command needs two keys on one node."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from typing import Any

import redis

from dgsim_shared.cluster.messages import Standing
from dgsim_shared.errors import RunError
from dgsim_shared.records.ids import checked_run_id
from dgsim_shared.records.versions import Version
from dgsim_stdb.state.blobs import checked, decode_record, encode_record, interval_of
from dgsim_stdb.state.store_contract import check_batch, out_of_turn
from dgsim_stdb.stores.redis_connections import client_of

MAX_BLOB_BYTES = 512 * 2**20
"""The largest value that Redis takes. It answers a larger one by hanging up, which would pass for an outage."""

SCRATCH = 2**53
"""The generation of a store that is no run's, but is kept by a client for as long as its lease lasts."""

_PREFIX = re.compile(rb"dgsim:([0-9a-f]{16}):([0-9]+):")

_COMMIT = """
local head = redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')
if #head > 0 then
    if head[1] == ARGV[#ARGV] then return end
    if tonumber(head[2]) + 1 ~= tonumber(ARGV[1]) then return tonumber(head[2]) end
end
for first = 1, #ARGV, 2000 do redis.call('ZADD', KEYS[1], unpack(ARGV, first, math.min(first + 1999, #ARGV))) end
"""
"""Takes each version's interval and bytes in turn. They are added in slices, as Lua's stack holds 8,000 values."""


class RedisStore:
    """A `HotStore`. In an outage, or if Redis is full, a method raises `ConnectionError` and may be called again."""

    def __init__(self, url: str, run_id: str, generation: int) -> None:
        self._url = url
        self._prefix = f"dgsim:{checked_run_id(run_id)}:{generation}:"
        # Both are sorted sets, scored by interval: of encoded versions, and of the keys of blobs.
        self._versions = self._prefix + "versions"
        self._index = self._prefix + "index"
        self._standing = self._prefix + "standing"

    def put(self, blobs: Mapping[str, bytes]) -> None:
        if not blobs:
            return
        if (largest := max(map(len, blobs.values()))) > MAX_BLOB_BYTES:
            raise RunError(
                f"A layer or a chunk's column takes {largest // 2**20:,} MiB, and Redis holds 512 at most. "
                "Crop the layer, lower --chunk-size, or run without --cluster."
            )
        with client_of(self._url) as client:
            pipeline = client.pipeline(transaction=False)
            for key, data in blobs.items():
                pipeline.set(self._prefix + key, data)
            # Indexed after writing, and unindexed before deleting: a put that races a trim strands no blob. On a
            # Redis Cluster it may, until the run ends.
            pipeline.zadd(self._index, {key: interval_of(key) for key in blobs})
            pipeline.execute()

    def get(self, keys: Sequence[str]) -> list[bytes]:
        if not keys:
            return []
        with client_of(self._url) as client:
            read = client.mget_nonatomic if isinstance(client, redis.RedisCluster) else client.mget
            found = read([self._prefix + key for key in keys])
        return [checked(key, data) for key, data in zip(keys, found, strict=True)]

    def commit(self, *versions: Version) -> None:
        check_batch(versions, is_hot=True)
        if not versions:
            return
        scored = [part for version in versions for part in (version.interval, encode_record(version))]
        with client_of(self._url) as client:
            head = client.eval(_COMMIT, 1, self._versions, *scored)
        if head is not None:
            raise out_of_turn(versions, head)

    def head(self) -> Version | None:
        with client_of(self._url) as client:
            newest = client.zrange(self._versions, -1, -1)
        return decode_record(newest[0], Version) if newest else None

    def versions(self, first: int, last: int) -> list[Version]:
        with client_of(self._url) as client:
            return [decode_record(data, Version) for data in client.zrangebyscore(self._versions, first, last)]

    def trim(self, interval: int, keep: Set[str]) -> None:
        with client_of(self._url) as client:
            old = map(bytes.decode, client.zrangebyscore(self._index, "-inf", interval))
            client.zremrangebyscore(self._versions, "-inf", interval - 1)
            if unwanted := [key for key in old if key not in keep]:
                client.zrem(self._index, *unwanted)
                client.unlink(*(self._prefix + key for key in unwanted))

    def claim(self) -> bool:
        with client_of(self._url) as client:
            return bool(client.set(self._prefix + "claim", b"", nx=True))

    def clear(self) -> None:
        with client_of(self._url) as client:
            _unlink(client, self._prefix)

    @contextmanager
    def lent(self, blobs: Mapping[str, bytes], seconds: int) -> Iterator[None]:
        """Meanwhile it is live, and good only for `loan`. If the lender dies, the blobs go after so many seconds."""
        try:
            with client_of(self._url) as client:
                client.set(self._versions, encode_record(blobs), ex=seconds)
            yield
        finally:
            with suppress(ConnectionError), client_of(self._url) as client:
                client.unlink(self._versions)

    def lease(self, seconds: int) -> None:
        """It is live for so long from now, and then left for stdb to clear."""
        with client_of(self._url) as client:
            client.expire(self._versions, seconds)

    def loan(self) -> dict[str, bytes]:
        """The blobs that are lent, if any still are."""
        with client_of(self._url) as client:
            lent = client.get(self._versions)
        return {key: checked(key, data) for key, data in decode_record(lent, dict[str, bytes]).items()} if lent else {}

    def post(self, standing: Standing) -> None:
        """Leave word of the run for viewers, which then need not ask any service."""
        with client_of(self._url) as client:
            client.set(self._standing, encode_record(standing))

    def standing(self) -> Standing | None:
        with client_of(self._url) as client:
            posted = client.get(self._standing)
        return None if posted is None else decode_record(posted, Standing)

    def is_live(self) -> bool:
        """Whether it has a head. Whoever writes and then finds that it has none came too late, and must `clear`."""
        with client_of(self._url) as client:
            return bool(client.exists(self._versions))


def check_store(url: str) -> None:
    """Raise `RunError` unless Redis answers and accepts the password."""
    try:
        with client_of(url) as client:
            client.ping()
    except ConnectionError as error:
        raise RunError(f"{error} Check DGSIM_STORE, or start a cluster with `dgsim up`.") from None


def stored_generations(url: str) -> set[tuple[str, int]]:
    """Each run and generation that has any key."""
    with client_of(url) as client:
        found = (_PREFIX.match(key) for key in client.scan_iter("dgsim:*", count=10_000))
        return {(match[1].decode(), int(match[2])) for match in found if match}


def memory_of(url: str) -> tuple[int | None, int | None]:
    """The bytes in use and the limit, over a Redis Cluster's primaries. A managed Redis may keep either to itself."""
    with client_of(url) as client:
        is_cluster = isinstance(client, redis.RedisCluster)
        servers = map(client.get_redis_connection, client.get_primaries()) if is_cluster else [client]
        try:
            nodes = [server.info("memory") for server in servers]
        except redis.ResponseError:  # INFO is forbidden, or has been renamed
            return None, None
    used, limit = (sum(node.get(name, 0) for node in nodes) or None for name in ("used_memory", "maxmemory"))
    return used, limit


def clear_run(url: str, run_id: str) -> None:
    """Drop every generation of a run."""
    with client_of(url) as client:
        _unlink(client, f"dgsim:{checked_run_id(run_id)}:")


def _unlink(client: Any, prefix: str) -> None:
    # Heads go first: a write that the second scan misses is then one whose writer finds the store dead.
    for pattern in (f"{prefix}*versions", f"{prefix}*"):
        if keys := list(client.scan_iter(pattern, count=10_000)):
            client.unlink(*keys)
