/** A chart for each metric, with the same metric of another run laid over it. A grouped one has a line a group. */

import type { Run, State } from "../api";
import { namedColor } from "../colors";
import { element, section, setText } from "../dom";
import { formatNumber } from "../format";
import type { Frame } from "../frames";
import { History } from "../history";
import { endOf } from "../kept";
import { COMPARED, type Comparison } from "./compare";
import { colorsOf, showKeys } from "./group-keys";
import { type Line, Plot } from "./plot";

const DASHED = { dash: [4 * devicePixelRatio, 3 * devicePixelRatio], width: 1.25 };

interface Chart {
  name: string;
  plot: Plot;
  value: HTMLElement;
  comparedValue: HTMLElement;
  keys: HTMLElement;
  /** Those of its groups, for which the plot has styles. */
  colors?: string;
}

export class Charts {
  readonly element: HTMLElement;
  private readonly charts: Chart[];
  private readonly history: History;
  private end = 1;
  private shown = 0;

  constructor(
    run: Run,
    private readonly comparison: Comparison,
    seek: (interval: number) => void,
  ) {
    this.history = new History(run.id, () => this.draw());
    const figures = element("div", { className: "figures" });
    this.charts = run.metrics.map((name) => {
      const color = namedColor(name) ?? "#aab6c5";
      const styles = [
        { stroke: color, fill: `${color}1c` },
        { stroke: COMPARED, ...DASHED },
      ];
      const plot = new Plot(run, styles, seek);
      const [value, comparedValue] = [element("data"), element("small", { className: "compared" })];
      const caption = element("figcaption", {}, element("span", {}, name), comparedValue, value);
      const keys = element("div", { hidden: true });
      figures.append(element("figure", { ariaLabel: name }, caption, keys, plot.element));
      return { name, plot, value, comparedValue, keys };
    });
    this.element = section("Metrics", figures);
    Object.assign(this.element, { className: "charts", hidden: !run.metrics.length });
  }

  show(frame: Frame): void {
    this.shown = frame.interval;
    for (const { name, value } of this.charts) setText(value, formatNumber(frame.metrics[name]));
    this.showValues();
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

  draw(): void {
    for (const chart of this.charts) chart.plot.draw(this.linesOf(chart), [0, this.end]);
    this.showValues();
  }

  private linesOf(chart: Chart): Line[] {
    const { intervals, values } = this.history;
    const { name, plot } = chart;
    const groups = this.history.groups.get(name);
    if (!groups) return [[intervals, values.get(name) ?? []], ...this.comparison.lines(name, this.end)];
    const colors = colorsOf(groups);
    if (chart.colors !== colors.join()) {
      chart.colors = colors.join();
      plot.restyle(colors.flatMap((stroke) => [{ stroke }, { stroke, ...DASHED }]));
    }
    return groups.lines.flatMap((line): Line[] => [
      [intervals, line.values],
      this.comparison.groupLine(name, groups.by, line.key, this.end),
    ]);
  }

  private showValues(): void {
    for (const { name, comparedValue, keys } of this.charts) {
      setText(comparedValue, this.comparison.textAt(name, this.shown));
      const groups = this.history.groups.get(name);
      if (groups) showKeys(keys, groups, this.history.intervals, this.shown);
    }
  }
}
