/** Finds the agent under a point of the screen, by projecting every agent as the shader does. */

import { type Frame, type Population, places } from "../frames";
import type { Looks } from "../looks";
import { clampSize } from "./points";
import type { Projector } from "./projector";

/** How far outside a marker a click still counts: about what a finger misses by. */
const SLACK_PX = 10;

export type Hit = { population: Population; row: number };

export function pick(frame: Frame, lag: number, looks: Looks, screen: Projector, x: number, y: number): Hit | null {
  const cellPx = screen.surface.pixelsPerUnit(screen.focus);
  let hit: Hit | null = null;
  let best = Infinity;
  frame.types.forEach((population, index) => {
    const look = looks.types[index];
    if (!look.visible) return;
    const place = places(frame, population, look.cell ? 0 : lag, screen.surface.wrap);
    for (let row = 0; row < population.count; row++) {
      if (!screen.sees(place(row))) continue;
      const away = Math.max(Math.abs(screen.x - x), Math.abs(screen.y - y));
      // Between agents on one spot, the one drawn on top wins.
      const score = away + look.cell * 1e-3;
      if (score > best) continue;
      const size = clampSize(population.sizes?.[row] ?? look.size);
      const reach = look.cell ? Math.max((look.cell * cellPx) / 2, 2) : screen.diameter(size) / 2 + SLACK_PX;
      if (away > reach) continue;
      best = score;
      hit = { population, row };
    }
  });
  return hit;
}
