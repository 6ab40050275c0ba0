/** The chosen agent: its fields now, and beside each that changes, its history. */

import type { Field, Run } from "../api";
import { drawing, element, setText } from "../dom";
import { formatField } from "../format";
import type { Frame } from "../frames";
import type { Moment, Selection } from "../selection";
import { button } from "./buttons";

const [SPARK_WIDTH, SPARK_HEIGHT] = [84, 16];

interface Row {
  field: Field;
  value: HTMLElement;
  history: SVGSVGElement;
}

export class Inspector {
  readonly element: HTMLElement;
  private readonly title = element("h2");
  private readonly absent = element("p", { className: "caption" }, "Not alive at this interval.");
  private readonly table = element("table");
  private readonly follow = element("button", { ariaPressed: "false" }, "Follow");
  private rows: Row[] = [];
  private selection: Selection | null = null;

  constructor(
    private readonly run: Run,
    private readonly select: (id: number | null) => void,
    private readonly setFollowing: (following: boolean) => void,
  ) {
    this.follow.onclick = () => this.press(this.follow.ariaPressed !== "true");
    const top = element(
      "div",
      { className: "top" },
      this.title,
      this.follow,
      button("close", "Close", () => select(null)),
    );
    this.element = element(
      "section",
      { className: "inspector", ariaLabel: "Agent", hidden: true },
      top,
      this.absent,
      this.table,
    );
  }

  letGo(): void {
    this.press(false);
  }

  show(selection: Selection | null, frame: Frame | null): void {
    const agent = frame?.agent?.id === selection?.id ? frame?.agent : null;
    this.element.hidden = !selection;
    if (selection !== this.selection) {
      this.selection = selection;
      this.rows = [];
      this.table.replaceChildren();
      setText(this.title, `Agent ${selection?.id}`);
      if (selection) this.element.parentElement?.scrollTo(0, 0);
      else this.letGo();
    }
    if (!selection || !frame) return;
    if (agent && !this.rows.length) {
      setText(this.title, `${agent.type} ${agent.id}`);
      const fields = this.run.types.find(({ name }) => name === agent.type)?.fields ?? [];
      this.rows = fields.filter(({ name }) => name !== "id").map((field) => this.addRow(field));
    }
    this.absent.hidden = Boolean(agent);
    for (const { field, value, history } of this.rows) {
      const now = agent ? agent.fields[field.name] : null;
      setText(value, agent ? formatField(field, now) : "–");
      if (value instanceof HTMLButtonElement)
        Object.assign(value, { value: now, disabled: now === null || Number(now) < 0 });
      history.firstElementChild?.setAttribute("d", sparkline(selection.moments, field, frame.interval));
    }
  }

  private press(following: boolean): void {
    this.follow.ariaPressed = String(following);
    this.setFollowing(following);
  }

  private addRow(field: Field): Row {
    const link = element("button", { className: "link", onclick: () => this.select(Number(link.value)) });
    const value = field.kind === "ref" ? link : element("span");
    const history = drawing(`-2 -2 ${SPARK_WIDTH + 4} ${SPARK_HEIGHT + 4}`, "spark", "");
    this.table.append(
      element("tr", {}, element("th", {}, field.name), element("td", {}, value), element("td", {}, history)),
    );
    return { field, value, history };
  }
}

/** A path of the field's values with a dot at `interval`, or nothing if they never change. */
function sparkline(moments: Moment[], field: Field, interval: number): string {
  if (field.kind === "vector" || field.kind === "label" || field.kind === "ref") return "";
  const points = moments.flatMap(({ interval, fields }) =>
    fields[field.name] === null ? [] : [[interval, Number(fields[field.name])]],
  );
  const values = points.map(([, value]) => value);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  if (!(high > low)) return "";
  const [first, last] = [points[0][0], points[points.length - 1][0]];
  const at = ([when, value]: number[]) =>
    `${(((when - first) / (last - first)) * SPARK_WIDTH).toFixed(1)} ${(((high - value) / (high - low)) * SPARK_HEIGHT).toFixed(1)}`;
  const now = points.find(([when]) => when === interval);
  return `M${points.map(at).join("L")}${now ? `M${at(now)}m-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0` : ""}`;
}
