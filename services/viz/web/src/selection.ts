/** The chosen agent's history: an outline of its life, every state of it that has been shown, and all of the latest. */

import { getTrack, Refusal, type State, type Track, type Value } from "./api";
import { keptFrom } from "./kept";

/** So many moments up to the one shown are fetched without a gap. */
const WHOLE_MOMENTS = 1000;
/** The server thins a longer track. */
const TRACK_POINTS = 200;

export interface Moment {
  interval: number;
  fields: Record<string, Value>;
  /** Whether no kept state lies between the moment before and this one. */
  follows?: boolean;
}

export class Selection {
  /** By rising interval. */
  moments: Moment[] = [];
  /** The server's reason why no interval has the agent. */
  unseen: string | null = null;
  private fetching = false;

  constructor(
    private readonly run: string,
    readonly id: number,
    private readonly grown: () => void,
    private readonly report: (error: Error) => void,
  ) {
    void this.fetch(null, null);
  }

  /** Whether it was new. */
  add(moment: Moment): boolean {
    const before = this.moments.findLastIndex(({ interval }) => interval <= moment.interval);
    if (this.moments[before]?.interval === moment.interval) return false;
    this.moments.splice(before + 1, 0, moment);
    return true;
  }

  /** Closes the gaps before the interval shown. A run that is watched as it goes is not `asked`, which would slow it. */
  follow(state: State, shown: number, asked: boolean): void {
    this.thin(shown);
    const { moments } = this;
    const archived = state.kept.at(-1)?.[1] ?? -1;
    const end = moments.findLastIndex(({ interval }) => interval <= shown);
    let gapEnd: number | null = null;
    moments.forEach((moment, n) => {
      if (!n || moment.follows) return;
      const next = moments[n - 1].interval + 1;
      const isKnown = moment.interval <= archived;
      moment.follows = next === moment.interval || (isKnown && keptFrom(state, next, 1) >= moment.interval);
      if (!moment.follows && isKnown && n <= end && n > end - WHOLE_MOMENTS) gapEnd = moment.interval;
    });
    if (gapEnd === null || !asked || this.fetching) return;
    let from: number = gapEnd;
    for (let points = 1; points < TRACK_POINTS; points++) from = keptFrom(state, from - 1, -1);
    void this.fetch(from, gapEnd);
  }

  /** Halves the moments that are far from the one shown, when there are too many. */
  private thin(shown: number): void {
    const { moments } = this;
    if (moments.length <= 2 * WHOLE_MOMENTS) return;
    const end = moments.findLastIndex(({ interval }) => interval <= shown);
    const stays = (n: number) => n % 2 === 0 || n === moments.length - 1 || (n <= end && n >= end - WHOLE_MOMENTS);
    this.moments = moments.flatMap((each, n) => (stays(n) ? [{ ...each, follows: each.follows && stays(n - 1) }] : []));
  }

  private async fetch(from: number | null, to: number | null): Promise<void> {
    this.fetching = true;
    try {
      const isNews = this.addTrack(await getTrack(this.run, this.id, from, to));
      this.fetching = false;
      if (isNews || from === null) this.grown();
    } catch (error) {
      // It stays `fetching`, or a fault would be met again with every frame.
      if (!(error instanceof Refusal && error.status === 404)) return this.report(error as Error);
      this.unseen = error.message;
      this.fetching = from !== null;
      this.grown();
    }
  }

  private addTrack(track: Track): boolean {
    const added = track.intervals.map((interval, index) => {
      const fields = Object.entries(track.fields).map(([name, values]) => [name, values[index]]);
      return this.add({ interval, fields: Object.fromEntries(fields) });
    });
    return added.includes(true);
  }
}
