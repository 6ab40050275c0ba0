/** A plot over the run's intervals. It has the timeline's cursor, at `--shown`, and dragging on it moves that. */

import uPlot from "uplot";
import type { Run } from "../api";
import { element } from "../dom";
import { formatInstant, formatShort } from "../format";

export type Line = [intervals: number[], values: (number | null)[]];

const AXIS = { font: "10px Inter, sans-serif", stroke: "#8793a3", ticks: { show: false } };
const GRID = { stroke: "#ffffff12", width: 1 };
const MARGIN_PX = 16;
const DIGIT_PX = 6;
const DAY_S = 86_400;

const seriesOf = (style: uPlot.Series): uPlot.Series => ({ width: 1.5, points: { show: false }, ...style });

export class Plot {
  readonly element = element("div", { className: "plot" });
  private readonly plot: uPlot;
  private span: [number, number] = [0, 1];
  private range: [number, number] = [0, 1];

  /** A model without geography has the room for a time axis. */
  constructor(run: Run, styles: uPlot.Series[], seek: (interval: number) => void) {
    const roomy = run.space.kind === "none";
    const timeAxis: uPlot.Axis = {
      ...AXIS,
      show: roomy,
      size: 18,
      gap: 4,
      space: run.start ? 110 : 64,
      grid: GRID,
      values: (plot, splits) =>
        splits.map((interval) => {
          const text = tick(run, interval, this.span[1] - this.span[0]);
          const [x, half] = [plot.valToPos(interval, "x") + MARGIN_PX, (text.length * DIGIT_PX) / 2];
          return x < half || x + half > plot.width ? "" : text;
        }),
    };
    const valueAxis: uPlot.Axis = {
      ...AXIS,
      side: 1,
      size: 38,
      gap: 6,
      grid: GRID,
      space: (_plot, _axis, _low, _high, pixels) => Math.min(pixels / 2.5, 32),
      splits: roomy ? undefined : (_plot, _axis, low, high) => [low, high],
      values: (_, splits) => splits.map(formatShort),
    };
    const options: uPlot.Options = {
      width: 280,
      height: 48,
      padding: [6, 0, roomy ? 0 : 6, roomy ? MARGIN_PX : 0],
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { time: false, range: () => this.span }, y: { range: () => this.range } },
      series: [{}, ...styles.map(seriesOf)],
      axes: [timeAxis, valueAxis],
    };
    this.plot = new uPlot(options, [[], ...styles.map(() => [])], this.element);
    const { over } = this.plot;
    over.append(element("i", { className: "cursor" }));
    over.onpointerdown = over.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      over.setPointerCapture(event.pointerId);
      const [first, last] = this.span;
      seek(Math.round(first + (event.offsetX / over.clientWidth) * (last - first)));
    };
    new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width) this.plot.setSize({ width: contentRect.width, height: contentRect.height });
    }).observe(this.element);
  }

  /** `draw` must follow. */
  restyle(styles: uPlot.Series[]): void {
    while (this.plot.series.length > 1) this.plot.delSeries(this.plot.series.length - 1);
    for (const style of styles) this.plot.addSeries(seriesOf(style));
  }

  /** The lines take the styles in turn, and need not have the same intervals. */
  draw(lines: Line[], span: [number, number]): void {
    let [low, high] = [0, 0];
    for (const [, values] of lines)
      for (const value of values) [low, high] = [Math.min(low, value ?? 0), Math.max(high, value ?? 0)];
    this.span = span;
    this.range = [low, high || (low < 0 ? 0 : 1)];
    const [intervals, ...values] = lines.length ? uPlot.join(lines) : [[]];
    const unused = () => Array.from(intervals, () => null);
    this.plot.setData([intervals, ...this.plot.series.slice(1).map((_, index) => values[index] ?? unused())]);
  }
}

/** Of a date and time, only as much as tells the ticks of an axis that spans so many intervals apart. */
function tick(run: Run, interval: number, intervals: number): string {
  const [text, spanS] = [formatInstant(run, interval * run.dt), intervals * run.dt];
  if (!run.start) return text;
  return spanS > DAY_S ? text.slice(0, spanS > 20 * DAY_S ? 10 : 16) : text.slice(11, spanS > 3600 ? 16 : 19);
}
