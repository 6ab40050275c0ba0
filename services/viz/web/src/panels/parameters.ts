/** The seed, and a control for each parameter. It shows the value in force, and changes it while the run can be steered. */

import type { Act, Run } from "../api";
import { element } from "../dom";
import { type Control, controlOf, formatParameter } from "../schema";

export class Parameters {
  readonly element: HTMLDetailsElement;
  private readonly settings: Setting[];
  private readonly seed = element("data");

  constructor(run: Run, act: Act) {
    this.settings = Object.keys(run.params).map((name) => new Setting(run, name, act));
    const seed = element("div", { className: "setting" }, element("span", {}, "seed"), this.seed);
    this.element = element(
      "details",
      { className: "parameters", open: run.state.steerable || run.space.kind === "none" },
      element("summary", {}, "Parameters"),
      ...this.settings.map((setting) => setting.element),
      seed,
    );
  }

  show(values: Record<string, unknown>, seed: number, steerable: boolean): void {
    if (this.seed.textContent !== `${seed}`) this.seed.textContent = `${seed}`;
    for (const setting of this.settings) setting.show(values[setting.name], steerable);
  }
}

class Setting {
  readonly element: HTMLFieldSetElement;
  private readonly control: Control;
  private readonly input: HTMLInputElement | HTMLSelectElement;
  private readonly slider: HTMLInputElement | null = null;
  private readonly reason: HTMLElement | null = null;
  private value: unknown;

  constructor(
    private readonly run: Run,
    readonly name: string,
    private readonly act: Act,
  ) {
    this.control = controlOf(run, name);
    this.input = inputFor(this.control);
    this.input.onchange = () => this.send();
    const label = element("label", { className: "setting" }, element("span", {}, name), this.input);
    this.element = element("fieldset", { title: this.control.description }, label);
    if (this.control.kind === "number" && this.control.slider) {
      const { min, max, step } = this.control.slider;
      const limits = { min: `${min}`, max: `${max}`, step: `${step}` };
      const slider = element("input", { type: "range", ariaLabel: `Slide ${name}`, ...limits });
      slider.oninput = () => Object.assign(this.input, { value: slider.value });
      slider.onchange = () => this.send();
      this.slider = this.element.appendChild(slider);
    }
    if (Object.hasOwn(run.fixed_params, name)) {
      const text = `Locked, as ${run.fixed_params[name]} depends on it. Start a new run to change it.`;
      this.reason = this.element.appendChild(element("small", { className: "caption" }, text));
    }
  }

  /** The control is written only when the value changes, so as to leave alone what the user is typing. */
  show(value: unknown, steerable: boolean): void {
    this.element.disabled = !steerable || this.reason !== null;
    if (this.reason) this.reason.hidden = !steerable;
    if (value === this.value) return;
    this.value = value;
    this.element.classList.toggle("changed", JSON.stringify(value) !== JSON.stringify(this.run.params[this.name]));
    this.write();
  }

  private write(): void {
    const { control, input, value } = this;
    if (control.kind === "switch") Object.assign(input, { checked: value });
    else input.value = value === null && control.kind !== "choice" ? "" : formatParameter(control, value);
    if (this.slider) this.slider.value = String(value);
  }

  /** What can't be read here goes as the text that was typed, and the run says what is wrong with it. */
  private read(): unknown {
    const { control, input } = this;
    if (control.kind === "switch") return (input as HTMLInputElement).checked;
    if (control.kind === "choice") return control.options[(input as HTMLSelectElement).selectedIndex][1];
    if (control.nullable && !input.value.trim()) return null;
    if (control.kind !== "literal") return control.kind === "text" ? input.value : input.value.trim();
    try {
      return JSON.parse(input.value);
    } catch {
      return input.value;
    }
  }

  private async send(): Promise<void> {
    if (!(await this.act({ action: "params", params: { [this.name]: this.read() } }))) this.write();
  }
}

function inputFor(control: Control): HTMLInputElement | HTMLSelectElement {
  if (control.kind === "choice") return element("select", {}, ...control.options.map(([name]) => new Option(name)));
  if (control.kind === "switch") return element("input", { type: "checkbox" });
  // A number input would drop a mistyped character without a word, and make 15 of "1,5".
  return element("input", { type: "text", className: control.kind, placeholder: "–", spellcheck: false });
}
