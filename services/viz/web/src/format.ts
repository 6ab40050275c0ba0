/** Writes numbers, fields and times for people. */

import type { Field, Run, State } from "./api";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const FRACTION = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const INSTANT = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
/** An event may be put off for longer than a `Date` can say. */
const LAST_DATE_S = 1e11;
const DAY_S = 86_400;
const YEARS_S = [365.25, 365, 365.2425].map((days) => days * DAY_S);

export function formatNumber(value: number | null | undefined): string {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return (size >= 1000 ? WHOLE : FRACTION).format(value + 0);
}

export function formatShort(value: number): string {
  const size = Math.abs(value);
  return size >= 1e15 || (size > 0 && size < 1e-3) ? value.toExponential(0) : COMPACT.format(value + 0);
}

/** The greatest of 1, 2, 5, 10, 20 and so on that is not over `most`. */
export function roundBelow(most: number): number {
  const decade = 10 ** Math.floor(Math.log10(most || 1));
  return decade * ([5, 2].find((step) => step * decade <= most) ?? 1);
}

/** From a field's exact text. A float keeps six digits, and all before its point. Commas only part a vector's numbers. */
export function formatField({ kind, name }: Field, text: string): string {
  if (kind === "vector") return text.replace(/[^\s,[\]]+/g, rounded);
  if (kind !== "float") return text;
  return (name === "lon" || name === "lat") && Number.isFinite(Number(text))
    ? `${Number(text).toFixed(5)}°`
    : rounded(text);
}

function rounded(text: string): string {
  const value = Number(text);
  if (!Number.isFinite(value)) return text;
  const size = Math.abs(value);
  if (size >= 1e15) return Number(value.toPrecision(6)).toExponential();
  return String(Number(size >= 1e4 ? value.toFixed(2) : value.toPrecision(6)));
}

/** The length of the model's year, if an interval is a whole number of years, or a month or another even part of one. */
function yearOf(dt: number): number | undefined {
  const fits = (ratio: number) => ratio >= 1 - 1e-6 && Math.abs(ratio - Math.round(ratio)) < 1e-6;
  return YEARS_S.find((year) => fits(dt / year) || (year / dt < 12.5 && fits(year / dt)));
}

/** The model's clock, or nothing where it would only repeat the interval. */
export function formatTime(run: Run, interval: number): string {
  const time = interval * run.dt;
  if (run.start) {
    // The clock is the model's own, whatever the browser's time zone is.
    const shift = run.clock_changes.findLast(([from]) => from <= time + 1e-6)?.[1] ?? 0;
    const date = new Date(Date.parse(`${run.start.slice(0, 19)}Z`) + 1000 * (time + shift));
    return date
      .toISOString()
      .slice(0, run.dt % 60 ? 19 : 16)
      .replace("T", " ");
  }
  if (run.space.kind !== "earth") return run.dt === 1 ? "" : `t = ${formatNumber(time)}`;
  if (run.dt < 1) return `${time.toFixed(2)} s`;
  const year = yearOf(run.dt);
  if (year) return `${INSTANT.format(time / year)} ${Math.abs(time / year - 1) < 1e-6 ? "year" : "years"}`;
  const days = Math.floor(time / DAY_S);
  if (run.dt % DAY_S === 0) return `${days} d`;
  return `${days ? `${days} d ` : ""}${new Date(1000 * (time % DAY_S)).toISOString().slice(11, 19)}`;
}

/** A time that need not be an interval's. */
export function formatInstant(run: Run, time: number): string {
  const hasClock = run.start !== null || run.space.kind === "earth";
  if (!hasClock || !(time < LAST_DATE_S)) return time < 1e15 ? INSTANT.format(time) : formatNumber(time);
  const dt = !run.start && yearOf(run.dt) ? run.dt : Math.min(run.dt, 1);
  return formatTime({ ...run, dt }, time / dt);
}

export function statusOf(state: State): string {
  if (state.status !== "running") return state.status;
  return state.paused ? "paused" : state.message ? "waiting" : "running";
}
