/** Writes numbers, fields and times for people. */

import type { Field, Run, State, Value } from "./api";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const FRACTION = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const INSTANT = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
/** An event may be put off for longer than a `Date` can say. */
const LAST_DATE_S = 1e11;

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

export function formatField(field: Field, value: Value): string {
  if (Array.isArray(value)) return value.map(formatNumber).join(", ");
  if (field.kind === "bool") return String(Boolean(value));
  if (typeof value !== "number") return String(value ?? "–");
  if (field.kind === "enum") return Object.entries(field.members ?? {}).find(([, n]) => n === value)?.[0] ?? `${value}`;
  if (field.kind === "ref") return value < 0 ? "nobody" : String(value);
  return field.name === "lon" || field.name === "lat" ? `${value.toFixed(5)}°` : formatNumber(value);
}

/** The model's clock, or nothing where it would only repeat the interval. */
export function formatTime(run: Run, interval: number): string {
  const time = interval * run.dt;
  if (run.start) {
    // The clock keeps the start's own UTC offset, whatever the browser's is.
    const date = new Date(Date.parse(`${run.start.slice(0, 19)}Z`) + 1000 * time);
    return date
      .toISOString()
      .slice(0, run.dt % 60 ? 19 : 16)
      .replace("T", " ");
  }
  if (run.space.kind !== "earth") return run.dt === 1 ? "" : `t = ${formatNumber(time)}`;
  if (run.dt < 1) return `${time.toFixed(2)} s`;
  const days = Math.floor(time / 86_400);
  return `${days ? `${days} d ` : ""}${new Date(1000 * (time % 86_400)).toISOString().slice(11, 19)}`;
}

/** A time that need not be an interval's. */
export function formatInstant(run: Run, time: number): string {
  const hasClock = run.start !== null || run.space.kind === "earth";
  if (!hasClock || !(time < LAST_DATE_S)) return time < 1e15 ? INSTANT.format(time) : formatNumber(time);
  const dt = Math.min(run.dt, 1);
  return formatTime({ ...run, dt }, time / dt);
}

export function statusOf(state: State): string {
  if (state.status !== "running") return state.status;
  return state.paused ? "paused" : state.message ? "waiting" : "running";
}
