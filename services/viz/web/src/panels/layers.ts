/** The run's layers, each with its range or its colour, and a switch. */

import type { Looks } from "../agent-styles";
import type { Outlines, Raster } from "../api";
import { drawing, element, section } from "../dom";
import { formatNumber } from "../format";
import { AREA, LINES } from "../icons";
import { RELIEF, rampOf } from "../scene/painting";
import { inkOf } from "../scene/tracing";
import { switchRow } from "./buttons";
import { ramp } from "./legend";

export function layerList(
  rasters: Raster[],
  outlines: Outlines[],
  looks: Looks,
  show: (layer: Raster | Outlines, visible: boolean) => void,
): HTMLElement {
  const rows = rasters.map((raster) => {
    const { name, elevation, low, high } = raster;
    // Rasters cover each other, so at first only the relief and one more are on.
    const visible = raster === rasters.find((other) => other.elevation === elevation);
    show(raster, visible);
    const range = elevation
      ? ramp(RELIEF, formatNumber(Math.round(low)), `${formatNumber(Math.round(high))} m`)
      : ramp(rampOf(raster), formatNumber(low), formatNumber(high));
    return switchRow(visible, (on) => show(raster, on), element("span", {}, name), range);
  });
  for (const layer of outlines) {
    const mark = drawing("0 0 24 24", "symbol", layer.kind === "network" ? LINES : AREA);
    mark.style.color = mark.style.fill = inkOf(layer, outlines);
    // Its agents show it, and one that has been removed should leave a gap.
    const visible = !looks.types.some(({ shape, type }) => shape && type.layer === layer.name);
    show(layer, visible);
    rows.push(switchRow(visible, (on) => show(layer, on), mark, element("span", {}, layer.name)));
  }
  return Object.assign(section("Layers", ...rows), { hidden: !rows.length });
}
