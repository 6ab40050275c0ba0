"""The contract of a run's store, which memory, Redis and the run file all keep."""

import itertools
from collections.abc import Mapping, Sequence, Set
from typing import Protocol

from dgsim_shared.errors import RunError
from dgsim_shared.records.spec import Revision, Spec
from dgsim_shared.records.versions import RunRecord, Version
from dgsim_stdb.state.blobs import decode_record, encode_record


class CommitError(RunError):
    """A commit did not follow the head: someone else is writing this run."""


class Blobs(Protocol):
    """All that a task needs of a store."""

    def put(self, blobs: Mapping[str, bytes]) -> None:
        """Write blobs under keys from `key_for`. Writing one again changes nothing."""

    def get(self, keys: Sequence[str]) -> list[bytes]:
        """The blobs in the order asked for, or `BlobError` if one is missing or damaged."""


class Store(Blobs, Protocol):
    """One run's immutable blobs and its chain of versions. Any thread may call it."""

    def commit(self, *versions: Version) -> None:
        """Add consecutive versions, all or none, if the store is empty or they follow its head; else `CommitError`.

        A batch that ends with the head changes nothing, so a commit can be retried.
        """

    def head(self) -> Version | None:
        """The newest version."""

    def versions(self, first: int, last: int) -> list[Version]:
        """Those that the store holds from interval `first` to `last`, both included, in order."""


class HotStore(Store, Protocol):
    """A store that holds only the recent window of a run, while it is computed.

    The last version of each commit has a manifest, so the head always has a state. Those before it may have none.
    """

    def trim(self, interval: int, keep: Set[str]) -> None:
        """Drop the versions before `interval`, and the blobs written up to and including it that are not in `keep`."""

    def claim(self) -> bool:
        """True for the first to ask, so that a generation has only one machine."""

    def clear(self) -> None:
        """Drop everything."""


def spec_of(store: Blobs, record: RunRecord, version: Version | None) -> Spec:
    """With the parameters that `version` was computed with, or those that the run began with."""
    spec = decode_record(store.get([record.spec])[0], Spec)
    if version is None or version.revision is None:
        return spec
    return spec.revised(decode_record(store.get([version.revision])[0], Revision))


def manifest_key(version: Version) -> str:
    assert version.manifest is not None, "a version that is to be kept, or is a head, has a state"
    return version.manifest


def check_batch(versions: Sequence[Version], is_hot: bool) -> None:
    """Refuse what could follow no head."""
    if any(after.interval != before.interval + 1 for before, after in itertools.pairwise(versions)):
        raise CommitError(f"Intervals {versions[0].interval} to {versions[-1].interval} are not consecutive.")
    if is_hot and versions and versions[-1].manifest is None:
        raise CommitError(f"Interval {versions[-1].interval} can't be the head of a hot store: it has no state.")


def advances(head: Version | None, versions: Sequence[Version]) -> bool:
    """The rule of `Store.commit`: true if the batch is to be added, and false if it has been."""
    if not versions:
        return False
    if head is None or versions[0].interval == head.interval + 1:
        return True
    if encode_record(versions[-1]) == encode_record(head):  # as bytes, since a NaN metric does not equal itself
        return False
    raise out_of_turn(versions, head.interval)


def out_of_turn(versions: Sequence[Version], head: int) -> CommitError:
    return CommitError(f"Interval {versions[0].interval} can't be committed: the run is at interval {head}.")
