from pathlib import Path

import pytest

import dgsim as dg
from cli.command import MODEL, summary
from dgsim.setup.scenario_file import read_scenario


class Params(dg.Params):
    people: int = 1
    streets: Path | None = None
    maps: list[Path] = dg.Param([])
    table: str = ""
    title: str = ""


def test_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "towns.csv").touch()
    text = "\ufeffpeople = 5\r\nstreets = 'gis\\a.gpkg'\r\nmaps = ['/b.tif']\r\ntable = 'towns.csv'\r\ntitle = 'v1.2'"
    (tmp_path / "s.toml").write_bytes(text.encode())
    paths = {"streets": str(tmp_path / "gis/a.gpkg"), "maps": ["/b.tif"], "table": str(tmp_path / "towns.csv")}
    assert read_scenario(tmp_path / "s.toml", Params) == {"people": 5, **paths, "title": "v1.2"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("peeple = 5", "no parameter 'peeple'. Did you mean 'people'"),
        ("[params]\npeople = 5", r"remove the \[params\] line"),
        ("", "is empty"),
        ("seed = 5", "as --seed"),
        ("\npeople = 1,5", "not valid TOML.*line 2"),
        ('streets = "gis\\new.gpkg"', "backslash"),
    ],
)
def test_a_bad_scenario_names_its_fault(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(dg.InputError, match=message):
        read_scenario(tmp_path / "s.toml", Params)


def test_set_overrides_the_scenario(tmp_path):
    (tmp_path / "walk.py").write_text(MODEL)
    (tmp_path / "s.toml").write_text("walkers = 9\nfail_at = 0")
    done = summary(tmp_path, "run", "walk.py", "--scenario", "s.toml", "--set", "fail_at=-1", "--no-compile")
    assert (done["status"], done["agents"]) == ("done", {"Walker": 9})
