/** The choice of another run to compare with, and its metrics on this run's clock. A fork opens with its parent. */

import { getJson, type Listing, type Run } from "../api";
import { element } from "../dom";
import { formatNumber } from "../format";
import { History } from "../history";
import type { Line } from "./plot";

export const COMPARED = "#ff9d4d";
const POLL_MS = 2000;

export class Comparison {
  readonly element: HTMLElement;
  private history: History | null = null;
  /** The length of one of its intervals, in this run's. */
  private stretch = 1;

  constructor(
    private readonly run: Run,
    listing: Listing,
    private readonly changed: () => void,
  ) {
    const others = listing.runs.filter(({ id }) => id !== run.id);
    const options = others.map(({ id, name, file, parent }) => {
      const kin = id === run.parent?.run ? " (parent)" : parent?.run === run.id ? ` (fork at ${parent.at})` : "";
      return new Option(`${listing.cluster ? `${name} ${id}` : file}${kin}`, id);
    });
    const choice = element("select", {}, new Option("No other run", ""), ...options);
    choice.onchange = () => this.choose(others.find(({ id }) => id === choice.value));
    this.element = element("label", { className: "choice compare", hidden: !others.length }, "Compare with", choice);
    const parent = others.find(({ id }) => id === run.parent?.run);
    if (parent) {
      choice.value = parent.id;
      this.follow(parent);
    }
  }

  /** None if it has no such metric. */
  lines(metric: string, end: number): Line[] {
    return this.onMyClock(this.history?.values.get(metric), end);
  }

  /** Empty if it has no such group. */
  groupLine(metric: string, by: string, group: string, end: number): Line {
    const groups = this.history?.groups.get(metric);
    const line = groups?.by === by ? groups.lines.find(({ key }) => key === group) : undefined;
    return this.onMyClock(line?.values, end)[0] ?? [[], []];
  }

  private onMyClock(values: Line[1] | undefined, end: number): Line[] {
    if (!this.history || !values) return [];
    const count = this.rowAt(end) + 2;
    return [[this.history.intervals.slice(0, count).map((its) => its * this.stretch), values.slice(0, count)]];
  }

  /** Between two of its points, the earlier stands in, and is marked so. */
  textAt(metric: string, interval: number): string {
    const values = this.history?.values.get(metric);
    if (!this.history || !values) return "";
    const row = this.rowAt(interval);
    const exact = Math.abs(this.history.intervals[row] * this.stretch - interval) < 1e-6;
    return exact ? formatNumber(values[row]) : row < values.length - 1 ? `≈ ${formatNumber(values[row])}` : "–";
  }

  private rowAt(interval: number): number {
    return this.history?.intervals.findLastIndex((its) => its * this.stretch < interval + 1e-6) ?? -1;
  }

  private choose(other: Listing["runs"][number] | undefined): void {
    this.history?.follow(-1);
    this.history = null;
    this.element.classList.remove("chosen");
    if (other) this.follow(other);
    this.changed();
  }

  private follow(other: Listing["runs"][number]): void {
    const history = new History(other.id, this.changed);
    this.history = history;
    this.stretch = other.dt / this.run.dt;
    this.element.classList.add("chosen");
    // It is polled, since a browser has too few connections for a second stream in every tab.
    const poll = async ({ state }: typeof other) => {
      if (this.history !== history) return;
      history.follow(state.interval);
      if (state.status !== "running" && history.intervals.at(-1) === state.interval) return;
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      const listing = document.hidden ? null : await getJson<Listing>("api/runs").catch(() => null);
      void poll(listing?.runs.find(({ id }) => id === other.id) ?? other);
    };
    void poll(other);
  }
}
