"""The smallest glTF model that shows which way it faces."""

import json
import struct

import numpy as np


def dart(**more):
    """A flat magenta triangle, unlit. Its point is at +z, which glTF calls the front."""
    corners = np.array([[0, 0, 2], [0.6, 0, -1], [-0.6, 0, -1]], "<f4")
    material = {"pbrMetallicRoughness": {"baseColorFactor": [1, 0, 1, 1]}, "extensions": {"KHR_materials_unlit": {}}}
    extent = {"min": corners.min(axis=0).tolist(), "max": corners.max(axis=0).tolist()}
    document = {
        "asset": {"version": "2.0"},
        "extensionsUsed": ["KHR_materials_unlit"],
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
        "materials": [material | {"doubleSided": True}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3", **extent}],
        "bufferViews": [{"buffer": 0, "byteLength": corners.nbytes}],
        "buffers": [{"byteLength": corners.nbytes}],
    }
    text = json.dumps(document | more).encode()
    chunks = [(b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", corners.tobytes())]
    body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks)
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body
