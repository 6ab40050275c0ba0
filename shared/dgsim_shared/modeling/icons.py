"""Takes the glTF file that `model.show(icon=...)` names into the run, so that a replay needs no other file."""

import base64
import json
import os
import struct
from pathlib import Path
from typing import Any

from dgsim_shared.errors import InputError

MAX_BYTES = 4_000_000
SHAPES = (
    *("dot", "square", "triangle", "diamond", "arrow", "person", "infantry", "house", "tree"),
    *("car", "truck", "tank", "plane", "ship"),
)
"""Those that the page draws, in icons.ts."""


def embedded(icon: Any) -> Any:
    """A glTF file as a data URL. Anything else is the name of a shape, and stays as it is."""
    if not isinstance(icon, str | os.PathLike) or Path(icon).suffix.lower() not in (".glb", ".gltf"):
        return icon
    path = Path(os.path.expanduser(icon)).absolute()
    if not path.is_file():
        raise InputError(f"There is no file {path} for the icon.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The icon {path} is over {MAX_BYTES // 10**6} MB. Simplify its mesh or shrink its textures.")
    data = path.read_bytes()
    if not _is_whole_glb(data):
        raise InputError(
            f"The icon {path} is not a binary glTF 2 with its textures inside. Export it as one .glb file."
        )
    return f"data:model/gltf-binary;base64,{base64.b64encode(data).decode()}"


def _is_whole_glb(data: bytes) -> bool:
    try:
        magic, version, length, json_length = struct.unpack_from("<4sIII", data)
        document = json.loads(data[20 : 20 + json_length])
        parts = [*document.get("buffers", ()), *document.get("images", ())]
        inside = all(part.get("uri", "data:").startswith("data:") for part in parts)
    except (struct.error, ValueError, AttributeError, TypeError):
        return False
    return inside and (magic, version, length) == (b"glTF", 2, len(data))
