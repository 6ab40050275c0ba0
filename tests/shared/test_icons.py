import base64

import pytest

from browser.gltf import dart
from dgsim_shared.errors import InputError
from dgsim_shared.icons import MAX_BYTES, embedded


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
