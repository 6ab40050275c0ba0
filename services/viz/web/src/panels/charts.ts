/** A small chart for each metric. They share the timeline's cursor, and dragging on one moves it. */

import uPlot from "uplot";
import { getJson, type Metrics, type Run, runUrl, type State } from "../api";
import { namedColor } from "../colors";
import { element, section, setText } from "../dom";
import { formatNumber, formatShort } from "../format";
import type { Frame } from "../frames";

const REFRESH_MS = 250;
/** With more points than this, the whole series is fetched again, thinned, so that a long run costs no more to draw. */
const MOST_POINTS = 6000;

export class Charts {
  readonly element = section("Metrics");
  private readonly charts: { name: string; plot: uPlot; value: HTMLElement }[];
  private series: Metrics = { intervals: [], values: {} };
  private newest = -1;
  private end = 1;
  private fetching = false;

  constructor(
    private readonly run: Run,
    seek: (interval: number) => void,
  ) {
    this.element.className = "charts";
    this.element.hidden = !run.metrics.length;
    this.charts = run.metrics.map((name) => {
      const value = element("data");
      const holder = element("div", { className: "plot" });
      const plot = new uPlot(this.options(namedColor(name) ?? "#aab6c5"), [[], []], holder);
      plot.over.append(element("i", { className: "cursor" }));
      plot.over.onpointerdown = plot.over.onpointermove = (event) => {
        if (event.buttons !== 1) return;
        plot.over.setPointerCapture(event.pointerId);
        seek(Math.round((event.offsetX / plot.over.clientWidth) * this.end));
      };
      new ResizeObserver(([{ contentRect }]) =>
        plot.setSize({ width: contentRect.width, height: contentRect.height }),
      ).observe(holder);
      this.element.append(element("figure", {}, element("figcaption", {}, element("span", {}, name), value), holder));
      return { name, plot, value };
    });
  }

  show(frame: Frame): void {
    for (const { name, value } of this.charts) setText(value, formatNumber(frame.metrics[name]));
  }

  follow(state: State, interval: number): void {
    const end = Math.max(state.status === "running" ? state.until : 0, state.interval, 1);
    this.newest = state.interval;
    if (end !== this.end) {
      this.end = end;
      this.draw();
    }
    this.element.style.setProperty("--shown", String(interval / end));
    void this.catchUp();
  }

  private async catchUp(): Promise<void> {
    const last = this.series.intervals.at(-1) ?? -1;
    if (this.fetching || !this.charts.length || last >= this.newest) return;
    this.fetching = true;
    const afresh = this.series.intervals.length > MOST_POINTS;
    // A failure needs no word of its own: the next state that the server sends brings another try.
    const more = await getJson<Metrics>(runUrl(this.run.id, ["metrics"], { from: afresh ? 0 : last + 1 })).catch(
      () => null,
    );
    if (more) {
      if (afresh) this.series = { intervals: [], values: {} };
      const { intervals, values } = this.series;
      intervals.push(...more.intervals);
      this.series.values = Object.fromEntries(
        this.run.metrics.map((name) => [name, [...(last < 0 || afresh ? [] : values[name]), ...more.values[name]]]),
      );
      this.draw();
    }
    setTimeout(() => {
      this.fetching = false;
      if (more?.intervals.length) void this.catchUp();
    }, REFRESH_MS);
  }

  private draw(): void {
    const { intervals, values } = this.series;
    if (intervals.length) for (const { name, plot } of this.charts) plot.setData([intervals, values[name]]);
  }

  private options(color: string): uPlot.Options {
    return {
      width: 280,
      height: 48,
      padding: [6, 0, 6, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { time: false, range: () => [0, this.end] },
        y: { range: (_, low, high) => [Math.min(low ?? 0, 0), Math.max(high ?? 0, 0) || (low < 0 ? 0 : 1)] },
      },
      series: [{}, { stroke: color, fill: `${color}1c`, width: 1.5, points: { show: false } }],
      axes: [
        { show: false },
        {
          side: 1,
          size: 34,
          gap: 6,
          font: "10px Inter, sans-serif",
          stroke: "#8793a3",
          ticks: { show: false },
          grid: { stroke: "#ffffff12", width: 1 },
          splits: (_plot, _axis, low, high) => [low, high],
          values: (_, splits) => splits.map(formatShort),
        },
      ],
    };
  }
}
