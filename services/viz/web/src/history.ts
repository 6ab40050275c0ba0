/** A run's metrics at every interval so far. */

import { type Groups, getJson, type Metrics, runUrl } from "./api";
import { chase } from "./polling";

const REST_MS = 250;
/** With more points than this, the whole series is fetched again, thinned, so that a long run costs no more to draw. */
const MOST_POINTS = 6000;
/** As many as the server gives. */
const MOST_LINES = 100;

export class History {
  intervals: number[] = [];
  values = new Map<string, (number | null)[]>();
  groups = new Map<string, Groups>();
  readonly follow: (newest: number) => void;

  constructor(run: string, grown: () => void) {
    this.follow = chase(REST_MS, async (first) => {
      const afresh = this.intervals.length > MOST_POINTS;
      const more = await getJson<Metrics>(runUrl(run, ["metrics"], { from: afresh ? 0 : first }));
      const joined = <T>(known: T[] | undefined, fresh: T[]) => (afresh || !known ? fresh : known.concat(fresh));
      for (const [name, fresh] of Object.entries(more.groups ?? {})) {
        const known = afresh ? undefined : this.groups.get(name);
        this.groups.set(name, known ? extended(known, this.intervals.length, fresh, more.intervals.length) : fresh);
      }
      this.intervals = joined(this.intervals, more.intervals);
      for (const [name, fresh] of Object.entries(more.values))
        this.values.set(name, joined(this.values.get(name), fresh));
      grown();
      return this.intervals.at(-1) ?? -1;
    });
  }
}

/** A group may be in only one of the two stretches of intervals. */
function extended(known: Groups, knownPoints: number, fresh: Groups, freshPoints: number): Groups {
  const names = new Map([...known.lines, ...fresh.lines].map(({ key, name }) => [key, name]));
  const valuesIn = (groups: Groups, points: number, wanted: string) =>
    groups.lines.find(({ key }) => key === wanted)?.values ?? Array(points).fill(groups.absent);
  const lines = [...names]
    .sort(([a], [b]) => Number(BigInt(a) - BigInt(b)))
    .slice(0, MOST_LINES)
    .map(([key, name]) => ({
      key,
      name,
      values: valuesIn(known, knownPoints, key).concat(valuesIn(fresh, freshPoints, key)),
    }));
  return { ...fresh, more: known.more || fresh.more || names.size > MOST_LINES, lines };
}
