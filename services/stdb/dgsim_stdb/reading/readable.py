"""Makes an answer readable: an enum's member by its name, and the date beside each time."""

import datetime
from typing import Any

import numpy as np

from dgsim_shared.modeling.time_zones import offsets_at
from dgsim_shared.records.interventions import SetParams
from dgsim_shared.records.spec import AgentType, Field, Spec
from dgsim_stdb.reading.queries import free_name
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.blobs import Table

_LAST_DATE = np.datetime64("9999-12-30")


def with_names(table: Table, kind: AgentType) -> Table:
    return table | {name: _names(field, table[name]) for name, field in kind.fields.items() if field.kind == "enum"}


def with_group_names(table: Table, spec: Spec, by: str | None) -> Table:
    """For metrics that are grouped by a field, if that is of one enum in all their types."""
    fields = [spec.types[metric.of].fields[by] for metric in spec.metrics if by and metric.by == by]
    is_named = by and fields[0].kind == "enum" and all(field.members == fields[0].members for field in fields)
    return table | {fields[0].name: _names(fields[0], table[fields[0].name])} if is_named else table


def _names(field: Field, values: np.ndarray) -> np.ndarray:
    """Of two names for one number, the first."""
    members = {number: member for member, number in reversed(field.members.items())}
    numbers, places = np.unique(values, return_inverse=True)
    return np.array([members.get(each, str(each)) for each in numbers.tolist()], object)[places]


class Dating:
    """The dates of a run's times. `zone` is its time zone's name or its start's offset, or None if it has neither."""

    def __init__(self, file: RunFile) -> None:
        spec, reached = file.spec(), file.reached().interval
        revised = sorted({entry.interval + 1 for entry in file.journal() if isinstance(entry.action, SetParams)})
        versions = [file.versions(interval, interval)[0] for interval in revised if interval <= reached]
        self._zone, self._firsts = spec.zone, [0, *(version.interval for version in versions)]
        """From each of these intervals on, the clock runs from another start."""
        texts = [spec.start, *(file.spec(version).start for version in versions)]
        starts = [datetime.datetime.fromisoformat(text) if text else None for text in texts]
        self._starts = np.array([start and start.replace(tzinfo=None) for start in starts], "M8[us]")
        self.has_dates, offsets = any(starts), {start.utcoffset() for start in starts if start}
        self._offset = offsets.pop() if len(offsets) == 1 else None
        self.zone = spec.zone.name if spec.zone else None if self._offset is None else _written(self._offset)

    def instants(self, intervals: np.ndarray, times: np.ndarray) -> np.ndarray:
        """In UTC if there is a `zone`. `intervals` are those of the states whose parameters hold."""
        starts = self._starts[np.searchsorted(self._firsts, intervals, "right") - 1]
        spans = np.round(np.minimum(times, 1e12) * 1e6).astype(np.int64).astype("m8[us]")
        dates = starts + spans - np.timedelta64(self._offset or datetime.timedelta())
        return np.where(dates < _LAST_DATE, dates, np.datetime64("NaT", "us"))

    def texts(self, instants: np.ndarray) -> np.ndarray:
        """As the model's clock shows them, with the offset if there is one, and empty for no date."""
        distinct, places = np.unique(instants, return_inverse=True)
        offsets = offsets_at(self._zone, distinct).tolist() if self._zone else [self._offset] * len(distinct)
        texts = [
            "" if date is None else f"{date}" if offset is None else f"{date + offset}{_written(offset)}"
            for date, offset in zip(distinct.tolist(), offsets, strict=True)
        ]
        return np.array(texts, object)[places]

    def dated(self, table: Table, at: tuple[int, float] | None = None, is_log: bool = False) -> dict[str, Any]:
        """For pandas. `date` follows the table's first columns, its interval and time, unless it is all `at` one."""
        import pandas as pd

        if not self.has_dates:
            return table
        columns, rows = list(table.items()), len(next(iter(table.values())))
        intervals, times = (np.full(rows, each) for each in at) if at else (values for _, values in columns[:2])
        dates = pd.DatetimeIndex(self.instants(intervals + is_log, times))
        dates = dates.tz_localize("UTC").tz_convert(self.zone) if self.zone else dates
        columns.insert(len(columns) if at else 2, (free_name("date", table), dates))
        return dict(columns)


def _written(offset: datetime.timedelta) -> str:
    return datetime.time(tzinfo=datetime.timezone(offset)).isoformat().removeprefix("00:00:00")
