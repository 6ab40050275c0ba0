/** The fields of an agent that is about to be added. Defaults seldom make a working agent, so it starts as a copy. */

import type { Act, Agent, AgentType, Field } from "../api";
import { element, setText } from "../dom";
import { oncePerGesture } from "./buttons";
import { type FieldInput, fieldInput, toSend } from "./field-editor";

export class SpawnForm {
  readonly element: HTMLFormElement;
  private readonly source = element("p", { className: "caption" });
  private readonly add: HTMLButtonElement;
  private readonly rows: { field: Field; input: FieldInput; edited: boolean }[];
  private isCopy = false;

  /** `axes` name the position, if the type has one. */
  constructor(
    private readonly type: AgentType,
    private readonly axes: string[],
    private readonly act: Act,
    private readonly added: () => void,
  ) {
    this.rows = type.fields
      .filter(({ name }) => name !== "id")
      .map((field) => ({ field, input: fieldInput(field, axes.includes(field.name) ? "" : "default"), edited: false }));
    const settings = this.rows.map((row) => {
      row.input.required = axes.includes(row.field.name);
      row.input.oninput = () => Object.assign(row, { edited: true });
      return element("label", { className: "setting" }, element("span", {}, row.field.name), row.input);
    });
    this.add = element("button", { className: "action" }, `Add ${type.name}`);
    this.add.onclick = (event) => {
      event.preventDefault();
      oncePerGesture(() => this.element.reportValidity() && this.send())(event);
    };
    this.element = element(
      "form",
      { className: "spawn", ariaLabel: `New ${type.name}` },
      this.source,
      ...settings,
      this.add,
    );
    this.tell("");
  }

  /** Fills in all but what the user has typed. `why` says how the original was found. */
  copy(original: Agent | null, why: string): void {
    this.isCopy = original !== null;
    for (const { field, input, edited } of this.rows)
      if (!edited && !this.axes.includes(field.name)) input.value = original?.texts[field.name] ?? "";
    this.tell(
      original ? `Filled in from ${original.type} ${original.id}, ${why}.` : `There is no ${this.type.name} to copy.`,
    );
  }

  place(coordinates: number[]): void {
    for (const { field, input } of this.rows)
      if (this.axes.includes(field.name)) input.value = String(coordinates[this.axes.indexOf(field.name)] ?? "");
    this.add.focus({ preventScroll: true });
  }

  private tell(source: string): void {
    setText(this.source, `${source}${this.axes.length ? " Click on the picture for its place. Esc ends it." : ""}`);
  }

  private async send(): Promise<void> {
    const given = this.rows.filter(({ field, input }) => input.value || (field.kind === "label" && this.isCopy));
    const fields = Object.fromEntries(given.map(({ field, input }) => [field.name, toSend(field, input.value)]));
    if (await this.act({ action: "spawn", type: this.type.name, count: 1, fields })) this.added();
  }
}
