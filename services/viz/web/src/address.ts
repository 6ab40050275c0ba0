/** The page's URL, which holds the run, the interval unless the view is live, and what the user chose to compare. */

/** Safari refuses a page that rewrites its URL more than about three times a second. */
const REWRITE_MS = 400;

const query = new URLSearchParams(location.search);
let timer = 0;

export function readAddress(): { run: string | null; at: number | null; compare: string | null; beside: boolean } {
  const at = query.get("at") ?? "";
  const choices = { compare: query.get("compare"), beside: query.get("beside") === "1" };
  return { run: query.get("run"), at: /^\d+$/.test(at) ? Number(at) : null, ...choices };
}

export function addressOf(run: string, at: number | null = null): string {
  return `?${new URLSearchParams(at === null ? { run } : { run, at: String(at) })}`;
}

export function keepInAddress(name: "run" | "at" | "compare" | "beside", value: string | number | null): void {
  if (value === null) query.delete(name);
  else query.set(name, String(value));
  if (timer || written() === location.search) return;
  timer = setTimeout(() => {
    timer = 0;
    history.replaceState(null, "", written());
  }, REWRITE_MS);
}

function written(): string {
  const kept = ["run", "at", "compare", "beside"].flatMap((name) => query.getAll(name).map((value) => [name, value]));
  return `?${new URLSearchParams(kept)}`;
}
