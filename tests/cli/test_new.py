"""`dgsim new` writes a model of the user's own."""

import pytest

import dgsim as dg
from cli.command import dgsim
from dgsim.setup.model_lookup import load_model


def test_a_copy_of_a_bundled_model_takes_the_new_name_and_overwrites_nothing(tmp_path):
    name, path = 'my "birds" \\1', tmp_path / 'my "birds" \\1.py'
    assert f"dgsim run '{path.name}'" in dgsim(tmp_path, "new", path.name, "--from", "flocking").stdout
    assert load_model(path).name == name
    copy, original = (dg.run(model, 2, params={"birds": 50}, compiled=False) for model in (path, "flocking"))
    assert copy.agents("Bird").equals(original.agents("Bird"))
    written = path.read_text()
    assert "already exists" in dgsim(tmp_path, "new", name, status=2).stderr
    assert path.read_text() == written
    dgsim(tmp_path, "new", name, "--force")
    assert "def stroll(" in path.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "--from", "floking"], "Did you mean 'flocking'"),
        (["random"], "would hide the module random"),
        ([""], "can't name a model"),
        (["nowhere/a"], "there is no folder"),
    ],
)
def test_a_bad_name_writes_nothing(tmp_path, arguments, message):
    assert message in dgsim(tmp_path, "new", *arguments, status=2).stderr
    assert list(tmp_path.iterdir()) == []
