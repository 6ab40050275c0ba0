"""Splits the time of the task that a thread is performing into the parts of a `Profile`."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from time import perf_counter

from dgsim_shared.records.versions import Profile
from dgsim_stdb.state.store_contract import Blobs
from dgsim_worker.kernels.jit import loading_clock


class _Meter(threading.local):
    """It is always on, so it is read for a batch of calls and never for one. It stands still while code is loaded."""

    def __init__(self) -> None:
        self.lane = secrets.randbits(63)
        self.begin("")

    def begin(self, part: str) -> None:
        self._seconds, self.counts = defaultdict[str, float](float), defaultdict[str, int](int)
        self._part, self._since_s, self._loaded_s = part, perf_counter() - loading_clock.seconds, loading_clock.seconds

    def switch(self, part: str) -> str:
        """Charge the time from now on to `part`, and return the one that it was charged to so far."""
        now_s, before = perf_counter() - loading_clock.seconds, self._part
        self._seconds[before] += now_s - self._since_s
        self._part, self._since_s = part, now_s
        return before

    def move(self, source: str, part: str, seconds: float) -> None:
        """For time that compiled code has measured for itself."""
        self._seconds[source] -= seconds
        self._seconds[part] += seconds

    def end(self) -> Profile:
        self.switch("")
        return Profile(
            {part: max(seconds, 0.0) for part, seconds in self._seconds.items()}
            | {"loading": loading_clock.seconds - self._loaded_s},
            dict(self.counts),
        )


meter = _Meter()


class MeteredStore:
    def __init__(self, store: Blobs) -> None:
        self._store = store

    def put(self, blobs: Mapping[str, bytes]) -> None:
        before = meter.switch("store")
        self._store.put(blobs)
        meter.counts["written"] += sum(map(len, blobs.values()))
        meter.switch(before)

    def get(self, keys: Sequence[str]) -> list[bytes]:
        before = meter.switch("store")
        blobs = self._store.get(keys)
        meter.counts["read"] += sum(map(len, blobs))
        meter.switch(before)
        return blobs
