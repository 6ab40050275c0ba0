/** Finds the agents under a point of the screen, by projecting every agent as the shader does. */

import type { Looks } from "../agent-styles";
import { type Frame, NO_FEATURE, type Population, places, wholes } from "../frames";
import { clampSize, hasMarkers } from "./points";
import type { Projector } from "./projector";
import type { Shapes } from "./shapes";

/** How far outside a marker a click still counts: about what a finger misses by. */
const SLACK_PX = 10;
const SAME_SPOT_PX = 4;
/** The score of a cell that a line or an area is drawn over. */
const BURIED = 1e6;

export type Hit = { population: Population; row: number };

/** The closest, and then the others that cover the point. Types take turns, so that a crowd can't bury another type. */
export function pick(
  frame: Frame,
  lag: number,
  looks: Looks,
  shapes: Shapes[],
  screen: Projector,
  x: number,
  y: number,
): Hit[] {
  const cellPx = screen.surface.pixelsPerUnit(screen.focus);
  const found: (Hit & { score: number; covers: boolean })[] = [];
  const touched = shapes.flatMap((each) => each.touched(screen, x, y, SLACK_PX));
  frame.types.forEach((population, index) => {
    const look = looks.types[index];
    if (!look.visible || !hasMarkers(population, look)) return;
    const features = look.shape && population.features && wholes(frame, population.features, population.count);
    const place = places(frame, population, look.cell ? 0 : lag, screen.surface.wrap);
    for (let row = 0; row < population.count; row++) {
      if ((features && features[row] !== NO_FEATURE) || !screen.sees(place(row))) continue;
      const away = Math.max(Math.abs(screen.x - x), Math.abs(screen.y - y));
      const size = clampSize(population.sizes?.[row] ?? look.size);
      const radius = look.cell ? Math.max((look.cell * cellPx) / 2, 2) : screen.diameter(size) / 2;
      if (away > radius + (look.cell ? 0 : SLACK_PX)) continue;
      const isBuried = look.cell && touched.length;
      const score = isBuried ? BURIED + away : away + look.cell * 1e-3;
      found.push({ population, row, score, covers: away <= radius });
    }
  });
  // A marker that covers the point wins over a line, and whatever is near it over an area.
  const lead = found.reduce((most, { score, covers }) => (covers && score < BURIED ? Math.max(most, score) : most), 0);
  for (const { away, ...hit } of touched) found.push({ ...hit, score: Math.min(lead + away + 1e-3, BURIED - 1) });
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
