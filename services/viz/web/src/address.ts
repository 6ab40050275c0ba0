/** The page's URL, which holds the run and, unless the view is live, the interval. */

/** Safari refuses a page that rewrites its URL more than about three times a second. */
const REWRITE_MS = 400;

let latest = "";
let timer = 0;

export function readAddress(): { run: string | null; at: number | null } {
  const query = new URLSearchParams(location.search);
  const at = query.get("at") ?? "";
  return { run: query.get("run"), at: /^\d+$/.test(at) ? Number(at) : null };
}

export function addressOf(run: string, at: number | null = null): string {
  return `?${new URLSearchParams(at === null ? { run } : { run, at: String(at) })}`;
}

export function writeAddress(run: string, at: number | null): void {
  latest = addressOf(run, at);
  if (timer || latest === location.search) return;
  timer = setTimeout(() => {
    timer = 0;
    history.replaceState(null, "", latest);
  }, REWRITE_MS);
}
