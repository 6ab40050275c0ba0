/** The run's name and status, and the controls that steer the run itself. */

import { addressOf } from "../address";
import { type Command, isWorthListing, type Listing, type Run, type State } from "../api";
import { element, setText } from "../dom";
import { formatNumber, statusOf } from "../format";
import { button, oncePerGesture, relabel } from "./buttons";

const PACES = [1, 2, 5, 10, 30];

export class Header {
  readonly element: HTMLElement;
  private readonly status = element("span", { role: "status" });
  private readonly controls: HTMLFieldSetElement;
  private readonly pause: HTMLButtonElement;
  private readonly pace = element("select", {
    ariaLabel: "Limit on the run's pace",
    title: "Intervals a second, at most",
  });
  private pacesOnTheWay = 0;
  private state: State | null = null;

  constructor(run: Run, listing: Listing, command: (command: Command) => Promise<void>) {
    this.pause = button(
      "pause",
      "Pause the run",
      oncePerGesture(() => command({ action: this.state?.paused ? "play" : "pause" })),
      "Pause",
    );
    const step = button("next", "Step the run", () => command({ action: "step" }), "Step");
    const abort = () => confirm("Abort this run? It can be resumed later.") && command({ action: "abort" });
    this.pace.onchange = async () => {
      this.pacesOnTheWay++;
      await command({ action: "pace", pace: Number(this.pace.value) || null });
      this.pacesOnTheWay--;
    };
    this.controls = element(
      "fieldset",
      { ariaLabel: "Run" },
      element("span", { className: "caption" }, "Run"),
      this.pause,
      step,
      this.pace,
      button("stop", "Abort the run", abort, "Abort"),
    );
    this.element = element(
      "header",
      {},
      brand(isWorthListing(listing)),
      element("h1", { title: `Run ${run.id}` }, run.name),
      this.status,
      lineage(run, listing),
      this.controls,
    );
  }

  show(state: State): void {
    if (state === this.state) return;
    // A choice that the run did not take, or that someone else has since undone, must not stay.
    const shown = this.pace.options.length ? Number(this.pace.value) || null : undefined;
    if (state.pace !== shown && !this.pacesOnTheWay) {
      const paces = [...new Set([...PACES, state.pace ?? 1])].sort((a, b) => a - b);
      const options = paces.map((pace) => new Option(`≤ ${pace} / s`, String(pace)));
      this.pace.replaceChildren(...options, new Option("Full speed", ""));
      this.pace.value = String(state.pace ?? "");
    }
    this.state = state;
    this.setStatus(statusOf(state));
    this.controls.hidden = !state.steerable || state.status !== "running";
    this.controls.disabled = false;
    if (state.paused) relabel(this.pause, "play", "Resume the run", "Resume");
    else relabel(this.pause, "pause", "Pause the run", "Pause");
  }

  lose(): void {
    this.controls.disabled = true;
    this.setStatus("offline");
  }

  private setStatus(status: string): void {
    this.status.className = `status ${status}`;
    setText(this.status, status);
  }
}

/** Names a fork's parent, as a link if the viewer has it. */
function lineage({ parent }: Run, listing: Listing): HTMLElement | string {
  if (!parent) return "";
  const here = listing.runs.find(({ id }) => id === parent.run);
  const name = here ? element("a", { href: addressOf(parent.run, parent.at) }, here.file) : parent.file;
  return element("span", { className: "caption lineage" }, "Fork of ", name, ` at ${formatNumber(parent.at)}`);
}

export function brand(linked: boolean): HTMLElement {
  const parts = [element("img", { src: "icon.svg", alt: "" }), element("span", {}, "dgsim")];
  if (linked)
    return element("a", { className: "brand", href: "./", ariaLabel: "All runs", title: "All runs" }, ...parts);
  return element("span", { className: "brand" }, ...parts);
}
