/** Ways to choose an agent without a click on it: by its id, or one of each type that has no position. */

import { getAgent, type Run } from "../api";
import { element, section, setText } from "../dom";
import { formatNumber } from "../format";
import type { Frame } from "../frames";

export class Roster {
  readonly element: HTMLElement;
  private readonly rows: { name: string; row: HTMLElement; count: HTMLElement; inspect: HTMLButtonElement }[];
  private interval = 0;

  constructor(run: Run, select: (id: number) => void, report: (error: Error) => void) {
    const first = (type: string) => getAgent(run.id, this.interval, type, 0);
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
    const find = () => id.value && id.reportValidity() && select(id.valueAsNumber);
    id.onchange = find;
    id.onkeydown = ({ key }) => void (key === "Enter" && find());
    this.element = section(
      run.space.kind === "none" ? "Agents" : this.rows.length ? "Without a position" : "Find",
      ...this.rows.map(({ row }) => row),
      element("label", { className: "setting" }, element("span", {}, "Find by id"), id),
    );
    this.element.className = "roster";
    Object.assign(this.element.children[0], { hidden: run.space.kind !== "none" && !this.rows.length });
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
