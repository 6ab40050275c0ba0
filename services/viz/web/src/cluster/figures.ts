/** Quantities as text, and as bars. */

import { element } from "../dom";
import { formatNumber } from "../format";

const TWO_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** Further digits of a measurement would only flicker. */
export const rough = (value: number): string =>
  value < 10 ? TWO_DIGITS.format(value) : formatNumber(Math.round(value));

export const percent = (share: number): string => `${Math.round(100 * share)}%`;

export function duration(seconds: number): string {
  if (seconds < 1) return `${rough(1000 * seconds)} ms`;
  if (seconds < 120) return `${rough(seconds)} s`;
  return seconds < 7200 ? `${rough(seconds / 60)} min` : `${rough(seconds / 3600)} h`;
}

export const size = (bytes: number): string =>
  bytes < 2 ** 30 ? `${rough(bytes / 2 ** 20)} MiB` : `${rough(bytes / 2 ** 30)} GiB`;

/** Shares of a whole, side by side. The text beside a bar always says the same. */
export function bar(...parts: { share: number; color?: string }[]): HTMLElement {
  const fills = parts.map(({ share, color = "" }) => {
    const fill = element("span");
    Object.assign(fill.style, { width: `${100 * Math.min(share, 1)}%`, background: color });
    return fill;
  });
  return element("div", { className: "bar", ariaHidden: "true" }, ...fills);
}
