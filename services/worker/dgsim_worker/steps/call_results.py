"""What one behaviour's calls did over a span, before any of it is applied: their own writes and their records."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from dgsim_shared.errors import RunError
from dgsim_shared.modeling.value_checks import Who, stored
from dgsim_shared.records.spec import Field
from dgsim_stdb.state.blobs import Table
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import R_FORM, R_KIND, R_ROW, R_SEQUENCE, R_VALUE
from dgsim_worker.kernels.hashing import keyed
from dgsim_worker.rules.rule import Rule


@dataclass
class CallResults:
    rule: Rule
    interval: int
    ids: np.ndarray
    """Of all the span's rows."""
    assigned: Table
    """For each field, which rows assigned it."""
    values: Table
    """For each of those fields, a value for every row."""
    records: np.ndarray
    texts: np.ndarray
    _kinds: bytes | None = None
    """Of the records. Most kinds are absent, and bytes tell that quickly."""

    def packed(self) -> Table:
        parts = {"ids": self.ids, "records": self.records, "texts": self.texts}
        parts |= {f"assigned {name}": flags for name, flags in self.assigned.items()}
        parts |= {f"values {name}": values for name, values in self.values.items()}
        return {f"{self.rule.rank} {name}": array for name, array in parts.items()}

    @classmethod
    def unpacked(cls, rule: Rule, interval: int, table: Table) -> "CallResults":
        def under(prefix: str) -> Table:
            return {name.removeprefix(prefix): array for name, array in table.items() if name.startswith(prefix)}

        mine, assigned, values = (under(f"{rule.rank} {part}") for part in ("", "assigned ", "values "))
        return cls(rule, interval, mine["ids"], assigned, values, mine["records"].copy(), mine["texts"])

    def undo(self, rows: np.ndarray) -> None:
        standing = np.ones(len(self.ids), bool)
        standing[rows] = False
        self.assigned = {name: flags & standing for name, flags in self.assigned.items()}
        self.records, self._kinds = self.records.compress(standing[self.records[:, R_ROW]], axis=0), None

    def of_kind(self, kind: int) -> np.ndarray:
        if self._kinds is None:
            self._kinds = self.records[:, R_KIND].astype(np.uint8).tobytes()
        if kind not in self._kinds:
            return self.records[:0]
        return self.records.compress(np.frombuffer(self._kinds, np.uint8) == kind, axis=0)

    def sources(self, records: np.ndarray) -> np.ndarray:
        return self.ids[records[:, R_ROW]]

    def orders(self, records: np.ndarray) -> np.ndarray:
        """What orders the effects of one agent: the behaviour, then the place in the call. Handlers count as one."""
        return records[:, R_SEQUENCE] + (0 if self.rule.layout.is_event else self.rule.rank << 32)

    def lots(self, records: np.ndarray, purpose: str) -> np.ndarray:
        return keyed(self.rule.stream(self.interval, purpose), self.sources(records))

    def who(self, rows: np.ndarray | range) -> Who:
        return lambda place: blame(self.rule, self.ids[rows[place]], self.interval)

    def carried(self, field: Field, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values that records carry for a field, in 64 bits, and the first record of each."""
        forms, words, who = records[:, R_FORM], records[:, R_VALUE], self.who(records[:, R_ROW])
        if field.kind in ("vector", "label"):
            fits = forms == (field.width or frames.TEXT)
        else:
            fits = (forms == frames.FLOAT) | (forms == frames.INTEGER)
        if not fits.all():
            wanted = {"vector": f"a row of {field.width} numbers", "label": "text"}.get(field.kind, "one number")
            raise RunError(f"{who(int(fits.argmin()))}: {field.name} takes {wanted}.")
        if field.kind == "label":
            return self.texts[words], records
        if field.kind == "vector":
            return words.view(np.float64).reshape(-1, field.width), records[:: field.width]
        is_float = forms == frames.FLOAT
        if field.kind in ("float", "bool"):
            return np.where(is_float, words.view(np.float64), words), records
        whole = stored(
            replace(field, kind="int", dtype="<i8"), np.where(is_float, words.view(np.float64), 0), who, RunError
        )
        return np.where(is_float, whole, words), records


def effect_of(records: np.ndarray) -> np.ndarray:
    """A number that the records of one effect share, and that rises through a behaviour's records."""
    return (records[:, R_ROW] << 32) + records[:, R_SEQUENCE]


def blame(rule: Rule, agent_id: int, interval: int) -> str:
    return f"{rule.title} failed for agent {agent_id} in interval {interval}"
