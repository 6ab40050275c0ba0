/** Step charts of logged values at their exact times. What lies after the cursor is dimmed, so playing uncovers it. */

import uPlot from "uplot";
import type { Intervention, Run, State, Trace } from "../api";
import { CATEGORIES } from "../colors";
import { element, section, setText } from "../dom";
import { formatInstant, formatNumber } from "../format";
import type { Frame } from "../frames";
import { endOf } from "../kept";
import { MOST_TRACES, Traces, withEdits } from "../traces";
import { button } from "./buttons";
import { type Line, Plot } from "./plot";

const MOST_UNDECLARED = 3;
const ZOOM = 3;
/** Orange is left for another run. */
const COLORS = CATEGORIES.filter((_, index) => index !== 1).slice(0, MOST_TRACES);

export class Steps {
  readonly element = Object.assign(section("Logged values"), { className: "steps", hidden: true });
  private readonly charts = new Map<string, StepChart>();
  private agent: number | null = null;

  constructor(
    private readonly run: Run,
    private readonly seek: (interval: number) => void,
    private readonly select: (id: number) => void,
  ) {
    for (const kind of run.charts) this.add(kind);
  }

  show(frame: Frame, glideMs: number): void {
    // With no picture and no declaration, whatever is logged with a value is worth a chart.
    if (this.run.space.kind === "none" && !this.run.charts.length)
      frame.log.kind.forEach((kind, row) => {
        if (frame.log.value[row] && !this.charts.has(kind) && this.charts.size < MOST_UNDECLARED) this.add(kind);
      });
    for (const chart of this.charts.values()) chart.show(frame.interval, glideMs);
  }

  follow(state: State, entries: Intervention[]): void {
    for (const chart of this.charts.values()) chart.follow(state, entries);
  }

  choose(agent: number | null): void {
    this.agent = agent;
    for (const chart of this.charts.values()) chart.choose(agent);
  }

  private add(kind: string): void {
    const chart = new StepChart(this.run, kind, this.agent, this.seek, this.select);
    this.charts.set(kind, chart);
    this.element.append(chart.element);
    this.element.hidden = false;
  }
}

class StepChart {
  readonly element: HTMLElement;
  private readonly plot: Plot;
  private readonly keys: { key: HTMLButtonElement; name: HTMLElement; value: HTMLElement }[];
  private readonly silence = element("p", { className: "caption silence" });
  private readonly zoomIn = button("plus", "Show a shorter time", () => this.zoom(ZOOM));
  private readonly zoomOut = button("minus", "Show a longer time", () => this.zoom(1 / ZOOM));
  private traces: Traces;
  private entries: Intervention[] = [];
  private drawn: Trace[] = [];
  private newest = -1;
  private end = 1;
  private interval = 0;
  private magnified = 1;
  private span: [number, number] = [0, 1];

  constructor(
    private readonly run: Run,
    private readonly kind: string,
    agent: number | null,
    seek: (interval: number) => void,
    select: (id: number) => void,
  ) {
    const paths = uPlot.paths.stepped?.({ align: 1 });
    const styles = COLORS.map((stroke) => ({ stroke, paths }));
    this.plot = new Plot(run, styles, seek);
    this.plot.element.append(this.silence);
    this.keys = COLORS.map((color) => {
      const [name, value] = [element("small"), element("data")];
      const key = element("button", { className: "link", hidden: true }, name, value);
      key.onclick = () => select(Number(key.value));
      key.style.color = color;
      return { key, name, value };
    });
    const keys = element("div", { className: "keys" }, ...this.keys.map(({ key }) => key));
    const caption = element("figcaption", {}, element("span", {}, kind), keys, this.zoomOut, this.zoomIn);
    this.element = element("figure", { ariaLabel: kind }, caption, this.plot.element);
    this.traces = new Traces(run.id, kind, agent, () => this.draw());
  }

  choose(agent: number | null): void {
    this.traces.follow(-1);
    this.traces = new Traces(this.run.id, this.kind, agent, () => this.draw());
    this.drawn = [];
    this.traces.follow(this.newest);
  }

  follow(state: State, entries: Intervention[]): void {
    if (entries !== this.entries) {
      this.entries = entries;
      this.draw();
    }
    const end = Math.max(endOf(state), 1);
    this.newest = state.interval;
    this.traces.follow(state.interval);
    if (end === this.end) return;
    this.end = end;
    this.show(this.interval, 0);
  }

  show(interval: number, glideMs: number): void {
    this.interval = interval;
    // A shorter time is shown a page at a time, and pages overlap by half, so the recent past stays in view.
    const length = this.end / this.magnified;
    const first = Math.min(Math.max(Math.ceil((2 * interval) / length) / 2 - 1, 0) * length, this.end - length);
    const turned = first !== this.span[0] || first + length !== this.span[1];
    this.span = [first, first + length];
    this.element.style.setProperty("--glide", `${turned ? 0 : glideMs}ms`);
    this.element.style.setProperty("--shown", String((interval - first) / length));
    this.zoomOut.disabled = this.magnified === 1;
    this.zoomIn.disabled = length / ZOOM < 1;
    if (turned) this.draw();
    else this.showValues();
  }

  private zoom(factor: number): void {
    this.magnified = Math.round(this.magnified * factor);
    this.show(this.interval, 0);
  }

  private draw(): void {
    const { agents, agent, to, gone } = this.traces;
    this.drawn = agents.map((trace) => withEdits(trace, this.kind, this.entries, this.run.dt));
    const lines = this.drawn.map(({ id, times, values }): Line => {
      const intervals = times.map((time) => time / this.run.dt);
      return [
        intervals.concat(Math.max(Math.min(gone[id] ?? to, to), ...intervals.slice(-1))),
        values.concat(values.slice(-1)),
      ];
    });
    this.plot.draw(lines, this.span);
    const nothing = agent === null ? "Nothing has been logged" : `Agent ${agent} has logged nothing`;
    const until = formatInstant(this.run, Math.max(to, 0) * this.run.dt);
    setText(this.silence, agents.length || to < 1 ? "" : `${nothing} as “${this.kind}” up to ${until}.`);
    this.showValues();
  }

  private showValues(): void {
    const now = this.interval * this.run.dt;
    this.element.classList.toggle("behind", this.traces.to < this.interval);
    this.keys.forEach(({ key, name, value }, index) => {
      const trace = this.drawn[index];
      key.hidden = !trace;
      if (!trace) return;
      key.value = String(trace.id);
      setText(name, `agent ${trace.id}:`);
      // What is logged at the very time of an interval belongs to the step after it.
      const row = trace.times.findLastIndex((time) => time < now);
      const isGone = this.interval > this.traces.gone[trace.id] && row === trace.times.length - 1;
      setText(value, isGone ? "removed" : `${trace.thinned ? "≈ " : ""}${formatNumber(trace.values[row])}`);
    });
  }
}
