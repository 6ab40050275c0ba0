/** Remembers the way that each agent of a small population faces, so that one who stops doesn't swing round. */

import { type Frame, motions, NEWBORN, type Population } from "../frames";

export class Facings {
  /** For each row, a direction along the space's axes. It is zero for one who has not been seen to move. */
  rows: Float32Array | null = null;
  private known = new Map<number, number>();

  /** `inertia` is the weight of the former direction against a new one's 1. */
  update(frame: Frame, population: Population, inertia: number): void {
    const { ids } = population;
    const [before, known] = [this.rows, this.known];
    const moved = motions(frame, population);
    const forward = frame.interval < (frame.from ?? 0) ? -1 : 1;
    const rows = ids && new Float32Array(2 * ids.length);
    this.rows = rows;
    this.known = new Map(ids?.map((id, row) => [id, row]));
    if (!rows) return;
    ids.forEach((id, row) => {
      const old = known.get(id);
      let [x, y] = before && old !== undefined ? [before[2 * old], before[2 * old + 1]] : [0, 0];
      const length = moved && moved[2 * row] !== NEWBORN ? Math.hypot(moved[2 * row], moved[2 * row + 1]) : 0;
      if (moved && length) {
        x = (inertia * x + (forward * moved[2 * row]) / length) / (inertia + 1);
        y = (inertia * y + (forward * moved[2 * row + 1]) / length) / (inertia + 1);
      }
      rows[2 * row] = x;
      rows[2 * row + 1] = y;
    });
  }
}
