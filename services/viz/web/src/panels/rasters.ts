/** The run's rasters, each with its range and a switch. */

import type { Raster } from "../api";
import { element, section } from "../dom";
import { formatNumber } from "../format";
import { QUANTITY, RELIEF } from "../scene/painting";
import { switchRow } from "./buttons";
import { ramp } from "./legend";

export function rasterList(rasters: Raster[], show: (raster: Raster, visible: boolean) => void): HTMLElement {
  const rows = rasters.map((raster) => {
    const { name, elevation, low, high } = raster;
    // Rasters cover each other, so at first only the relief and one more are on.
    const visible = raster === rasters.find((other) => other.elevation === elevation);
    show(raster, visible);
    const range = elevation
      ? ramp(RELIEF, formatNumber(Math.round(low)), `${formatNumber(Math.round(high))} m`)
      : ramp(QUANTITY, formatNumber(low), formatNumber(high));
    return switchRow(visible, (on) => show(raster, on), element("span", {}, name), range);
  });
  return Object.assign(section("Layers", ...rows), { hidden: !rows.length });
}
