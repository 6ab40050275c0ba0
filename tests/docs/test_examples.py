"""A reader who follows a page from top to bottom, in an empty folder, meets no error.

`preludes/PAGE.py` runs first, and again before each Python block. It makes the reader's own files, and a fresh `model`
for a fragment to add to, which is then run. Its `check`, if it has one, is given the page's variables at the end.
"""

import contextlib
import json
import runpy
from pathlib import Path

import pytest

import dgsim as dg
from docs.pages import PAGES, ROOT, examples, name_of
from docs.terminal import run_commands

BENCHMARKS = ROOT / "docs" / "performance.md"
MANUAL = [page for page in PAGES if page.parent.name != "library" and page != BENCHMARKS and any(examples(page))]
ON_A_CLUSTER = [page for page in MANUAL if any("--cluster" in each.text and not each.mark for each in examples(page))]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in MANUAL if page not in ON_A_CLUSTER], ids=name_of)
def test_a_pages_examples_run(page):
    follow(page)


@pytest.mark.parametrize("page", ON_A_CLUSTER, ids=name_of)
def test_a_pages_examples_run_with_a_cluster(page, cluster):
    follow(page)


@pytest.mark.parametrize(
    "block",
    [
        "```ruby\nputs 1\n```",
        "    indented",
        "```sh\nmake demo\n```",
        "```sh\ndgsim run --no-such-flag\n```",
        "```sh\ndgsim replay missing.dgsim\n```",
        "<!-- skip: misspelt -->\n```python\npass\n```",
        "```python\nimport dgsim as dg\nmodel = dg.Model('m')\nmodel.stop_when('nothing > 0')\n```",
    ],
)
def test_a_block_that_fails_or_cannot_be_run_fails_its_page(block, tmp_path):
    (page := tmp_path / "page.md").write_text(f"# A page\n\n{block}\n")
    with pytest.raises((AssertionError, dg.InputError), match=r"line [34] of page\.md"):
        follow(page)


def follow(page):
    names = prelude(page)
    for example in examples(page):
        try:
            carry_out(example, page, names)
        except Exception as error:
            error.add_note(f"In the example at line {example.line} of {page.name}.")
            raise
    if "check" in names:
        names["check"](names)


def carry_out(example, page, names):
    match example.mark, example.language:
        case "not run", _:
            pass
        case "save as" | "append to", _:
            with open(example.detail, "x" if example.mark == "save as" else "a", encoding="utf-8") as file:
                file.write(example.text)
        case None, "sh":
            run_commands(example.text)
        case None, "json":
            json.loads(example.text)
        case None, "python":
            names |= prelude(page)
            (source := Path(f"line_{example.line}.py").absolute()).write_text(example.text, encoding="utf-8")
            exec(compile(example.text, source, "exec"), names)
            if "model" in names and "dg.run(model" not in example.text:
                names["run"] = run_fragment(names)
        case _:
            raise AssertionError("Nothing runs this block. Give it a language or a mark that this test knows.")


def run_fragment(names):
    """A model with no setup gets a few agents of each type, close enough to see each other."""

    def setup(world, params):
        for kind in names.values():
            if isinstance(kind, type) and issubclass(kind, dg.Agent):
                try:
                    world.spawn(kind, 5, x=world.rng.random(5), y=world.rng.random(5))
                except dg.InputError:  # it has no position
                    world.spawn(kind, 5)

    with contextlib.suppress(dg.InputError):  # it has one
        names["model"].setup(setup)
    return dg.run(names["model"], intervals=3, compiled=False)


def prelude(page):
    path = Path(__file__).with_name("preludes") / f"{page.stem.lower().replace('-', '_')}.py"
    names = runpy.run_path(str(path)) if path.exists() else {}
    return {name: value for name, value in names.items() if not name.startswith("__")} | {"__name__": "__main__"}
