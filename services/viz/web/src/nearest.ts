/** Finds the agent of a frame that is nearest to a place. */

import type { Space } from "./api";
import { type Frame, modulo, type Place, type Population, places } from "./frames";

const RADIANS = Math.PI / 180;

export function nearestRow(frame: Frame, population: Population, space: Space, to: Place): number {
  const place = places(frame, population, 0, space.wrap);
  const gap = (length: number, period: number) =>
    space.wrap ? modulo(length + period / 2, period) - period / 2 : length;
  const haversine = (degrees: number) => Math.sin((degrees * RADIANS) / 2) ** 2;
  let [nearest, least] = [0, Infinity];
  for (let row = 0; row < population.count; row++) {
    const { x, y } = place(row);
    const away =
      space.kind === "earth"
        ? haversine(y - to.y) + Math.cos(y * RADIANS) * Math.cos(to.y * RADIANS) * haversine(x - to.x)
        : gap(x - to.x, space.width) ** 2 + gap(y - to.y, space.height) ** 2;
    if (away < least) [nearest, least] = [row, away];
  }
  return nearest;
}
