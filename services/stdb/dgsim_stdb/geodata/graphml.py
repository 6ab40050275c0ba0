"""Reads a GraphML file whose nodes have an `x` and a `y`, as OSMnx writes them."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import shapely

from dgsim_shared.errors import InputError
from dgsim_stdb.geodata.number_parsing import Numerals, plain_numbers
from dgsim_stdb.geodata.rows import Rows, check_count
from dgsim_stdb.geodata.sources import shapes_from_text


def read_graphml(label: str, path: Path, encoding: str | None) -> tuple[Rows, Rows, bool]:
    """Its edges, its nodes, and whether each edge goes one way only."""
    found: dict[str, list[dict[str, str]]] = {"edge": [], "node": [], "graph": []}
    try:
        with path.open("rb") if encoding is None else path.open(encoding=encoding) as file:
            for kind, values in _elements(file):
                found[kind].append(values)
    except (ElementTree.ParseError, OSError, LookupError, ValueError) as error:
        raise InputError(f"{label} can't be read as GraphML: {error}.") from None
    check_count(label, len(found["edge"]))
    if not all(found.values()):
        raise InputError(f"{label} is empty: it has no GraphML graph with nodes and edges.")
    graph = found["graph"][0]
    edges, nodes = (
        Rows(label, pd.DataFrame(found[kind]).fillna(""), np.arange(len(found.pop(kind))), kind, crs=graph.get("crs"))
        for kind in ("edge", "node")
    )
    if not {"x", "y"} <= set(nodes.names):
        raise InputError(f"{label} does not say where its nodes are. Give each an x and a y, as OSMnx does.")
    nodes.numbers = nodes.frame["<id>"].to_numpy(object)
    points = np.column_stack([Numerals(nodes).read(axis) for axis in "xy"]).astype(np.float64)
    nodes.shapes = shapely.points(points)
    if (twice := nodes.frame["<id>"].duplicated().to_numpy()).any():
        raise InputError(f"{nodes.who(int(twice.argmax()))} is in the file twice. Give each node an id of its own.")
    ends = np.column_stack([pd.Index(nodes.numbers).get_indexer(edges.frame[end]) for end in ("<source>", "<target>")])
    if (loose := (ends < 0).any(axis=1)).any():
        raise InputError(f"{edges.who(int(loose.argmax()))} ends at a node that the file does not have.")
    edges.shapes = _lines(edges, points[ends])
    own = [name for name in edges.names if not name.startswith("<")]
    edges.frame = pd.DataFrame({name: _typed(edges.frame[name]) for name in own}, edges.frame.index)
    return edges, nodes, graph.get("<edgedefault>") == "directed"


def _elements(file: IO[Any]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each graph, node and edge with its data by name. Its own attributes stand in angle brackets."""
    names, defaults = dict[str, str](), {"graph": dict[str, str](), "node": {}, "edge": {}}
    for _, element in ElementTree.iterparse(file):
        kind = element.tag.rpartition("}")[2]
        if kind == "key":
            names[element.attrib["id"]] = name = element.get("attr.name", element.attrib["id"])
            for owner, own in defaults.items():
                if element.get("for", "all") in ("all", owner) and (default := element.findtext("{*}default")):
                    own[name] = default
        elif kind in defaults:
            data = {names[each.attrib["key"]]: each.text or "" for each in element if each.tag.endswith("data")}
            wanted = {"graph": ["edgedefault"], "node": ["id"], "edge": ["source", "target"]}[kind]
            yield kind, defaults[kind] | data | {f"<{name}>": element.get(name, "") for name in wanted}
            element.clear()


def _lines(edges: Rows, ends: np.ndarray) -> np.ndarray:
    """Straight, unless an edge has a geometry. Its text may have fewer digits than the nodes that it must meet."""
    lines = shapely.linestrings(ends)
    if shapes_from_text(edges) and (drawn := ~shapely.is_missing(edges.shapes)).any():
        points, edge_of = shapely.get_coordinates(edges.shapes, return_index=True)
        for end in ends[edge_of].swapaxes(0, 1):
            near = np.isclose(points, end, rtol=1e-13, atol=1e-13).all(axis=1)
            points[near] = end[near]
        lines[drawn] = shapely.set_coordinates(shapely.force_2d(edges.shapes), points)[drawn]
    return lines


def _typed(texts: pd.Series) -> object:
    """OSMnx writes everything as text."""
    return texts == "True" if texts.isin(["True", "False"]).all() else plain_numbers(pd.Categorical(texts))
