/** The height of the ground, from an elevation raster. Terrain, agents and lines all stand on this one surface. */

import { CustomHeightmapTerrainProvider, type TerrainProvider } from "@cesium/engine";
import type { Box, Raster } from "../api";
import { modulo } from "../frames";

/** The width of the slope that joins a raster to the globe, as a share of the raster's. */
const APRON = 0.1;
const TILE_POSTS = 65;

export class Ground {
  readonly box: Box;
  readonly width: number;
  readonly height: number;
  /** Metres above the raster's lowest cell, which rests on the globe. In rows from the north. */
  readonly heights: Float32Array;
  readonly highest: number;

  constructor(raster: Raster) {
    const pad = Math.ceil(APRON * Math.max(raster.width, raster.height)) + 1;
    const [x, y, width, height] = raster.box;
    const [padX, padY] = [(pad * width) / raster.width, (pad * height) / raster.height];
    this.box = [x - padX, y - padY, width + 2 * padX, height + 2 * padY];
    this.width = raster.width + 2 * pad;
    this.height = raster.height + 2 * pad;
    this.heights = new Float32Array(this.width * this.height).fill(NaN);
    for (let row = 0; row < raster.height; row++) {
      const cells = raster.cells.subarray(row * raster.width, (row + 1) * raster.width);
      this.heights.set(
        cells.map((cell) => cell - raster.low),
        (row + pad) * this.width + pad,
      );
    }
    this.highest = raster.high - raster.low;
    this.slopeAway(this.highest / (pad - 1));
  }

  /** The twin of `ground` in placing.glsl. */
  at(lon: number, lat: number): number {
    const { box, width, height, heights } = this;
    const east = modulo(lon - box[0] - box[2] / 2 + 180, 360) - 180;
    const column = (east / box[2] + 0.5) * width - 0.5;
    const row = (1 - (lat - box[1]) / box[3]) * height - 0.5;
    if (!(column >= 0 && row >= 0 && column < width - 1 && row < height - 1)) return 0;
    const [across, down] = [column % 1, row % 1];
    const first = Math.floor(row) * width + Math.floor(column);
    const upper = heights[first] * (1 - across) + heights[first + 1] * across;
    const lower = heights[first + width] * (1 - across) + heights[first + width + 1] * across;
    return upper * (1 - down) + lower * down;
  }

  terrain(): TerrainProvider {
    return new CustomHeightmapTerrainProvider({
      width: TILE_POSTS,
      height: TILE_POSTS,
      callback: (x, y, level) => {
        const side = 180 / 2 ** level;
        const step = side / (TILE_POSTS - 1);
        return new Float32Array(TILE_POSTS ** 2).map((_, post) =>
          this.at(x * side - 180 + (post % TILE_POSTS) * step, 90 - y * side - Math.floor(post / TILE_POSTS) * step),
        );
      },
    }) as unknown as TerrainProvider;
  }

  /** Fills cells without data with ground that falls away from the nearest data, so that there is no cliff. */
  private slopeAway(dropPerCell: number): void {
    const { heights, width } = this;
    const unknown = heights.map((value) => Number(Number.isNaN(value)));
    for (let cell = 0; cell < heights.length; cell++) {
      if (!unknown[cell]) continue;
      heights[cell] = cell < width ? 0 : Math.max(Math.max(heights[cell - 1], heights[cell - width]) - dropPerCell, 0);
    }
    for (let cell = heights.length - width - 1; cell >= 0; cell--) {
      if (!unknown[cell]) continue;
      heights[cell] = Math.max(Math.max(heights[cell + 1], heights[cell + width]) - dropPerCell, heights[cell]);
    }
  }
}
