/** What a user should know before a fork is made, and the ways to go on from there. */

import type { Intervention, State } from "./api";
import { formatNumber } from "./format";
import { firstKept, keptFrom } from "./kept";

export interface Way {
  label: string;
  at: number;
  pausesParent?: boolean;
}

/** With no `caveats` there is nothing to ask. */
export function planFork(state: State, entries: Intervention[], wanted: number): { caveats: string[]; ways: Way[] } {
  const caveats = [];
  let at = wanted;
  if (state.stop !== null && wanted === state.interval) {
    caveats.push(
      `The run ended here, as \`${state.stop}\` holds. A fork would end at once too, before you could change it.`,
    );
    if (wanted === firstKept(state))
      return { caveats: [...caveats, "Start a new run, with other parameters."], ways: [] };
    at = keptFrom(state, wanted - 1, -1);
  }
  const later = entries.filter(({ interval }) => interval >= at);
  const pending = state.status === "running" ? later.filter(({ interval }) => interval >= state.interval).length : 0;
  if (later.length) {
    const count = later.length === 1 ? "the intervention" : `the ${formatNumber(later.length)} interventions`;
    const still =
      pending === later.length ? ", still pending" : pending ? `, ${formatNumber(pending)} still pending` : "";
    caveats.push(
      `The fork leaves out ${count} made at ${formatNumber(at)} or later${still}. This run keeps all of its own.`,
    );
  }
  const ways: Way[] = [{ label: `Fork at ${formatNumber(at)}`, at }];
  if (state.status === "running" && !state.paused) {
    caveats.push("This run goes on while the page shows the fork, which opens paused.");
    if (state.steerable) ways.push({ label: "Pause this run and fork", at, pausesParent: true });
  }
  return { caveats, ways };
}
