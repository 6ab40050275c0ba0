/** The choice of another run to compare with, and its metrics on this run's clock. */

import { keepInAddress, readAddress } from "../address";
import { getJson, type Listed, type Listing, type Run } from "../api";
import { type Match, matchClocks, SLACK, toMine } from "../clocks";
import { element, section } from "../dom";
import { formatNumber } from "../format";
import { History } from "../history";
import type { Line } from "./plot";

export const COMPARED = "#ff9d4d";
const POLL_MS = 2000;
/** A dash would read as a minus sign before this run's own value. */
const NO_VALUE = "none";

export class Comparison {
  readonly element: HTMLElement;
  /** As it last stood. */
  other: Listed | null = null;
  match: Match = { offset: 0, stretch: 1 };
  private history: History | null = null;

  /** `changed` is told of another choice, of more metrics and of a new state. */
  constructor(
    private readonly run: Run,
    private readonly listing: Listing,
    private readonly changed: () => void,
  ) {
    const others = listing.runs.filter(({ id }) => id !== run.id);
    const options = others.map(({ id, parent }) => {
      const kin = id === run.parent?.run ? " (parent)" : parent?.run === run.id ? ` (fork at ${parent.at})` : "";
      return new Option(this.nameOf(id) + kin, id);
    });
    const choice = element("select", { ariaLabel: "Compare with" }, new Option("No other run", ""), ...options);
    choice.onchange = () => {
      keepInAddress("compare", choice.value);
      this.choose(others.find(({ id }) => id === choice.value));
      changed();
    };
    const row = (className: string, named: HTMLElement) =>
      element("div", { className: "choice" }, element("i", { className }), named);
    const own = element("span", {}, this.nameOf(run.id));
    this.element = section("Compare", row("solid", own), row("dashed", choice));
    Object.assign(this.element, { className: "compare", hidden: !others.length });
    const partner = listing.pair?.includes(run.id) ? listing.pair.find((id) => id !== run.id) : run.parent?.run;
    this.choose(others.find(({ id }) => id === (readAddress().compare ?? partner)));
    choice.value = this.other?.id ?? "";
  }

  nameOf(run: string): string {
    const listed = this.listing.runs.find(({ id }) => id === run);
    return listed && !this.listing.cluster ? listed.file : `${listed?.name ?? "Run"} ${run}`;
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

  /** Between two of its points, the earlier stands in, and is marked so. */
  textAt(metric: string, interval: number): string {
    const values = this.history?.values.get(metric);
    if (!this.history || !values) return "";
    const row = this.rowAt(interval);
    if (values[row] == null) return NO_VALUE;
    const exact = interval - toMine(this.match, this.history.intervals[row]) < SLACK;
    return exact ? formatNumber(values[row]) : row < values.length - 1 ? `≈ ${formatNumber(values[row])}` : NO_VALUE;
  }

  private onMyClock(values: Line[1] | undefined, end: number): Line[] {
    if (!this.history || !values) return [];
    const [from, to] = [Math.max(this.rowAt(0), 0), this.rowAt(end) + 2];
    return [[this.history.intervals.slice(from, to).map((its) => toMine(this.match, its)), values.slice(from, to)]];
  }

  private rowAt(interval: number): number {
    return this.history?.intervals.findLastIndex((its) => toMine(this.match, its) < interval + SLACK) ?? -1;
  }

  private choose(other: Listed | undefined): void {
    this.history?.follow(-1);
    this.other = other ?? null;
    this.history = other ? new History(other.id, this.changed) : null;
    this.element.classList.toggle("chosen", other !== undefined);
    if (!other || !this.history) return;
    this.match = matchClocks(this.run, other);
    void this.poll(other, this.history);
  }

  /** A browser has too few connections for a second stream in every tab. */
  private async poll(first: Listed, history: History): Promise<void> {
    for (let other = first; ; ) {
      history.follow(other.state.interval);
      if (other.state.status !== "running" && history.intervals.at(-1) === other.state.interval) return;
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      const listing = document.hidden ? null : await getJson<Listing>("api/runs").catch(() => null);
      if (this.history !== history) return;
      other = listing?.runs.find(({ id }) => id === first.id) ?? other;
      this.other = other;
      this.changed();
    }
  }
}
