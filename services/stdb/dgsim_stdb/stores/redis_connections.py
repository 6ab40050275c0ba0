"""Connections to Redis, and which of its errors will pass."""

import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import redis
from redis.exceptions import ClusterError, RedisClusterException

from dgsim_shared.cluster.settings import address_of, why_distrusted
from dgsim_shared.errors import InputError, RunError

CONNECT_TIMEOUT_S = 5
SILENCE_S = 10
_SLICE_BYTES = 2**18

_OUTAGES = (redis.ConnectionError, redis.TimeoutError, ClusterError, RedisClusterException)
_NOT_NOW = ("NOREPLICAS ", "MISCONF ", "BUSY ")
"""It lacks replicas, can't save, or is running someone's script. redis-py has no classes for these."""


class _Connection(redis.Connection):
    """Times out on silence only. The socket's timeout covers a whole `sendall`, however large, so each gets a slice."""

    def send_packed_command(self, command: Iterable[bytes], check_health: bool = True) -> None:
        wholes = [memoryview(piece) for piece in command]
        slices = [whole[at : at + _SLICE_BYTES] for whole in wholes for at in range(0, len(whole), _SLICE_BYTES)]
        super().send_packed_command(slices, check_health)


class _TlsConnection(_Connection, redis.SSLConnection):
    pass


@contextmanager
def client_of(url: str) -> Iterator[Any]:
    """The process's pool of connections to `url`. What may pass raises `ConnectionError`, and the rest `RunError`."""
    try:
        yield _pool(url)
    except (redis.RedisError, RedisClusterException) as error:
        if isinstance(error, redis.ReadOnlyError) and isinstance(client := _pool(url), redis.Redis):
            # A failover points the name at the new primary, and leaves open connections with the old one.
            client.connection_pool.disconnect(inuse_connections=False)
        raise _explained(error, f"Redis at {address_of(url)}") from None


def _explained(error: Exception, server: str) -> Exception:
    if any(isinstance(each, redis.AuthenticationError) for each in (error, error.__cause__)):
        return RunError(f"{server} refused the password. Check DGSIM_STORE.")
    if isinstance(error.__context__, ssl.SSLCertVerificationError):
        return ConnectionError(why_distrusted(server, error.__context__))
    if isinstance(error, _OUTAGES):
        cause = getattr(error.__context__, "strerror", None) or str(error)  # redis-py's words add a number and the host
        return ConnectionError(f"Can't reach {server}: {cause.rstrip('.')}.")
    if isinstance(error, redis.OutOfMemoryError):
        return ConnectionError(f"{server} is full. Raise its maxmemory, or end other runs.")
    if isinstance(error, redis.ReadOnlyError):
        return ConnectionError(f"{server} is read-only, as in a failover. If that lasts, DGSIM_STORE names a replica.")
    # A pipeline's error quotes the command first. An old server quotes the arguments of a command that it does not
    # know, and HELLO's include the password.
    cause = str(error).rpartition("caused error: ")[2].partition(", with args")[0][:200]
    if cause.startswith(_NOT_NOW):
        return ConnectionError(f"{server} takes no writes for now: {cause}")
    return RunError(f"{server} answered with an error: {cause}")


@cache
def _pool(url: str) -> redis.Redis | redis.RedisCluster:
    scheme, _, rest = url.partition("://")
    options: dict[str, Any] = {
        "socket_connect_timeout": CONNECT_TIMEOUT_S,
        "socket_timeout": SILENCE_S,
        "max_connections": 2**16,
        "connection_class": _TlsConnection if scheme.startswith("rediss") else _Connection,
    }
    try:
        if scheme.endswith("+cluster"):
            return redis.RedisCluster.from_url(f"{scheme.removesuffix('+cluster')}://{rest}", **options)
        client = redis.Redis.from_url(url, **options)
        # An unknown option in the URL comes to light only when a connection is made.
        client.connection_pool.make_connection()
    except (TypeError, ValueError):
        raise InputError("DGSIM_STORE has an option after `?` that redis-py does not accept.") from None
    return client
