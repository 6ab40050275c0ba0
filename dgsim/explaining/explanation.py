"""What `run.explain` returns, and its forms: text, HTML and JSON."""

from html import escape
from typing import Any

import msgspec

from dgsim.explaining.outline import Line, Span
from dgsim.explaining.wording import outline
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.stories import Story

_STYLES = {
    "title": "font-weight: 700; font-size: 1.15em",
    "heading": "font-weight: 700; font-size: 0.85em; letter-spacing: 0.05em; text-transform: uppercase; opacity: 0.7",
    "rule": "font-weight: 600",
    "agent": "color: #3b8fe0",
    "value": "font-weight: 600",
    "code": "font-family: monospace; font-size: 0.92em; background: #80889022; padding: 0 3px; border-radius: 3px",
    "bad": "color: #e0623b",
    "faint": "opacity: 0.65",
}
"""They can be read on a light theme and on a dark one."""


class Explanation:
    """One agent's story of one interval. Print it, or make it the value of a notebook's cell."""

    def __init__(self, story: Story, spec: Spec) -> None:
        self._story, self._lines = story, outline(story, spec)

    def to_dict(self) -> dict[str, Any]:
        """What `dgsim explain --json` prints, but with NaN and the infinities as they are."""
        return dict(msgspec.to_builtins(self._story))

    def __repr__(self) -> str:
        return "\n".join("\n" * line.is_apart + "  " * line.depth + _text(line) for line in self._lines)

    def _repr_html_(self) -> str:
        lines = (
            f'<div style="margin: {0.8 * line.is_apart}em 0 0 {1.4 * line.depth + 1.4:.1f}em; text-indent: -1.4em">'
            f"{''.join(map(_html, line.spans))}</div>"
            for line in self._lines
        )
        return f'<div style="line-height: 1.55; max-width: 60em">{"".join(lines)}</div>'

    def _for_page(self) -> dict[str, Any]:
        return {"story": self._story, "lines": self._lines}


def _text(line: Line) -> str:
    """In ASCII, so that any terminal can show it."""
    return "".join("->" if span.style == "arrow" else span.text for span in line.spans)


def _html(span: Span) -> str:
    style = _STYLES.get(span.style)
    return f'<span style="{style}">{escape(span.text)}</span>' if style else escape(span.text)
