"""Small OpenStreetMap files. Node n is on the equator at longitude |n| / 1000, unless it is given a place."""

from xml.sax.saxutils import quoteattr

import numpy as np

from stdb.geodata.places import layer

BLOCK_M = 111.3195


def tagged(tags):
    """From `highway=path name=Mill`, or a dict."""
    pairs = tags.items() if isinstance(tags, dict) else (pair.split("=") for pair in tags.split())
    return "".join(f"<tag k={quoteattr(key)} v={quoteattr(value)}/>" for key, value in pairs)


def node(id, tags="", at=None, also=""):
    lon, lat = at or (abs(id), 0)
    return f'<node id="{id}" {also} lon="{lon / 1000}" lat="{lat / 1000}">{tagged(tags)}</node>'


def nodes(*ids):
    return "".join(map(node, ids))


def way(id, refs, tags="highway=residential", also=""):
    return f'<way id="{id}" {also}>' + "".join(f'<nd ref="{ref}"/>' for ref in refs) + f"{tagged(tags)}</way>"


def relation(id, ways, tags):
    members = "".join(f'<member type="way" ref="{ref}" role="{role}"/>' for ref, role in ways.items())
    return f'<relation id="{id}">{members}{tagged(tags)}</relation>'


def square(first, west, side):
    """Four nodes, anticlockwise from (west, west)."""
    corners = [(0, 0), (side, 0), (side, side), (0, side)]
    return "".join(node(first + n, at=(west + x, west + y)) for n, (x, y) in enumerate(corners))


def document(*elements):
    return '<?xml version="1.0" encoding="UTF-8"?>\n<osm version="0.6">\n' + "\n".join(elements) + "\n</osm>\n"


def saved(folder, *elements, name="town.osm"):
    (folder / name).write_text(document(*elements), "utf-8")
    return folder / name


def hops(source, **options):
    """Each edge as the longitudes of its ends, in thousandths of a degree."""
    streets = layer("network", source, **options)
    ends = (
        np.round(streets.nodes.lon[end] * 1000).astype(int).tolist() for end in (streets.edges.start, streets.edges.end)
    )
    return sorted(zip(*ends, strict=True))
