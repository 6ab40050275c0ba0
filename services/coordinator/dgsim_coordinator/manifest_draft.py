"""The next version's manifest, as the results of rounds amend it."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from dgsim_coordinator.task_sizing import Sizing
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.tasks import Span
from dgsim_shared.records.versions import Chunk, Manifest


class Draft:
    """`manifest` is replaced by each change, and stays the same object while there is none."""

    def __init__(self, spec: Spec, sizing: Sizing, manifest: Manifest) -> None:
        self.spec, self.sizing, self.manifest = spec, sizing, manifest

    def count(self, type_names: Iterable[str]) -> int:
        return sum(map(self.manifest.count, type_names))

    def spans(self, type_names: Iterable[str]) -> list[Span]:
        return [span for name in type_names for span in self.sizing.bulk_spans(name, self.manifest.chunks[name])]

    def change(self, changes: Iterable[tuple[Span, Mapping[int, Chunk | None]]]) -> set[str]:
        """Gives the types that have lost agents."""
        before = self.manifest
        by_type: dict[str, dict[int, Chunk | None]] = {}
        for span, changed in changes:
            if changed:
                by_type.setdefault(span.type, {}).update(changed)
        for name, changed in by_type.items():
            chunks = (changed.get(place, chunk) for place, chunk in enumerate(self.manifest.chunks[name]))
            self.put(name, [chunk for chunk in chunks if chunk])
        return {name for name in by_type if self.manifest.count(name) < before.count(name)}

    def put(self, type_name: str, chunks: list[Chunk]) -> None:
        self.manifest = replace(self.manifest, chunks=self.manifest.chunks | {type_name: chunks})
