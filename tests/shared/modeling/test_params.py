import enum
from pathlib import Path

import pydantic
import pytest

import dgsim as dg
from dgsim_shared.modeling.params import check_params, restore_params


class Mode(enum.IntEnum):
    WALK = 0
    DRIVE = 1


class Params(dg.Params):
    people: int = dg.Param(10, ge=1, description="Population")
    risk: float = 1
    loud: bool = False
    mode: Mode = Mode.WALK
    name: str = ""
    weights: tuple[float, ...] = (1.0,)
    streets: pydantic.FilePath | None = None


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("people", "1e6", 1_000_000),
        ("people", "1_000", 1000),
        ("risk", "2", 2.0),
        ("loud", "TRUE", True),
        ("loud", "no", False),
        ("mode", "drive", Mode.DRIVE),
        ("mode", "1", Mode.DRIVE),
        ("name", "1e6", "1e6"),
        ("weights", "1, 2.5", (1.0, 2.5)),
        ("streets", "None", None),
    ],
)
def test_text_is_read_as_the_parameters_type(name, typed, value):
    read = getattr(check_params(Params, {name: typed}), name)
    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize("typed", ["0", "2.5", "1,000", "many"])
def test_a_bad_value_is_refused_with_the_parameters_meaning(typed):
    with pytest.raises(dg.InputError, match=r"people \(Population\) can't be"):
        check_params(Params, {"people": typed})


def test_stored_parameters_come_back_typed_though_their_files_are_gone(tmp_path):
    (streets := tmp_path / "streets.txt").touch()
    stored = check_params(Params, {"mode": 1, "weights": [3], "streets": streets}).model_dump(mode="json")
    streets.unlink()
    restored = restore_params(Params, stored)
    assert (restored.mode.name, restored.weights, type(restored.risk)) == ("DRIVE", (3.0,), float)
    assert Path(restored.streets) == streets
