/** Paints a raster: an elevation as shaded relief with contours, and anything else on a ramp. */

import type { Raster } from "../api";
import { strip } from "../colors";
import { roundBelow } from "../format";

export const RELIEF = ["#7d7160", "#948670", "#ab9b82"];
const QUANTITY = ["#1c2733", "#35565e", "#6f8f7a", "#d6cf9f"];
const WATER = ["#1c2733", "#1f5488", "#2a6db5", "#3f8fdc", "#6cb6f2"];

/** Only the first word counts, since `distance_to_water` and `soil_depth` are not water. */
const WATER_NAME = /^([Ff]lood|[Ww]ater|[Dd]epth)(?![a-z])/;

export const rampOf = ({ name }: Raster): string[] => (WATER_NAME.test(name) ? WATER : QUANTITY);

const RELIEF_PIXELS = 1536;
const METRES_PER_DEGREE = 111_320;
const SHADOW = [30, 36, 54];
const SUNLIT = [238, 218, 184];

export function paint(raster: Raster): ImageData {
  return raster.elevation ? relief(raster) : ramp(raster);
}

function ramp(raster: Raster): ImageData {
  const { cells, width, height, low, high } = raster;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const colors = new Uint32Array(strip(rampOf(raster), 256).buffer);
  cells.forEach((value, cell) => {
    if (!Number.isNaN(value)) pixels[cell] = colors[Math.round((255 * (value - low)) / (high - low || 1))];
  });
  return image;
}

/** The rise per metre toward the east and toward the north, one-sided at the edge of the data. */
function slopes({ cells, width, height, box }: Raster): [Float32Array, Float32Array] {
  const northM = (box[3] / height) * METRES_PER_DEGREE;
  const eastM = (box[2] / width) * METRES_PER_DEGREE * Math.cos(((box[1] + box[3] / 2) * Math.PI) / 180);
  const rise = (before: number, here: number, after: number) =>
    (after - before) / 2 || after - here || here - before || 0;
  const east = cells.map(
    (here, n) => rise(n % width ? cells[n - 1] : NaN, here, (n + 1) % width ? cells[n + 1] : NaN) / eastM,
  );
  return [east, cells.map((here, n) => rise(cells[n + width], here, cells[n - width]) / northM)];
}

function relief(raster: Raster): ImageData {
  const { cells, width, height, low, high } = raster;
  const [east, north] = slopes(raster);
  // Light comes from the north-west. It is judged against this raster's own slopes, so that plains and mountains both
  // read, and land that all faces one way is not all in shadow.
  const facing = east.map((slope, n) => 0.8 * slope - 0.6 * north[n]);
  const mean = facing.reduce((sum, slope) => sum + slope) / facing.length;
  const spread = Math.sqrt(facing.reduce((sum, slope) => sum + (slope - mean) ** 2, 0) / facing.length);
  const light = facing.map((slope) => Math.tanh((slope - mean) / (1.9 * spread + 0.005)));
  const zoom = Math.max(RELIEF_PIXELS / Math.max(width, height), 1);
  const image = new ImageData(Math.round(width * zoom), Math.round(height * zoom));
  const { data, width: columns, height: rows } = image;
  const tints = strip(RELIEF, 256);
  const contourM = roundBelow((high - low) / 12);
  const pixelM = (raster.box[3] / rows) * METRES_PER_DEGREE;
  const steepness = east.map((slope, n) => (Math.hypot(slope, north[n]) * pixelM) / contourM);

  let [first, across, down] = [0, 0, 0];
  const sample = (grid: Float32Array) =>
    (grid[first] * (1 - across) + grid[first + 1] * across) * (1 - down) +
    (grid[first + width] * (1 - across) + grid[first + width + 1] * across) * down;

  for (let y = 0, pixel = 0; y < rows; y++) {
    const row = Math.max(Math.min(((y + 0.5) * height) / rows - 0.5, height - 1.001), 0);
    down = row % 1;
    for (let x = 0; x < columns; x++, pixel += 4) {
      const column = Math.max(Math.min(((x + 0.5) * width) / columns - 0.5, width - 1.001), 0);
      across = column % 1;
      first = Math.floor(row) * width + Math.floor(column);
      const metres = sample(cells);
      if (Number.isNaN(metres)) continue;
      const lit = sample(light);
      const toContour = Math.abs(metres / contourM - Math.round(metres / contourM)) / (sample(steepness) + 1e-9);
      const ink = 1 - 0.13 * Math.max(1 - toContour / 1.1, 0);
      const tint = 4 * Math.round((255 * (metres - low)) / (high - low || 1));
      const toward = lit > 0 ? SUNLIT : SHADOW;
      const share = lit > 0 ? 0.42 * lit : -0.72 * lit;
      for (let c = 0; c < 3; c++) data[pixel + c] = ink * (tints[tint + c] * (1 - share) + toward[c] * share);
      data[pixel + 3] = 255;
    }
  }
  return image;
}
