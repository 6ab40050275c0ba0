/** The chosen agent: its fields with their history, its pending events, and what can be done to it. */

import type { Act, Agent, Field, Run } from "../api";
import { drawing, element, setText } from "../dom";
import { formatField, formatNumber } from "../format";
import type { Frame } from "../frames";
import { type Journal, SEVERAL } from "../journal";
import type { Moment, Selection } from "../selection";
import { button, oncePerGesture } from "./buttons";
import { fieldEditor } from "./field-editor";
import { agenda } from "./pending-events";

const [SPARK_WIDTH, SPARK_HEIGHT] = [84, 16];
const SPARK_POINTS = 300;

interface Row {
  field: Field;
  value: HTMLElement;
  pending: HTMLElement;
  history: SVGSVGElement;
}

export class Inspector {
  readonly element: HTMLElement;
  private readonly title = element("h2");
  private readonly absent = element("p", { className: "caption" });
  private readonly digits = element("input", { type: "checkbox" });
  private readonly table = element("table");
  private readonly follow = element("button", { ariaPressed: "false" }, "Follow");
  private readonly agenda = element("div", { className: "agenda" });
  private readonly deeds = element("div", { className: "deeds" });
  private agent: Agent | null = null;
  private rows: Row[] = [];
  private selection: Selection | null = null;
  private frame: Frame | null = null;

  constructor(
    private readonly run: Run,
    private readonly journal: Journal,
    private readonly seek: (interval: number) => void,
    private readonly select: (id: number | null) => void,
    private readonly act: Act,
    private readonly setFollowing: (following: boolean) => void,
    askWhy: () => void,
  ) {
    this.follow.onclick = oncePerGesture(() => this.press(this.follow.ariaPressed !== "true"));
    this.digits.onchange = () => this.show(this.selection, this.frame);
    const top = element(
      "div",
      { className: "top" },
      this.title,
      element("button", { onclick: askWhy, title: "What it saw and did in the interval that led here" }, "Why?"),
      this.follow,
      button("close", "Close", () => select(null)),
    );
    this.element = element(
      "section",
      { className: "inspector", ariaLabel: "Agent", hidden: true },
      top,
      this.absent,
      this.table,
      element("label", { className: "digits caption" }, this.digits, "All digits"),
      this.deeds,
      this.agenda,
    );
  }

  enable(steerable: boolean): void {
    this.element.classList.toggle("steerable", steerable);
  }

  letGo(): void {
    this.press(false);
  }

  show(selection: Selection | null, frame: Frame | null): void {
    const agent = frame?.agent?.id === selection?.id ? frame?.agent : null;
    this.agent = agent ?? null;
    this.frame = frame;
    this.element.hidden = !selection;
    if (selection !== this.selection) {
      this.selection = selection;
      this.rows = [];
      this.table.replaceChildren();
      this.deeds.replaceChildren();
      setText(this.title, `Agent ${selection?.id}`);
      if (selection) this.element.parentElement?.scrollTo(0, 0);
      else this.letGo();
    }
    if (!selection || !frame) return;
    if (agent && !this.deeds.children.length) {
      setText(this.title, `${agent.type} ${agent.id}`);
      const type = this.run.types.find(({ name }) => name === agent.type);
      this.rows = type?.fields.filter(({ name }) => name !== "id").map((field) => this.addRow(field)) ?? [];
      this.follow.hidden = !type?.spatial;
      this.offerDeeds(agent);
    }
    this.tellAbsence(selection, frame);
    this.element.classList.toggle("alive", Boolean(agent));
    this.agenda.replaceChildren(...agenda(this.run, agent));
    const edits = this.journal.edits(frame.interval, selection.id);
    const written = (field: Field, text: string) => (this.digits.checked ? text : formatField(field, text));
    for (const { field, value, pending, history } of this.rows) {
      const text = agent?.texts[field.name];
      setText(value, text === undefined ? "–" : written(field, text));
      value.title = text ?? "";
      const edited = Object.hasOwn(edits, field.name) ? edits[field.name] : null;
      setText(pending, edited === null || edited === text ? "" : `→ ${written(field, edited)}`);
      if (value instanceof HTMLButtonElement) Object.assign(value, { value: text, disabled: !(Number(text) >= 0) });
      history.firstElementChild?.setAttribute("d", sparkline(selection.moments, field, frame.interval));
    }
  }

  private tellAbsence({ id, moments, unseen }: Selection, { wish, interval }: Frame): void {
    this.absent.hidden = this.agent !== null || wish.agent !== id;
    const [first, last] = [moments.at(0)?.interval, moments.at(-1)?.interval];
    if (first === undefined || last === undefined) {
      setText(this.absent, unseen ?? "Not alive at this interval.");
      return;
    }
    const [text, seen] = interval < first ? ["Not born yet. First seen at ", first] : ["Removed. Last seen at ", last];
    if (this.absent.textContent === text + formatNumber(seen)) return;
    const link = element("button", { className: "link", title: "Show this interval" }, formatNumber(seen));
    link.onclick = () => this.seek(seen);
    this.absent.replaceChildren(text, link);
  }

  private press(following: boolean): void {
    this.follow.ariaPressed = String(following);
    this.setFollowing(following);
  }

  private offerDeeds({ id, type }: Agent): void {
    for (const { label } of this.run.actions.filter(({ covers }) => covers.includes(type))) {
      const onclick = () => this.act({ action: "fire", label, agents: [id], value: 0 });
      this.deeds.append(element("button", { ariaLabel: `${label}, for this agent`, onclick }, label));
    }
    const onclick = () => this.act({ action: "remove", agents: [id] });
    this.deeds.append(element("button", { className: "remove", onclick }, "Remove"));
  }

  private edit(field: Field, cell: HTMLElement): void {
    if (!this.agent) return;
    const { id, texts } = this.agent;
    const edited = this.journal.edits(this.frame?.interval ?? -1, id)[field.name] ?? SEVERAL;
    const editor = fieldEditor(field, edited === SEVERAL ? texts[field.name] : edited, (given) => {
      editor.remove();
      if (given !== undefined) void this.act({ action: "set", agents: [id], fields: { [field.name]: given } });
    });
    cell.appendChild(editor).focus();
    if (editor instanceof HTMLInputElement) editor.select();
  }

  private addRow(field: Field): Row {
    const link = element("button", { className: "link", onclick: () => this.select(Number(link.value)) });
    const value = field.kind === "ref" ? link : element("span");
    const history = drawing(`-2 -2 ${SPARK_WIDTH + 4} ${SPARK_HEIGHT + 4}`, "spark", "");
    const pending = element("div", { className: "edited", title: "Pending until the next step" });
    const cell = element("td", {}, value, pending);
    const edit = element(
      "td",
      { className: "edit" },
      button("edit", `Edit ${field.name}`, () => this.edit(field, cell)),
    );
    this.table.append(element("tr", {}, element("th", {}, field.name), cell, element("td", {}, history), edit));
    return { field, value, pending, history };
  }
}

/** A path of the field's values with a dot at `interval`, or nothing if they never change. */
function sparkline(moments: Moment[], field: Field, interval: number): string {
  if (field.kind === "vector" || field.kind === "label" || field.kind === "ref") return "";
  const stride = Math.ceil(moments.length / SPARK_POINTS);
  const points = moments
    .filter((each, n) => n % stride === 0 || n === moments.length - 1 || each.interval === interval)
    .flatMap(({ interval, fields }) => (fields[field.name] === null ? [] : [[interval, Number(fields[field.name])]]));
  const values = points.map(([, value]) => value);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  if (!(high > low)) return "";
  const [first, last] = [points[0][0], points[points.length - 1][0]];
  const at = ([when, value]: number[]) =>
    `${(((when - first) / (last - first)) * SPARK_WIDTH).toFixed(1)} ${(((high - value) / (high - low)) * SPARK_HEIGHT).toFixed(1)}`;
  const now = points.find(([when]) => when === interval);
  return `M${points.map(at).join("L")}${now ? `M${at(now)}m-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0` : ""}`;
}
