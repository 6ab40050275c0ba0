import sys
from pathlib import Path

import dgsim as dg
from docs.pages import ROOT

sys.path.insert(0, str(Path.cwd()))


def check(names):
    assert f"```text\n{dg.open('hunt.dgsim').explain(1, 0)}\n```" in (ROOT / "docs" / "debugging.md").read_text()
