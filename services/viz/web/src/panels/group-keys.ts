/** The key to a grouped metric's lines, with each one's value at the interval that is shown. */

import type { Groups } from "../api";
import { distinct, namedColor } from "../colors";
import { amend, element } from "../dom";
import { formatNumber } from "../format";

const MOST_KEYS = 12;

export const colorsOf = ({ lines }: Groups): string[] => distinct(lines.map(({ name }) => namedColor(name)));

/** In a long run's thinned points, the one before stands in for an interval, and is marked so. */
export function showKeys(holder: HTMLElement, groups: Groups, intervals: number[], shown: number): void {
  const [row, colors, count] = [
    intervals.findLastIndex((each) => each <= shown),
    colorsOf(groups),
    groups.lines.length,
  ];
  const keys = groups.lines.slice(0, count > MOST_KEYS ? 0 : count).map(({ name, values }, n) => {
    const [label, value] = [element("small", {}, `${name}:`), formatNumber(values[row])];
    label.style.color = colors[n];
    return element("div", {}, label, " ", element("data", {}, intervals[row] === shown ? value : `≈ ${value}`));
  });
  const heading =
    count > MOST_KEYS ? `by ${groups.by}: ${groups.more ? "the lowest " : ""}${count} values` : `by ${groups.by}`;
  amend(holder, element("div", { className: "keys" }, element("small", {}, heading), ...keys));
}
