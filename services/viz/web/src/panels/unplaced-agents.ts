/** The agents that have no position, and so can't be clicked on: how many there are, and ways to choose one. */

import { type Agent, getJson, type Run, runUrl } from "../api";
import { element, section, setText } from "../dom";
import { formatNumber } from "../format";
import type { Frame } from "../frames";

export class Roster {
  readonly element: HTMLElement;
  private readonly rows: { name: string; row: HTMLElement; count: HTMLElement; inspect: HTMLButtonElement }[];
  private interval = 0;

  constructor(run: Run, select: (id: number) => void, report: (error: Error) => void) {
    const first = (type: string) => getJson<Agent>(runUrl(run.id, ["frames", this.interval, type, 0]));
    this.rows = run.types
      .filter(({ spatial }) => !spatial)
      .map(({ name }) => {
        const count = element("data");
        const inspect = element("button", { className: "link", ariaLabel: `Inspect a ${name}` }, "Inspect");
        inspect.onclick = () => first(name).then(({ id }) => select(id), report);
        const row = element("div", { className: "row", hidden: true }, element("span", {}, name), count, inspect);
        return { name, row, count, inspect };
      });
    const id = element("input", { type: "number", min: "0", max: String(Number.MAX_SAFE_INTEGER) });
    id.onchange = () => id.value && id.reportValidity() && select(id.valueAsNumber);
    this.element = section(
      run.space.kind === "none" ? "Agents" : "Without a position",
      ...this.rows.map(({ row }) => row),
      element("label", { className: "setting" }, element("span", {}, "Find by id"), id),
    );
    Object.assign(this.element, { className: "roster", hidden: !this.rows.length });
  }

  show(frame: Frame): void {
    this.interval = frame.interval;
    for (const { name, row, count, inspect } of this.rows) {
      // A base class often has no agents of its own.
      if (frame.agents[name]) row.hidden = false;
      inspect.disabled = !frame.agents[name];
      setText(count, formatNumber(frame.agents[name] ?? 0));
    }
  }
}
