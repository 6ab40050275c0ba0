/** A run's metrics at every interval so far. */

import { getJson, type Metrics, runUrl } from "./api";
import { chase } from "./polling";

const REST_MS = 250;
/** With more points than this, the whole series is fetched again, thinned, so that a long run costs no more to draw. */
const MOST_POINTS = 6000;

export class History {
  intervals: number[] = [];
  values = new Map<string, (number | null)[]>();
  readonly follow: (newest: number) => void;

  constructor(run: string, grown: () => void) {
    this.follow = chase(REST_MS, async (first) => {
      const afresh = this.intervals.length > MOST_POINTS;
      const more = await getJson<Metrics>(runUrl(run, ["metrics"], { from: afresh ? 0 : first }));
      const joined = <T>(known: T[] | undefined, fresh: T[]) => (afresh || !known ? fresh : known.concat(fresh));
      this.intervals = joined(this.intervals, more.intervals);
      for (const [name, fresh] of Object.entries(more.values))
        this.values.set(name, joined(this.values.get(name), fresh));
      grown();
      return this.intervals.at(-1) ?? -1;
    });
  }
}
