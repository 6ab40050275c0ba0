/** What one agent, or the first few, logged as one kind, from the start of the run. */

import { getJson, type Intervention, runUrl, type Series, type Trace } from "./api";
import { chase } from "./polling";

const REST_MS = 80;
/** As the server's. An agent among the first few of all is among the first few of every answer, so none has gaps. */
export const MOST_TRACES = 4;
const MOST_POINTS = 20_000;

export class Traces {
  /** By rising id. */
  agents: Trace[] = [];
  /** The interval up to which they are known. */
  to = -1;
  /** By id, the last interval at which an agent that has been removed was seen. */
  readonly gone: Record<string, number> = {};
  readonly follow: (newest: number) => void;

  constructor(
    run: string,
    kind: string,
    readonly agent: number | null,
    grown: () => void,
  ) {
    this.follow = chase(REST_MS, async (from) => {
      const known = this.agents.flatMap(({ id }) => (id in this.gone ? [] : id)).join() || null;
      const more = await getJson<Series>(runUrl(run, ["series"], { kind, agent, from, known }));
      Object.assign(this.gone, more.gone);
      for (const fresh of more.agents) this.add(fresh);
      this.agents = this.agents.sort((a, b) => a.id - b.id).slice(0, MOST_TRACES);
      this.to = more.to;
      grown();
      return more.to;
    });
  }

  private add(fresh: Trace): void {
    const known = this.agents.find(({ id }) => id === fresh.id);
    if (!known) {
      this.agents.push(fresh);
      return;
    }
    known.times.push(...fresh.times);
    known.values.push(...fresh.values);
    known.thinned ||= fresh.thinned;
    if (known.times.length > MOST_POINTS) thin(known);
  }
}

/** An intervention logs nothing. So where one has set the field that the kind is named after, that is a point too. */
export function withEdits(trace: Trace, kind: string, entries: Intervention[], dt: number): Trace {
  let { times, values } = trace;
  // Backwards, since an edit goes before all else at its time.
  for (const { interval, action } of entries.toReversed()) {
    if (action.action !== "set" || !Object.hasOwn(action.fields, kind) || !action.agents.includes(trace.id)) continue;
    const given = [action.fields[kind]].flat();
    const value = Number(given[given.length > 1 ? action.agents.indexOf(trace.id) : 0] ?? Number.NaN);
    const row = times.findLastIndex((time) => time < interval * dt) + 1;
    times = times.toSpliced(row, 0, interval * dt);
    values = values.toSpliced(row, 0, Number.isFinite(value) ? value : null);
  }
  return { ...trace, times, values };
}

/** Leaves the least, the greatest and the last of each stretch of time, which at full width look like all of them. */
function thin(trace: Trace): void {
  const { times, values } = trace;
  const width = times[times.length - 1] / (MOST_POINTS / 6) || 1;
  const stretches = new Map<number, number[]>();
  times.forEach((time, row) => {
    const stretch = Math.floor(time / width);
    const [low, high] = stretches.get(stretch) ?? [row, row];
    const value = Number(values[row]);
    stretches.set(stretch, [value < Number(values[low]) ? row : low, value > Number(values[high]) ? row : high, row]);
  });
  const rows = [...new Set([...stretches.values()].flat())].sort((a, b) => a - b);
  Object.assign(trace, { times: rows.map((row) => times[row]), values: rows.map((row) => values[row]), thinned: true });
}
