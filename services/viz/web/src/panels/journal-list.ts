/** The interventions in words, newest first, and the line that tells of those that no state shows yet. */

import type { Intervention, Run, State } from "../api";
import { element, section, setText } from "../dom";
import { formatNumber } from "../format";
import { describe, type Journal } from "../journal";
import { prose } from "../prose";

const MOST_LISTED = 200;

export class JournalList {
  readonly pending = element("p", { className: "pending", ariaLive: "polite" });
  private readonly list = element("ol");
  readonly element = Object.assign(section("Interventions", this.list), { className: "journal", hidden: true });
  private listed: Intervention[] = [];

  constructor(
    private readonly run: Run,
    private readonly seek: (interval: number) => void,
  ) {}

  show(journal: Journal, state: State): void {
    const waiting = state.status === "running" ? journal.madeAt(state.interval) : [];
    const what = waiting.length === 1 ? describe(this.run, waiting[0]) : `${waiting.length} interventions`;
    setText(this.pending, waiting.length ? `Pending until the next step: ${what}` : "");
    if (journal.entries === this.listed) return;
    this.listed = journal.entries;
    const rows = this.listed.slice(-MOST_LISTED).map((entry) => this.row(entry));
    const unlisted = this.listed.length - rows.length;
    if (unlisted) rows.unshift(element("li", { className: "caption" }, `and ${formatNumber(unlisted)} earlier`));
    this.list.replaceChildren(...rows.reverse());
    this.element.hidden = !rows.length;
  }

  private row(entry: Intervention): HTMLElement {
    const { interval, warning } = entry;
    const onclick = () => this.seek(interval);
    const when = element("button", { className: "link", title: "Show this interval", onclick }, formatNumber(interval));
    const caveat = warning ? element("p", { className: "complaint" }, ...prose(warning)) : "";
    return element("li", {}, when, " ", element("div", {}, describe(this.run, entry), caveat));
  }
}
