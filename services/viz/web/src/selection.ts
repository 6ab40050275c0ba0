/** The chosen agent's history: its stored track, and every state of it that has been shown since. */

import type { Track, Value } from "./api";

const MOST_MOMENTS = 600;

export interface Moment {
  interval: number;
  fields: Record<string, Value>;
}

export class Selection {
  /** By rising interval. */
  moments: Moment[] = [];

  constructor(readonly id: number) {}

  addTrack(track: Track): void {
    track.intervals.forEach((interval, index) => {
      const fields = Object.entries(track.fields).map(([name, values]) => [name, values[index]]);
      this.add({ interval, fields: Object.fromEntries(fields) });
    });
  }

  add(moment: Moment): void {
    const before = this.moments.findLastIndex(({ interval }) => interval <= moment.interval);
    if (this.moments[before]?.interval === moment.interval) return;
    if (this.moments.length < MOST_MOMENTS) {
      this.moments.splice(before + 1, 0, moment);
      return;
    }
    this.moments = this.moments.filter((_, index) => index % 2 === 0);
    this.add(moment);
  }
}
