"""The manual as data: each page's examples, links and anchors."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt

from surroundings import REPOSITORY as ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


class Example(NamedTuple):
    line: int
    language: str
    text: str
    mark: str | None
    """From a comment just above the block: `<!-- MARK: DETAIL -->`."""
    detail: str | None


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    tokens = _tokens(page)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type in ("fence", "code_block"):
            comment = before and before.type == "html_block" and re.fullmatch(r"<!-- (.+?): (.+) -->\n", before.content)
            yield Example(token.map[0] + 1, token.info, token.content, *(comment.groups() if comment else (None, None)))


def links(page):
    parts = [part for token in _tokens(page) for part in token.children or ()]
    return [
        part.attrs["href" if part.type == "link_open" else "src"]
        for part in parts
        if part.tag in ("a", "img") and part.attrs
    ]


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = _tokens(page)
    titles = [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
