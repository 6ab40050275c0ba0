"""What the collections of a function and its helpers may hold.

Each is known by the step that makes it, so that what is put in under one name is found under every other.
"""

from typing import Any, NamedTuple

from dgsim_worker.rules.compiler.scalars import contents
from dgsim_worker.rules.compiler.scalars.contents import EMPTY, ITEMS, VALUES, Contents, Doubt, Path, at, under, union


class _Site(NamedTuple):
    """A collection or an iterator, by where it is made."""

    maker: tuple[Any, ...]


class Heap:
    def __init__(self) -> None:
        self._held: dict[tuple[_Site, str], Contents] = {}
        self.has_grown = False

    def grow(self, table: dict[Any, Contents], key: Any, more: Contents) -> None:
        if not more <= (before := table.get(key, EMPTY)):
            table[key], self.has_grown = before | more, True

    def made(self, maker: tuple[Any, ...], **parts: Contents) -> Contents:
        """The collection of this maker, which holds at least these `items` and `values`."""
        made = frozenset({((), _Site(maker))})
        self.put(made, **parts)
        return made

    def put(self, collection: Contents, **parts: Contents) -> None:
        for site in _sites(collection):
            for part, more in parts.items():
                self.grow(self._held, (site, part), more)

    def taken(self, collection: Contents, part: str) -> Contents:
        return contents.untagged(union(self._held.get((site, part), EMPTY) for site in _sites(collection)))

    def mixed(self, collection: Contents) -> list[Any]:
        """Those of its sites whose items are numbers of several kinds."""
        return [site for site in _sites(collection) if len(contents.kinds_in(self._held.get((site, ITEMS), EMPTY))) > 1]

    def planted(self, flat: Contents, maker: tuple[Any, ...]) -> Contents:
        """With a site in place of each path that leads into a collection."""
        found = set[tuple[Path, Any]]()
        for path, leaf in flat:
            cut = next((place for place, part in enumerate(path) if part in (ITEMS, VALUES)), None)
            if cut is None:
                found.add((path, leaf))
            else:
                inner = self.planted(frozenset({(path[cut + 1 :], leaf)}), (*maker, *path[: cut + 1]))
                found |= under(path[:cut], self.made((*maker, *path[:cut]), **{path[cut]: inner}))
        return frozenset(found)

    def unfolded(self, value: Contents) -> Contents:
        """With paths in place of sites. Types nest only so deep, and so do sites."""
        found = {(path, leaf) for path, leaf in value if not isinstance(leaf, _Site)}
        for path in {path for path, leaf in value if isinstance(leaf, _Site)}:
            for part in (ITEMS, VALUES):
                inner = self.unfolded(self.taken(at(value, path), part))
                found |= under((*path, part), frozenset(each for each in inner if not isinstance(each[1], Doubt)))
        return frozenset(found)


def _sites(collection: Contents) -> list[_Site]:
    return [leaf for path, leaf in collection if not path and isinstance(leaf, _Site)]
