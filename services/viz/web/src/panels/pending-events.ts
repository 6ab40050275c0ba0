/** An agent's pending events, in the order in which they will run. */

import type { Agent, Run } from "../api";
import { element } from "../dom";
import { formatInstant, formatNumber } from "../format";

export function agenda(run: Run, agent: Agent | null | undefined): HTMLElement[] {
  if (!agent?.pending) return [];
  const rows = agent.events.map(({ time, handler, sender, value }) => {
    const notes = [value === 0 ? "" : formatNumber(value), sender < 0 || sender === agent.id ? "" : `from ${sender}`];
    const note = element("span", { className: "caption" }, notes.filter(Boolean).join(" · "));
    return element(
      "li",
      {},
      element("time", {}, formatInstant(run, time)),
      " ",
      element("span", {}, handler),
      " ",
      note,
    );
  });
  const unlisted = agent.pending - rows.length;
  if (unlisted) rows.push(element("li", { className: "caption" }, `and ${formatNumber(unlisted)} more`));
  return [element("h3", {}, "Pending events"), element("ol", { ariaLabel: "Pending events" }, ...rows)];
}
