/** A run's interventions: what they add up to, and what each is in words. */

import { getJournal, type Intervention, type Run, type State, type Texts } from "./api";
import { formatNumber } from "./format";
import { chase } from "./polling";

const REST_MS = 50;
const MOST_NAMED = 4;
/** The text of a list that is too long to write out. */
export const SEVERAL = "…";

export class Journal {
  /** In the order in which they were made. The array is replaced when it grows. */
  entries: Intervention[] = [];
  private readonly reach: (last: number) => void;

  constructor(
    private readonly run: Run,
    private readonly grown: () => void,
  ) {
    this.reach = chase(REST_MS, async () => {
      await this.catchUp();
      return this.entries.length - 1;
    });
  }

  follow(state: State): void {
    this.reach(state.interventions - 1);
  }

  /** Without waiting for a state to announce more. A failure needs no word, as the next state brings another try. */
  async catchUp(): Promise<void> {
    const known = this.entries;
    const entries = known.concat(await getJournal(this.run.id, known.length).catch(() => []));
    if (entries.length <= this.entries.length) return;
    this.entries = entries;
    this.grown();
  }

  /** Those in force in the step from `interval` to the next. */
  params(interval: number): Texts {
    const values = { ...this.run.texts.params };
    for (const { interval: at, action, texts } of this.entries)
      if (action.action === "params" && at <= interval) Object.assign(values, texts);
    return values;
  }

  /** What an agent's fields were set to at `interval`, whose state does not show it yet. */
  edits(interval: number, agent: number): Texts {
    const values: Texts = {};
    for (const { action, texts } of this.madeAt(interval)) {
      if (action.action !== "set" || !action.agents.includes(agent)) continue;
      for (const [name, given] of Object.entries(action.fields))
        values[name] = action.agents.length > 1 && Array.isArray(given) ? SEVERAL : texts[name];
    }
    return values;
  }

  /** The one in force in the step from `interval` to the next. */
  seed(interval: number): string {
    let seed = this.run.texts.seed;
    for (const { interval: at, action, texts } of this.entries)
      if (action.action === "seed" && at <= interval) seed = String(texts.seed);
    return seed;
  }

  /** Those made at `interval`, whose state does not show them yet. */
  madeAt(interval: number): Intervention[] {
    return this.entries.filter((entry) => entry.interval === interval);
  }
}

export function describe(run: Run, { action, texts }: Intervention): string {
  switch (action.action) {
    case "seed":
      return `Change the seed to ${texts.seed}`;
    case "params":
      return `Set ${listed(texts, "to")}`;
    case "set":
      return `Set ${listed(texts, "=")} for ${whom(action.agents)}`;
    case "spawn": {
      const fields = listed(texts, "=");
      return `Add ${formatNumber(action.count)} ${action.type}${fields && ` with ${fields}`}`;
    }
    case "remove":
      return `Remove ${whom(action.agents)}`;
    case "fire": {
      const everyone = `every ${run.actions.find(({ label }) => label === action.label)?.type}`;
      const value = action.value ? `, with the value ${formatNumber(action.value)}` : "";
      return `${action.label}, for ${action.agents ? whom(action.agents) : everyone}${value}`;
    }
  }
}

function whom(agents: number[]): string {
  if (agents.length > MOST_NAMED) return `${formatNumber(agents.length)} agents`;
  return `${agents.length > 1 ? "agents" : "agent"} ${agents.join(", ")}`;
}

function listed(texts: Texts, joint: string): string {
  return Object.entries(texts)
    .map(([name, text]) => `${name} ${joint} ${text ?? "none"}`)
    .join(", ");
}
