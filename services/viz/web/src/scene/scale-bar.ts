/** A bar of a round length in the picture's corner. It is true where it lies, as a slanted view has no one scale. */

import { formatNumber, roundBelow } from "../format";
import type { Projector } from "./projector";

const LONGEST_PX = 110;
const INSET_PX = 16;

export function drawScaleBar(pen: CanvasRenderingContext2D, screen: Projector): void {
  const y = Math.round(screen.height) - INSET_PX + 0.5;
  const place = screen.surface.under(INSET_PX + LONGEST_PX / 2, y);
  if (!place || !screen.sees(place)) return;
  const metres = roundBelow(LONGEST_PX / screen.pixelsPerMetre);
  const text = metres < 1000 ? `${formatNumber(metres)} m` : `${formatNumber(metres / 1000)} km`;
  const [left, right] = [INSET_PX + 0.5, INSET_PX + 0.5 + Math.round(metres * screen.pixelsPerMetre)];
  const bar = new Path2D(`M${left} ${y - 4}V${y}H${right}v-4`);
  Object.assign(pen, { font: "500 11px Inter, sans-serif", textBaseline: "alphabetic", fillStyle: "#e6eaf0" });
  Object.assign(pen, { strokeStyle: "#0f131970", lineWidth: 3 }).stroke(bar);
  pen.strokeText(text, left + 5, y - 5);
  Object.assign(pen, { strokeStyle: "#e6eaf0", lineWidth: 1 }).stroke(bar);
  pen.fillText(text, left + 5, y - 5);
}
