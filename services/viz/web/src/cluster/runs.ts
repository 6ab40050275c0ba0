/** A card for each run that is under way: its progress, its tasks, and where an interval's time goes. */

import { addressOf } from "../address";
import { CATEGORIES } from "../colors";
import { element } from "../dom";
import { formatNumber } from "../format";
import { prose } from "../prose";
import { bar, duration, percent, sum } from "./figures";
import type { RunUnderWay } from "./status";

const WORK = ["behaviours", "lookups", "effects", "sorting", "metrics"];
const IDLE = "#566477";

function timeSpent({ seconds }: RunUnderWay): HTMLElement[] {
  const total = sum(Object.values(seconds));
  if (!total) return [];
  const parts = Object.entries(seconds).map(([name, spent]) => ({
    name,
    share: spent / total,
    color: CATEGORIES[WORK.indexOf(name)] ?? IDLE,
  }));
  const key = parts.map(({ name, share, color }) => {
    const swatch = element("i");
    swatch.style.background = color;
    return element("li", {}, swatch, `${name} `, element("data", {}, percent(share)));
  });
  return [
    element(
      "div",
      { className: "spent" },
      element("p", { className: "caption" }, "An interval takes ", element("data", {}, duration(total))),
      bar(...parts),
      element("ul", {}, ...key),
    ),
  ];
}

function complaints({ id, waiting, long_calls }: RunUnderWay): string[] {
  const cure = `If that never ends, \`dgsim abort ${id}\` stops the run and frees its workers.`;
  return [...(waiting ? [waiting] : []), ...(long_calls.length ? [...long_calls, cure] : [])];
}

export function runCard(run: RunUnderWay): HTMLElement {
  const counts = Object.entries({
    "tasks waiting": run.tasks_waiting,
    "in flight": run.tasks_in_flight,
    retries: run.retries,
    "archive lag": run.archive_lag,
  }).map(([name, count]) => element("li", {}, `${name} `, element("data", {}, formatNumber(count))));
  return element(
    "article",
    { id: `run-${run.id}`, ariaLabel: `${run.model} ${run.id}` },
    element(
      "h3",
      {},
      element("a", { href: addressOf(run.id) }, run.model),
      element("small", {}, run.id),
      element("span", { className: `status ${run.status}` }, run.status),
    ),
    element(
      "div",
      {},
      element(
        "p",
        { className: "caption" },
        "Interval ",
        element("data", {}, formatNumber(run.interval)),
        ` of ${formatNumber(run.until)}`,
      ),
      bar({ share: run.interval / (run.until || 1) }),
      element("ul", {}, ...counts),
    ),
    ...timeSpent(run),
    ...complaints(run).map((complaint) => element("p", { className: "complaint" }, ...prose(complaint))),
  );
}
