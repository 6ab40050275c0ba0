/** The run's layers, each with its range or its colour, and a switch. */

import type { Outlines, Raster } from "../api";
import { drawing, element, section } from "../dom";
import { formatNumber } from "../format";
import { QUANTITY, RELIEF } from "../scene/painting";
import { inkOf } from "../scene/tracing";
import { switchRow } from "./buttons";
import { ramp } from "./legend";

const LINES = "M3 8h18v2H3zm0 7h18v2H3zM8 3h2v18H8zm7 0h2v18h-2z";
const AREA = "M4 8l9-4 7 6-3 10-11-2z";

export function layerList(
  rasters: Raster[],
  outlines: Outlines[],
  show: (layer: Raster | Outlines, visible: boolean) => void,
): HTMLElement {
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
  for (const layer of outlines) {
    const mark = drawing("0 0 24 24", "symbol", layer.kind === "network" ? LINES : AREA);
    mark.style.color = mark.style.fill = inkOf(layer, outlines);
    rows.push(switchRow(true, (on) => show(layer, on), mark, element("span", {}, layer.name)));
  }
  return Object.assign(section("Layers", ...rows), { hidden: !rows.length });
}
