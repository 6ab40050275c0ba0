/** A chart for each metric, with the same metric of another run laid over it. */

import type { Listing, Run, State } from "../api";
import { namedColor } from "../colors";
import { element, section, setText } from "../dom";
import { formatNumber } from "../format";
import type { Frame } from "../frames";
import { History } from "../history";
import { endOf } from "../kept";
import { COMPARED, Comparison } from "./compare";
import { Plot } from "./plot";

export class Charts {
  readonly element: HTMLElement;
  private readonly charts: { name: string; plot: Plot; value: HTMLElement; comparedValue: HTMLElement }[];
  private readonly history: History;
  private readonly comparison: Comparison;
  private end = 1;
  private shown = 0;

  constructor(run: Run, listing: Listing, seek: (interval: number) => void) {
    this.history = new History(run.id, () => this.draw());
    this.comparison = new Comparison(run, listing, () => this.draw());
    const figures = element("div", { className: "figures" });
    this.charts = run.metrics.map((name) => {
      const color = namedColor(name) ?? "#aab6c5";
      const styles = [
        { stroke: color, fill: `${color}1c` },
        { stroke: COMPARED, dash: [4 * devicePixelRatio, 3 * devicePixelRatio], width: 1.25 },
      ];
      const plot = new Plot(run, styles, seek);
      const [value, comparedValue] = [element("data"), element("small", { className: "compared" })];
      const caption = element("figcaption", {}, element("span", {}, name), comparedValue, value);
      figures.append(element("figure", { ariaLabel: name }, caption, plot.element));
      return { name, plot, value, comparedValue };
    });
    this.element = section("Metrics", this.comparison.element, figures);
    Object.assign(this.element, { className: "charts", hidden: !run.metrics.length });
  }

  show(frame: Frame): void {
    this.shown = frame.interval;
    for (const { name, value } of this.charts) setText(value, formatNumber(frame.metrics[name]));
    this.showCompared();
  }

  follow(state: State, interval: number): void {
    const end = Math.max(endOf(state), 1);
    if (end !== this.end) {
      this.end = end;
      this.draw();
    }
    this.element.style.setProperty("--shown", String(interval / end));
    if (this.charts.length) this.history.follow(state.interval);
  }

  private draw(): void {
    const { intervals, values } = this.history;
    for (const { name, plot } of this.charts)
      plot.draw([[intervals, values.get(name) ?? []], ...this.comparison.lines(name, this.end)], [0, this.end]);
    this.showCompared();
  }

  private showCompared(): void {
    for (const { name, comparedValue } of this.charts) setText(comparedValue, this.comparison.textAt(name, this.shown));
  }
}
