/** A run's interventions: what they add up to, and what each is in words. */

import { getJson, type Intervention, type Run, runUrl, type State } from "./api";
import { formatField, formatNumber } from "./format";
import { chase } from "./polling";
import { controlOf, formatParameter } from "./schema";

const REST_MS = 50;
const MOST_NAMED = 4;

export class Journal {
  /** In the order in which they were made. The array is replaced when it grows. */
  entries: Intervention[] = [];
  private readonly reach: (last: number) => void;

  constructor(
    private readonly run: Run,
    grown: () => void,
  ) {
    this.reach = chase(REST_MS, async (from) => {
      const more = await getJson<{ interventions: Intervention[] }>(runUrl(run.id, ["interventions"], { from }));
      this.entries = this.entries.concat(more.interventions);
      grown();
      return this.entries.length - 1;
    });
  }

  follow(state: State): void {
    this.reach(state.interventions - 1);
  }

  /** Those in force in the step from `interval` to the next. */
  params(interval: number): Record<string, unknown> {
    const values = { ...this.run.params };
    for (const { interval: at, action } of this.entries)
      if (action.action === "params" && at <= interval) Object.assign(values, action.params);
    return values;
  }

  /** The one in force in the step from `interval` to the next. */
  seed(interval: number): number {
    let seed = this.run.seed;
    for (const { interval: at, action } of this.entries)
      if (action.action === "seed" && at <= interval) seed = action.seed;
    return seed;
  }

  /** Those made at `interval`, whose state does not show them yet. */
  madeAt(interval: number): Intervention[] {
    return this.entries.filter((entry) => entry.interval === interval);
  }
}

export function describe(run: Run, action: Intervention["action"]): string {
  switch (action.action) {
    case "seed":
      return `Change the seed to ${action.seed}`;
    case "params": {
      const changes = Object.entries(action.params);
      return `Set ${changes.map(([name, value]) => `${name} to ${formatParameter(controlOf(run, name), value)}`).join(", ")}`;
    }
    case "set":
      return `Set ${assignments(run, action.fields)} for ${whom(action.agents)}`;
    case "spawn": {
      const fields = assignments(run, action.fields);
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

function assignments(run: Run, values: Record<string, unknown>): string {
  const fields = run.types.flatMap((type) => type.fields);
  const texts = Object.entries(values).map(([name, given]) => {
    const field = fields.find((each) => each.name === name);
    const value = Array.isArray(given) && given.length === 1 ? given[0] : given;
    if (Array.isArray(value) && (value.length > MOST_NAMED || Array.isArray(value[0]))) return `${name} = …`;
    return `${name} = ${field && typeof value !== "string" ? formatField(field, value) : value}`;
  });
  return texts.join(", ");
}
