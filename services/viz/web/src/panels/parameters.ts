/** The seed, and a control for each parameter. It shows the value in force, and changes it while the run can be steered. */

import type { Act, Run, Texts } from "../api";
import { element, setText } from "../dom";
import { type Control, controlOf, readLiteral } from "../schema";

export class Parameters {
  readonly element: HTMLDetailsElement;
  private readonly settings: Setting[];
  private readonly seed = element("data");

  constructor(run: Run, act: Act) {
    this.settings = Object.keys(run.texts.params).map((name) => new Setting(run, name, act));
    const seed = element("div", { className: "setting" }, element("span", {}, "seed"), this.seed);
    this.element = element(
      "details",
      { className: "parameters", open: run.state.steerable || run.space.kind === "none" },
      element("summary", {}, "Parameters"),
      ...this.settings.map((setting) => setting.element),
      seed,
    );
  }

  /** `shown` are in force where the timeline stands, and `newest` where the run is. */
  show(shown: Texts, newest: Texts, seed: string, steerable: boolean): void {
    setText(this.seed, seed);
    for (const setting of this.settings) setting.show(shown[setting.name], newest[setting.name], steerable);
  }

  /** Leads the user to a control whose value was refused, and gives its name. */
  pointOutRefused(): string | undefined {
    const setting = this.settings.find(({ entry }) => entry === "refused");
    this.element.open ||= setting !== undefined;
    setting?.input.focus();
    setting?.element.scrollIntoView({ block: "nearest" });
    return setting?.name;
  }
}

class Setting {
  readonly element: HTMLFieldSetElement;
  readonly input: HTMLInputElement | HTMLSelectElement;
  /** How far the user's own value has got. While there is one, nothing else is written in the control. */
  entry: "typed" | "sent" | "refused" | null = null;
  private readonly control: Control;
  private readonly slider: HTMLInputElement | null = null;
  private readonly note = element("small", { className: "caption" });
  private readonly lock: string;
  private shown: string | null | undefined;
  private newest: string | null = null;
  private written: string | null = null;
  private refusal = "";
  private steerable = false;
  private sendings = 0;

  constructor(
    private readonly run: Run,
    readonly name: string,
    private readonly act: Act,
  ) {
    this.control = controlOf(run, name);
    this.input = inputFor(this.control);
    const label = element("label", { className: "setting" }, element("span", {}, name), this.input);
    this.element = element("fieldset", { title: this.control.description }, label);
    if (this.control.kind === "number" && this.control.slider) {
      const { min, max, step } = this.control.slider;
      const limits = { min: `${min}`, max: `${max}`, step: `${step}` };
      const slider = element("input", { type: "range", ariaLabel: `Slide ${name}`, ...limits });
      slider.oninput = () => Object.assign(this.input, { value: slider.value });
      this.slider = this.element.appendChild(slider);
    }
    this.element.append(this.note);
    this.lock = Object.hasOwn(run.fixed_params, name)
      ? `Locked, as ${run.fixed_params[name]} depends on it. Start a new run to change it.`
      : "";
    this.element.oninput = () => this.enter("typed");
    this.element.onchange = () => this.entry === "typed" && this.send();
    // Text that ends as it began is no change to the browser.
    this.element.addEventListener("focusout", () => document.hasFocus() && this.entry === "typed" && this.send());
    this.element.onkeydown = (event) => this.press(event);
  }

  show(shown: string | null, newest: string | null, steerable: boolean): void {
    const isNews = shown !== this.shown;
    Object.assign(this, { shown, newest, steerable });
    this.element.disabled = !steerable || this.lock !== "";
    this.element.classList.toggle("changed", shown !== this.run.texts.params[this.name]);
    if (this.entry ? !steerable : isNews) this.write(shown);
    else this.annotate();
  }

  private press(event: KeyboardEvent): void {
    // Enter also sends a value from the past, which the user had no need to type.
    if (event.key === "Enter" && this.entry !== "sent" && (this.entry || this.shown !== this.newest)) void this.send();
    if (event.key !== "Escape" || !this.entry) return;
    event.stopPropagation();
    this.write(this.shown ?? null);
  }

  private enter(entry: Setting["entry"]): void {
    this.entry = entry;
    this.input.ariaInvalid = String(entry === "refused");
    this.annotate();
  }

  private annotate(): void {
    const now = `Now ${this.newest ?? "none"}.`;
    const isOvertaken =
      this.entry === "typed" ? this.newest !== this.written : !this.entry && this.newest !== this.shown;
    const refusal = this.entry === "refused" ? `${this.refusal} Mend it, or press Esc. ${now}` : "";
    setText(this.note, this.steerable ? this.lock || refusal || (isOvertaken ? now : "") : "");
  }

  private write(text: string | null): void {
    const { control, input } = this;
    if (control.kind === "switch") Object.assign(input, { checked: text === "true" });
    else input.value = text ?? (control.kind === "choice" ? "–" : "");
    if (this.slider) this.slider.value = String(text);
    this.written = text;
    this.enter(null);
  }

  /** What can't be read here goes as the text that was typed, and the run says what is wrong with it. */
  private read(): unknown {
    const { control, input } = this;
    if (control.kind === "switch") return (input as HTMLInputElement).checked;
    if (control.kind === "choice") return control.options[(input as HTMLSelectElement).selectedIndex][1];
    if (control.nullable && !input.value.trim()) return null;
    if (control.kind === "literal") return readLiteral(input.value);
    return control.kind === "text" ? input.value : input.value.trim();
  }

  private async send(): Promise<void> {
    const sending = ++this.sendings;
    this.enter("sent");
    this.refusal = "The run did not get it.";
    const taken = await this.act({ action: "params", params: { [this.name]: this.read() } }, (reason) => {
      this.refusal = reason;
    });
    if (sending !== this.sendings || this.entry !== "sent") return;
    if (taken) this.write(this.shown ?? null);
    else this.enter("refused");
  }
}

function inputFor(control: Control): HTMLInputElement | HTMLSelectElement {
  if (control.kind === "choice") return element("select", {}, ...control.options.map(([name]) => new Option(name)));
  if (control.kind === "switch") return element("input", { type: "checkbox" });
  // A number input would drop a mistyped character without a word, and make 15 of "1,5".
  return element("input", { type: "text", className: control.kind, placeholder: "–", spellcheck: false });
}
