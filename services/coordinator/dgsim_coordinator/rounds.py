"""A round, which is the tasks between two barriers, and the mail that one round leaves for later ones."""

import functools
import operator
from collections.abc import Generator, Iterable
from typing import TypeVar

from dgsim_shared.records.tasks import SLOTS, Result, Step

T = TypeVar("T")

Parcels = dict[str, list[str]]
Round = list[tuple[Step, Parcels]]
Rounds = Generator[Round, list[Result], T]
"""Yields each round, is sent its results in the same order, and returns a `T`."""


class Mail:
    """The keys of parcels that have been sent and not yet delivered. A channel is a kind, or "kind:topic"."""

    def __init__(self) -> None:
        self._channels: dict[str, dict[int, list[str]]] = {}

    def exchange(self, planned: Round) -> Rounds[list[Result]]:
        """Have a round done, if it has any task, and keep what it sends."""
        results = (yield planned) if planned else []
        for result in results:
            for parcel in result.parcels:
                self._channels.setdefault(parcel.channel, {}).setdefault(parcel.to, []).append(parcel.key)
        return results

    def is_empty(self) -> bool:
        return not self._channels

    def holds(self, channel: str) -> bool:
        return channel in self._channels

    def collect(self, *wanted: str) -> dict[int, Parcels]:
        """Take all that is in these channels or kinds of channel, by the number that it is sent to, in order."""
        delivered: dict[int, Parcels] = {}
        for channel in [name for name in self._channels if name in wanted or name.partition(":")[0] in wanted]:
            for to, keys in self._channels.pop(channel).items():
                delivered.setdefault(to, {})[channel] = keys
        return dict(sorted(delivered.items()))


def slot_counts(results: Iterable[Result]) -> list[int]:
    return functools.reduce(_added, (result.counts for result in results if result.counts), [0] * SLOTS)


def _added(first: list[int], second: list[int]) -> list[int]:
    return list(map(operator.add, first, second))
