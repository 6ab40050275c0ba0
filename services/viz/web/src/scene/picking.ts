/** Finds the agents under a point of the screen, by projecting every agent as the shader does. */

import type { Looks } from "../agent-styles";
import { type Frame, type Population, places } from "../frames";
import { clampSize } from "./points";
import type { Projector } from "./projector";

/** How far outside a marker a click still counts: about what a finger misses by. */
const SLACK_PX = 10;
const SAME_SPOT_PX = 4;

export type Hit = { population: Population; row: number };

/** The closest, and then the others that cover the point. Types take turns, so that a crowd can't bury another type. */
export function pick(frame: Frame, lag: number, looks: Looks, screen: Projector, x: number, y: number): Hit[] {
  const cellPx = screen.surface.pixelsPerUnit(screen.focus);
  const found: (Hit & { score: number; covers: boolean })[] = [];
  frame.types.forEach((population, index) => {
    const look = looks.types[index];
    if (!look.visible) return;
    const place = places(frame, population, look.cell ? 0 : lag, screen.surface.wrap);
    for (let row = 0; row < population.count; row++) {
      if (!screen.sees(place(row))) continue;
      const away = Math.max(Math.abs(screen.x - x), Math.abs(screen.y - y));
      const size = clampSize(population.sizes?.[row] ?? look.size);
      const radius = look.cell ? Math.max((look.cell * cellPx) / 2, 2) : screen.diameter(size) / 2;
      if (away > radius + (look.cell ? 0 : SLACK_PX)) continue;
      found.push({ population, row, score: away + look.cell * 1e-3, covers: away <= radius });
    }
  });
  const taken = new Map<Population, number>();
  // Between agents on one spot, the one drawn on top wins: a marker over a cell, and else the later.
  return found
    .reverse()
    .sort((a, b) => a.score - b.score)
    .filter(({ covers }, index) => covers || index === 0)
    .map(({ population, row }) => {
      const turn = taken.get(population) ?? 0;
      taken.set(population, turn + 1);
      return { population, row, turn };
    })
    .sort((a, b) => a.turn - b.turn);
}

/** Counts clicks on one spot, so that each can choose the next of the agents there. */
export class Clicks {
  private last = { x: Infinity, y: Infinity, count: 0 };

  choose(hits: Hit[], x: number, y: number, anyChosen: boolean): Hit | null {
    const again = anyChosen && Math.hypot(x - this.last.x, y - this.last.y) <= SAME_SPOT_PX;
    this.last = { x, y, count: again ? this.last.count + 1 : 0 };
    return hits[this.last.count % hits.length] ?? null;
  }
}
