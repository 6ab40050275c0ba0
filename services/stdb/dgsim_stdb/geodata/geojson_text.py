"""What GDAL drops from a GeoJSON file in silence, as the file's own text shows it."""

import json
import zipfile
from pathlib import Path
from typing import Any

import msgspec

from dgsim_shared.errors import InputError


class _Feature(msgspec.Struct):
    type: Any = None


class _Collection(msgspec.Struct):
    features: list[_Feature] = []


def check_features(label: str, path: Path, address: str, rows: int) -> None:
    """`rows` is how many GDAL found. It passes over a feature that does not call itself one."""
    try:
        features = msgspec.json.decode(_bytes(path, address), type=_Collection).features
    except ValueError:  # GDAL forgives more
        return
    if len(features) > rows and (odd := [place for place, each in enumerate(features) if each.type != "Feature"]):
        raise InputError(f'{label}, feature {odd[0]}, counting from 0, lacks "type": "Feature". Write that in it.')


def properties_of(path: Path, address: str) -> list[dict[str, Any]]:
    """Of each feature, with whole numbers as they are written."""
    try:
        whole = json.loads(_bytes(path, address).decode(errors="replace"), strict=False)
    except ValueError:
        return []
    return [feature.get("properties") or {} for feature in whole.get("features", [whole])]


def _bytes(path: Path, address: str) -> bytes:
    """`address` is what GDAL calls the file."""
    file = zipfile.Path(path, address.removeprefix(f"/vsizip/{path}/")) if path.suffix.lower() == ".zip" else path
    return file.read_bytes().removeprefix(b"\xef\xbb\xbf")
