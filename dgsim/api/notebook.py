"""What a notebook shows of a run: a summary, charts of its metrics, and the viewer in a frame."""

import atexit
import base64
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from dgsim.terminal.run_reports import description
from dgsim_shared.errors import InputError, suggest
from dgsim_shared.number_checks import whole
from dgsim_stdb.reading import queries
from dgsim_stdb.runfile.file import RunFile

MAX_VIEWERS = 8

_WIDTH, _HEIGHT = 320, 170
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 312, 28, 146
_INK, _LINE = "#808890", "#3b8fe0"
"""Both can be read on a light theme and on a dark one."""

_viewers: dict[Path, tuple[str, ExitStack, object]] = {}
"""By run file, oldest first: the URL, what closes the server, and the `Run`, without which a temporary file goes."""


@dataclass(frozen=True, repr=False)
class Shown:
    """Displays itself as the value of a cell."""

    html: str
    text: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.text


def summary(file: RunFile) -> str:
    return f'<pre style="white-space: pre-wrap">{escape(description(file, file.path.name))}</pre>{_charts(file, ())}'


def plot(file: RunFile, names: Sequence[str]) -> Shown:
    known = [metric.name for metric in file.spec().metrics]
    if not known:
        raise InputError('The model has no metric to plot. Declare one, as in model.metric("all", dg.Count(Person)).')
    for name in names:
        if name not in known:
            raise InputError(f"The run has no metric {name!r}. {suggest(str(name), known)}")
    return Shown(_charts(file, names), f"<Charts of {', '.join(names or known)}, for a notebook to show>")


def view(path: Path, height: int, owner: object) -> Shown:
    from dgsim_shared.cluster.settings import load_viewer_settings
    from dgsim_viz.runs import Runs
    from dgsim_viz.server import LOOPBACK, listen, serving

    height = whole(height, "The height, in pixels,", 100)
    with RunFile.open(path) as file:
        file.reached()
        run_id = file.record().id
    if path not in _viewers:
        if len(_viewers) == MAX_VIEWERS:
            _close_oldest()
        stack = ExitStack()
        served = serving(Runs([path]), load_viewer_settings(), listen(LOOPBACK, 0), framed=True)
        _viewers[path] = stack.enter_context(served), stack, owner
    _viewers[path] = _viewers.pop(path)
    url = f"{_viewers[path][0]}?{urlencode({'run': run_id})}"
    style = f"width: 100%; height: {height}px; border: 0"
    return Shown(f'<iframe src="{escape(url)}" title="dgsim viewer" style="{style}" allow="fullscreen"></iframe>', url)


@atexit.register
def _close_all() -> None:
    while _viewers:
        _close_oldest()


def _close_oldest() -> None:
    _viewers.pop(next(iter(_viewers)))[1].close()


def _charts(file: RunFile, names: Sequence[str]) -> str:
    """Images, since a notebook that is not trusted loses its inline SVG."""
    table = queries.metrics(file, 0, file.reached().interval)
    images = []
    for name in names or [metric.name for metric in file.spec().metrics]:
        data = base64.b64encode(_chart(name, table[name].astype(float)).encode()).decode()
        images.append(f'<img src="data:image/svg+xml;base64,{data}" alt="{escape(name)} by interval" width="{_WIDTH}">')
    return f"<div>{''.join(images)}</div>"


def _chart(name: str, values: np.ndarray) -> str:
    """Of a value for each interval from 0."""
    finite, last = values[np.isfinite(values)], len(values) - 1
    low, high = (finite.min(), finite.max()) if len(finite) else (np.nan, np.nan)
    x = _LEFT + np.arange(len(values)) / max(last, 1) * (_RIGHT - _LEFT)
    y = _BOTTOM - ((values - low) / (high - low) if high > low else values * 0 + 0.5) * (_BOTTOM - _TOP)
    strokes, pen = [], "M"
    for rows in np.array_split(np.arange(len(values)), min(len(values), _RIGHT - _LEFT)):
        if len(rows := rows[np.isfinite(y[rows])]):
            for row in sorted({rows[y[rows].argmin()], rows[y[rows].argmax()]}):  # so that no peak is lost
                strokes.append(f"{pen}{x[row]:.1f} {y[row]:.1f}h0")
                pen = "L"
        else:
            pen = "M"
    title = "".join(filter(str.isprintable, name))
    levels = {_TOP: high, _BOTTOM: low} if high > low else {(_TOP + _BOTTOM) // 2: low}
    labels = [(_LEFT, 16, "start", title), (_LEFT, _HEIGHT - 8, "start", "0")]
    labels += [(_RIGHT, _HEIGHT - 8, "end", f"interval {last:,}")]
    labels += [(_LEFT - 6, level + 4, "end", f"{value:.5g}") for level, value in levels.items()]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" fill="{_INK}" '
        'font-family="sans-serif" font-size="11">'
        + "".join(f'<text x="{x}" y="{y}" text-anchor="{end}">{escape(text)}</text>' for x, y, end, text in labels)
        + f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="{_INK}"/>'
        f'<path d="{"".join(strokes)}" fill="none" stroke="{_LINE}" stroke-width="2" stroke-linecap="round"/></svg>'
    )
