"""The nodes, ways and relations of an OpenStreetMap file, as columns, whatever order the file has them in."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dgsim_stdb.geodata.osm.conversion import BLOCK_BYTES, convert

NODE, WAY, RELATION = "n", "w", "r"


@dataclass
class Elements:
    ids: np.ndarray
    tags: Any
    """In OPL, as `highway=path,name=Mill%20%Lane`."""
    bodies: Any
    """In OPL: a node's place, a way's nodes or a relation's members."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, chosen: np.ndarray) -> "Elements":
        places = np.arange(len(self))[chosen]
        return Elements(self.ids[places], self.tags.take(places), self.bodies.take(places))

    def __add__(self, other: "Elements") -> "Elements":
        texts = (pa.concat_arrays(pair) for pair in ([self.tags, other.tags], [self.bodies, other.bodies]))
        return Elements(np.concatenate([self.ids, other.ids]), *texts)

    def places_of(self, ids: np.ndarray) -> np.ndarray:
        """Where each id stands among these elements, or -1."""
        return pd.Index(self.ids).get_indexer(ids)

    def have(self, pattern: str) -> np.ndarray:
        return _have(self.tags, pattern)

    def column(self, key: str) -> pd.Categorical:
        """A tag's values, which are empty where it is missing."""
        owners, pairs, by_key = self._pairs
        places, said = by_key.get(key, (np.empty(0, int), []))
        numbers, values = pd.factorize(np.array(["", *said], object))
        codes = np.zeros(len(self), np.int32)
        codes[owners[places]] = numbers[1 + np.unique(pairs[places], return_inverse=True)[1]]
        return pd.Categorical.from_codes(codes, values)

    def keys(self) -> list[str]:
        """The keys of all the tags, the commonest first."""
        by_key = self._pairs[2]
        return sorted(by_key, key=lambda key: (-len(by_key[key][0]), key))

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray, dict[str, tuple[np.ndarray, list[str]]]]:
        """Each tag's element and its number among the distinct tags; and by key, its tags and distinct values."""
        tags, owners = _items(self.tags)
        distinct = tags.dictionary_encode()
        keys = _field(halves := pc.split_pattern(distinct.dictionary, "="), 0).dictionary_encode()
        values = np.array([_unescaped(value) for value in _field(halves, 1).to_pylist()], object)
        pairs, key_of = distinct.indices.to_numpy(), keys.indices.to_numpy()
        names = map(_unescaped, keys.dictionary.to_pylist())
        groups = (groups_of(each, len(keys.dictionary)) for each in (key_of[pairs], key_of))
        return owners, pairs, {key: (own, list(values[said])) for key, own, said in zip(names, *groups, strict=True)}

    def tag_lists(self) -> Iterator[dict[str, str]]:
        for text in self.tags.to_pylist():
            pairs = (pair.split("=") for pair in text.split(",") if pair)
            yield {_unescaped(key): _unescaped(value) for key, value in pairs}

    def points(self) -> np.ndarray:
        """Of nodes. NaN for one that the file gives no place."""
        return _points(self.bodies)

    def members(self) -> pd.DataFrame:
        """Of relations: each member's `owner`, `kind`, `id` and `role`."""
        items, owners = _items(_tail(self.bodies))
        names = _field(halves := pc.split_pattern(items, "@"), 0)
        texts = {"kind": pc.utf8_slice_codeunits(names, 0, 1), "role": _field(halves, 1)}
        return pa.table({"owner": owners, "id": _ids(names)} | texts).to_pandas()


@dataclass
class Vertices:
    """The nodes of some ways, one way after another."""

    way: np.ndarray
    node: np.ndarray
    points: np.ndarray
    """NaN where the file lacks the node."""
    ways: int

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.way, minlength=self.ways)

    @cached_property
    def is_closed(self) -> np.ndarray:
        lasts, closed = np.cumsum(self.counts) - 1, self.counts > 1
        closed[closed] = self.node[lasts[closed]] == self.node[(lasts + 1 - self.counts)[closed]]
        return closed

    @cached_property
    def is_whole(self) -> np.ndarray:
        return np.bincount(self.way[np.isnan(self.points[:, 0])], minlength=self.ways) == 0


class OsmFile:
    def __init__(self, label: str, text: IO[bytes]) -> None:
        self.label, self._text = label, text
        self._blocks: list[tuple[int, int, set[str]]] = []
        """Where each block of whole lines begins, its size, and the kinds of element in it."""
        self.counts = Counter[str]()
        """Of lines, by kind."""
        text.seek(0)
        while block := text.read(BLOCK_BYTES) + text.readline():
            letters = np.frombuffer(block, np.uint8)
            kinds, counts = np.unique(np.append(letters[0], letters[1:][letters[:-1] == ord("\n")]), return_counts=True)
            self.counts.update(dict(zip(map(chr, kinds), counts.tolist(), strict=True)))
            self._blocks.append((text.tell() - len(block), len(block), set(map(chr, kinds))))

    def tagged(self, kind: str, pattern: str) -> Elements:
        """Those with a tag whose start matches, as `highway=` does."""
        ids = [_ids(_field(fields, 0))[_have(_tail(_field(fields, 3)), pattern)] for fields in self._scan(kind)]
        found = self.get(kind, np.concatenate(ids))
        return found.take(found.have(pattern))

    def get(self, kind: str, ids: np.ndarray) -> Elements:
        """Those of the ids that exist and are not deleted, in OpenStreetMap's own order: -1, -2, 1, 2.

        Of an element that the file has twice, as Overpass prints some, it is the later version, or the fuller copy.
        """
        wanted, parts = pd.Index(pd.unique(ids)), []
        for fields in self._scan(kind, whole=len(wanted) > 0):
            is_wanted = wanted.get_indexer(own := _ids(_field(fields, 0))) >= 0
            fields = fields if is_wanted.all() else fields.filter(is_wanted)
            numbers = own[is_wanted], _ids(_field(fields, 1)), _are(pc.equal(_field(fields, 2), "dD"))
            parts.append((*numbers, _tail(_field(fields, 3)), _field(fields, 4)))
        ids, versions, deleted = (np.concatenate([part[place] for part in parts]) for place in range(3))
        found = Elements(ids, *(pa.concat_arrays([part[place] for part in parts]) for place in (3, 4)))
        del parts, wanted
        if (np.diff(ids, prepend=0) > 0).all() and not deleted.any():
            return found
        sizes = pc.binary_length(found.tags).to_numpy() + pc.binary_length(found.bodies).to_numpy()
        order = np.lexsort((sizes, deleted, versions, np.abs(ids), ids > 0))
        return found.take(order[np.append(np.diff(ids[order]) != 0, True) & ~deleted[order]])

    def vertices(self, ways: Elements) -> tuple[Vertices, Elements]:
        """Also the nodes themselves. A way may carry its nodes' places, as after Overpass's `out geom`."""
        items, way = _items(_tail(ways.bodies))
        ids = _ids(_field(pc.split_pattern(items, "x"), 0))
        place, distinct = pd.factorize(ids)
        nodes = self.get(NODE, distinct)
        points = np.vstack([nodes.points(), [np.nan, np.nan]])[nodes.places_of(distinct)[place]]
        lacking = np.isnan(points[:, 0])
        points[lacking] = _points(items.filter(lacking))
        return Vertices(way, ids, points, len(ways)), nodes

    def _scan(self, kind: str, whole: bool = True) -> Iterator[Any]:
        """Batches of the lines of one kind, each a list: id, version, visibility, tags and body. The first is empty."""
        yield pa.array([], pa.list_(pa.large_string()))
        for start, size, kinds in self._blocks if whole else ():
            if kind in kinds:
                self._text.seek(start)
                lines = pc.split_pattern(pa.array([self._text.read(size)], pa.large_string()), "\n").flatten()
                yield pc.split_pattern(lines.filter(pc.starts_with(lines, kind)), " ", max_splits=4)


@contextlib.contextmanager
def opened(label: str, path: Path, encoding: str | None) -> Iterator[OsmFile]:
    with tempfile.TemporaryFile() as text:
        convert(label, path, encoding, text)
        yield OsmFile(label, text)


def any_key(keys: Collection[str]) -> str:
    return f"(?:{'|'.join(keys)})="


def groups_of(owners: np.ndarray, count: int) -> list[np.ndarray]:
    """For each of `count` groups, the places of its items, in order."""
    return np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners, minlength=count)))[:count]


def _have(tags: Any, pattern: str) -> np.ndarray:
    return _are(pc.match_substring_regex(tags, f"(?:^|,)(?:{pattern})"))


def _are(truths: Any) -> np.ndarray:
    return truths.to_numpy(zero_copy_only=False)


def _field(lists: Any, place: int) -> Any:
    """One item of each list. OPL always has it, and this is several times as fast as `pc.list_element`."""
    return lists.values.take(lists.offsets.to_numpy()[:-1] + place)


def _tail(texts: Any) -> Any:
    """Without the letter that begins every field of OPL."""
    return pc.binary_slice(texts.view(pa.large_binary()), 1, 2**31).view(pa.large_string())


def _ids(texts: Any) -> np.ndarray:
    return _tail(texts).cast(pa.int64()).to_numpy()


def _items(texts: Any) -> tuple[Any, np.ndarray]:
    """The items of lists with commas, and the list of each."""
    lists = pc.split_pattern(pc.if_else(pc.equal(texts, ""), None, texts), ",")
    return lists.flatten(), pc.list_parent_indices(lists).to_numpy()


def _points(texts: Any) -> np.ndarray:
    """From `x24.9 y60.1` or `n7x24.9y60.1`."""
    halves = pc.split_pattern(_field(pc.split_pattern(texts, "x"), 1), "y")
    numbers = pc.ascii_rtrim_whitespace(halves.flatten())
    numbers = pc.if_else(pc.equal(numbers, ""), None, numbers).cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False).reshape(-1, 2)


def _unescaped(text: str) -> str:
    if "%" not in text:
        return text
    parts = text.split("%")  # a character's number stands between two of these
    parts[1::2] = [chr(int(number, 16)) for number in parts[1::2]]
    return "".join(parts)
