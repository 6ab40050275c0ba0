/** The marks on the timeline: where the run was intervened in, and where it left its parent. */

import type { Intervention, Run } from "../api";
import { element } from "../dom";
import { formatNumber } from "../format";
import { describe } from "../journal";

/** Interventions that lie closer than one such part of the timeline share a mark. */
const PARTS = 150;
const MOST_LINES = 8;

export function marks(run: Run, entries: Intervention[], end: number, seek: (interval: number) => void): HTMLElement[] {
  function mark(className: string, interval: number, text: string): HTMLElement {
    const made = element("button", { className, ariaLabel: text, tabIndex: -1, onclick: () => seek(interval) });
    made.style.setProperty("--at", String(Math.min(interval / (end || 1), 1)));
    return made;
  }

  const groups = new Map<number, Intervention[]>();
  for (const entry of entries) {
    const part = Math.floor((PARTS * entry.interval) / (end || 1));
    if (!groups.get(part)?.push(entry)) groups.set(part, [entry]);
  }
  const made = [...groups.values()].map((group) => {
    const lines = group.slice(0, MOST_LINES).map((entry) => `${formatNumber(entry.interval)}: ${describe(run, entry)}`);
    if (group.length > MOST_LINES) lines.push(`and ${formatNumber(group.length - MOST_LINES)} more`);
    return mark("mark", group[0].interval, lines.join("\n"));
  });
  const { parent } = run;
  if (parent) made.push(mark("mark forked", parent.at, `${formatNumber(parent.at)}: Forked from ${parent.file}`));
  return made;
}
