/** What can be done to the whole run: fire a handler that has a label, and add agents. */

import { type Act, type AgentType, axesOf, getAgent, type Run } from "../api";
import { element, section, setText } from "../dom";
import type { Frame, Place } from "../frames";
import { nearestRow } from "../nearest";
import { oncePerGesture } from "./buttons";
import { SpawnForm } from "./spawn-form";

export interface Site {
  /** Makes clicks on the picture give places, or with null choose agents again. */
  aim(placed: ((place: Place) => void) | null): void;
  /** `draft` has changed. */
  changed(): void;
  report(error: Error): void;
}

export class Actions {
  readonly element: HTMLElement;
  /** Where the agent in the form would stand. */
  draft: Place | null = null;
  private readonly choice = element("select", { ariaLabel: "Type to add" });
  private readonly add = element("button");
  private form: SpawnForm | null = null;
  private frame: Frame | null = null;
  private lookups = 0;

  constructor(
    private readonly run: Run,
    private readonly act: Act,
    private readonly site: Site,
  ) {
    const buttons = run.actions.map(({ label, type }) => {
      const onclick = () => act({ action: "fire", label, agents: null, value: 0 });
      const fire = element("button", { className: "action", onclick }, label);
      return element("div", { className: "deed" }, fire, element("span", { className: "caption" }, `every ${type}`));
    });
    this.choice.append(...run.types.map(({ name }) => new Option(name, name)));
    this.choice.value = run.types.find(({ name }) => run.state.agents[name])?.name ?? this.choice.value;
    this.choice.onchange = () => (this.form ? this.open() : this.label());
    this.add.onclick = oncePerGesture(() => this.stopAdding() || this.open());
    const adding = element("div", { className: "deed", hidden: !run.types.length }, this.add, this.choice);
    this.element = Object.assign(section("Intervene", ...buttons, adding), { hidden: true });
    this.label();
  }

  show(frame: Frame): void {
    this.frame = frame;
  }

  enable(steerable: boolean): void {
    this.element.hidden = !steerable;
    if (!steerable) this.stopAdding();
  }

  /** Whether there was anything to stop. */
  stopAdding(): boolean {
    if (!this.form) return false;
    this.form.element.remove();
    this.form = null;
    this.site.aim(null);
    this.label();
    this.mark(null);
    return true;
  }

  private get type(): AgentType {
    return this.run.types[this.choice.selectedIndex];
  }

  private label(): void {
    this.add.ariaPressed = String(this.form !== null);
    setText(this.add, this.type?.spatial ? "Place" : "Add");
  }

  private mark(draft: Place | null): void {
    this.draft = draft;
    this.site.changed();
  }

  private open(): void {
    this.stopAdding();
    const { spatial } = this.type;
    const form = new SpawnForm(this.type, spatial ? axesOf(this.run) : [], this.act, () => this.mark(null));
    this.form = form;
    this.element.append(form.element);
    this.label();
    if (spatial) this.site.aim((place) => this.place(form, place));
    void this.fill(form, null);
  }

  private async place(form: SpawnForm, place: Place): Promise<void> {
    if (!(await this.fill(form, place))) return;
    form.place([place.x, place.y]);
    this.mark(place);
  }

  /** From the chosen agent if it is of the type, and else from the nearest, or from any if they have no places. */
  private async fill(form: SpawnForm, near: Place | null): Promise<boolean> {
    const { frame, type, run } = this;
    const lookup = ++this.lookups;
    if (frame?.agent?.type === type.name) form.copy(frame.agent, "the chosen one");
    else if (!frame?.agents[type.name]) form.copy(null, "");
    else {
      const population = frame.types.find(({ name }) => name === type.name);
      const row = near && population ? nearestRow(frame, population, run.space, near) : 0;
      const original = await getAgent(run.id, frame.interval, type.name, row).catch(this.site.report);
      if (!original || lookup !== this.lookups) return false;
      form.copy(original, near ? "the nearest" : "as none is chosen");
    }
    return form === this.form;
  }
}
