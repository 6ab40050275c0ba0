import base64
import re

import pytest

import dgsim as dg
from browser.gltf import dart
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.icons import MAX_BYTES, SHAPES, embedded
from surroundings import REPOSITORY


def test_a_glb_is_taken_in_whole_and_a_name_is_left_alone(tmp_path):
    (tmp_path / "Dart.GLB").write_bytes(dart())
    assert base64.b64decode(embedded(str(tmp_path / "Dart.GLB")).partition(",")[2]) == dart()
    assert embedded("tank") == "tank"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "no file"),
        (b"", "not a binary glTF"),
        (b'{"asset": {"version": "2.0"}}', "not a binary glTF"),
        (dart()[:-4], "not a binary glTF"),
        (dart(images=[{"uri": "skin.png"}]), "textures inside"),
        (bytes(MAX_BYTES + 1), "over 4 MB"),
    ],
    ids=["missing", "empty", "text", "cut short", "outside texture", "huge"],
)
def test_a_file_that_could_not_be_drawn_is_refused(tmp_path, content, complaint):
    if content is not None:
        (tmp_path / "icon.glb").write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        embedded(tmp_path / "icon.glb")


def test_the_shapes_are_those_that_the_page_draws():
    page = (REPOSITORY / "services/viz/web/src/icons.ts").read_text()
    assert sorted(re.findall(r'\[\s*"(\w+)",', page)) == sorted(SHAPES)


def run_shown(**style):
    class Craft(dg.Agent):
        name: str

    class Ferry(Craft):
        length: float

    model = dg.Model("shown", space=dg.Earth())
    model.show(Craft, **style)
    model.show(Ferry)
    dg.run(model, intervals=0, compiled=False)


@pytest.mark.parametrize(
    ("style", "doubt"),
    [
        ({"icon": "ships"}, "Did you mean 'ship'"),
        ({"icon": "anchor"}, "Choose from: dot"),
        ({"label": "nmae"}, "Did you mean 'name'"),
        ({"size": "lenght"}, "Did you mean 'length'"),
        ({"size": "name"}, "not a field with one number"),
        ({"color": "name"}, "a label or a vector"),
    ],
)
def test_a_style_that_cannot_be_drawn_is_warned_of_with_its_line(style, doubt):
    with pytest.warns(UserWarning, match=f"(?s){doubt}.*model.show"):
        run_shown(**style)


@pytest.mark.filterwarnings("error")
def test_a_style_may_name_a_field_of_a_type_that_extends_its_own():
    run_shown(icon="ship", label="name", size="length", color="navy")
