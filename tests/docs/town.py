"""The files that a reader would bring, all of one tiny town."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely

WEST, SOUTH, BLOCK_DEGREES, BLOCKS = 24.94, 60.17, 0.001, 6
SIDE_DEGREES = BLOCKS * BLOCK_DEGREES


def write_streets(path):
    ids = 1 + np.arange((BLOCKS + 1) ** 2).reshape(BLOCKS + 1, -1)
    nodes = [
        f'<node id="{node}" lon="{WEST + column * BLOCK_DEGREES}" lat="{SOUTH + row * BLOCK_DEGREES}"/>'
        for (row, column), node in np.ndenumerate(ids)
    ]
    lines = ["".join(f'<nd ref="{node}"/>' for node in line) for line in (*ids, *ids.T)]
    ways = [f'<way id="{way}">{line}<tag k="highway" v="residential"/></way>' for way, line in enumerate(lines, 1)]
    nodes.append(f'<node id="99" lon="{WEST}" lat="{SOUTH}"><tag k="amenity" v="school"/></node>')
    block = "".join(f'<nd ref="{node}"/>' for node in ids[[0, 0, 1, 1, 0], [0, 1, 1, 0, 0]])
    ways.append(f'<way id="99">{block}<tag k="building" v="yes"/></way>')
    Path(path).write_text("\n".join(['<?xml version="1.0"?>', '<osm version="0.6">', *nodes, *ways, "</osm>"]))


def write_districts(path):
    district = shapely.box(WEST, SOUTH, WEST + SIDE_DEGREES, SOUTH + SIDE_DEGREES)
    gpd.GeoDataFrame({"population": [900]}, geometry=[district], crs=4326).to_crs(3067).to_file("districts.shp.zip")
    Path("districts.shp.zip").replace(path)


def write_clinics(path):
    pd.DataFrame({"Longitude": [WEST], "Latitude": [SOUTH], "Beds (2024)": [12]}).to_excel(path, index=False)


def write_raster(path):
    transform = rasterio.Affine(BLOCK_DEGREES, 0, WEST, 0, -BLOCK_DEGREES, SOUTH + SIDE_DEGREES)
    with rasterio.open(path, "w", "GTiff", BLOCKS, BLOCKS, 1, "EPSG:4326", transform, "float32") as file:
        file.write(np.full((BLOCKS, BLOCKS), 0.5, np.float32), 1)
