/** The types of agent with their numbers, the choice of a field to colour by, and what the colours mean. */

import type { Looks } from "../agent-styles";
import { NO_FIELD, NO_VALUE, type Scale } from "../colors";
import { drawing, element, section, setText } from "../dom";
import { formatNumber } from "../format";
import type { Frame } from "../frames";
import { SHAPE_SYMBOLS } from "../icons";
import { switchRow } from "./buttons";

export class Legend {
  readonly element: HTMLElement;
  private readonly rows: { row: HTMLElement; icon: SVGSVGElement; count: HTMLElement }[];
  private readonly keys = element("div");
  private readonly usual = new Option("", "");
  private keyed = "";

  constructor(
    private readonly looks: Looks,
    redraw: () => void,
    colorBy: (field: string | null) => void,
  ) {
    this.rows = looks.types.map((look) => {
      const [icon, count] = [drawing("0 0 24 24", "symbol", look.icon.path), element("data")];
      const toggle = (visible: boolean) => {
        look.visible = visible;
        redraw();
      };
      const row = switchRow(true, toggle, icon, element("span", {}, look.type.name), count);
      const complaint = look.complaint && element("p", { className: "complaint" }, look.complaint);
      return { row: element("div", { hidden: true }, row, complaint), icon, count };
    });
    const fields = looks.types
      .flatMap(({ type }) => type.fields)
      .filter(({ kind }) => kind !== "vector" && kind !== "label");
    const names = [...new Set(fields.map(({ name }) => name))];
    const others = element("optgroup", { label: "Fields" }, ...names.map((name) => new Option(name, name)));
    const choice = element("select", {}, element("optgroup", { label: "As the model says" }, this.usual), others);
    choice.onchange = () => colorBy(choice.value || null);
    this.element = section(
      "Agents",
      ...this.rows.map(({ row }) => row),
      element("label", { className: "choice" }, "Colour by", choice),
      this.keys,
    );
  }

  show(frame: Frame): void {
    this.looks.types.forEach((look, index) => {
      const { row, icon, count } = this.rows[index];
      row.hidden = look.rank === null;
      icon.firstElementChild?.setAttribute("d", look.shape ? SHAPE_SYMBOLS[look.shape] : look.icon.path);
      icon.style.color = look.scale ? "" : look.color;
      setText(count, formatNumber(frame.agents[look.type.name]));
    });
    const present = this.looks.types.filter(({ rank }) => rank !== null);
    const usual = present.map(({ type }) => type.fields.find(({ name }) => name === type.show.color)?.name ?? "type");
    setText(this.usual, [...new Set(usual)].join(", "));
    const scales = [...new Set(this.looks.types.flatMap(({ scale }) => scale ?? []))];
    const lack = present.some(({ dimmed }) => dimmed) ? `has no ${frame.wish.color}` : "";
    const keyed = JSON.stringify([
      lack,
      scales.map(({ field, low, high, hasMissing }) => [field, formatNumber(low), formatNumber(high), hasMissing]),
    ]);
    if (keyed !== this.keyed) {
      const lacking = element("div", { className: "key" }, ...(lack ? [entry(NO_FIELD, lack)] : []));
      this.keys.replaceChildren(...scales.map((scale) => key(scale, scales.length > 1)), lacking);
    }
    this.keyed = keyed;
  }
}

function key(scale: Scale, named: boolean): HTMLElement {
  const made = element(
    "div",
    { className: "key" },
    named ? element("span", { className: "caption" }, scale.field.name) : "",
  );
  if (!scale.discrete && scale.low <= scale.high)
    made.append(ramp(scale.ramp, formatNumber(scale.low), formatNumber(scale.high)));
  const { kind, to } = scale.field;
  if (kind === "ref")
    made.append(element("span", {}, `Those who name the same ${to ?? "agent"} have the same colour. Colours repeat.`));
  made.append(...scale.keys.map(({ name, color }) => entry(color, name)));
  if (scale.hasMissing)
    made.append(entry(NO_VALUE, kind === "ref" ? "nobody" : kind === "enum" ? "other" : "not finite"));
  return made;
}

const entry = (color: string, name: string) => element("span", {}, swatch(color), name);

export function swatch(color: string, className = "swatch"): HTMLElement {
  const made = element("i", { className });
  made.style.background = color;
  return made;
}

export function ramp(colors: string[], low: string, high: string): HTMLElement {
  return element("span", { className: "ramp" }, low, swatch(`linear-gradient(to right, ${colors})`, ""), high);
}
