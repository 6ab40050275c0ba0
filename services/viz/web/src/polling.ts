/** Asks the server again and again, one request at a time, with a rest after each. */

import { getJson, Refusal } from "./api";

const OVERDUE_MS = 7000;
const GIVE_UP_MS = 60_000;

/**
 * For as long as the page is open. `fail` is given the server's refusal, or null if it is lost.
 * A frozen server takes a request and never fails it, so one that is overdue counts as lost until it is answered.
 */
export async function poll<T>(
  url: string,
  restMs: number,
  show: (answer: T) => void,
  fail: (refusal: string | null) => void,
): Promise<never> {
  for (;;) {
    if (!document.hidden) {
      const overdue = setTimeout(() => fail(null), OVERDUE_MS);
      const failed = (error: Error) => fail(error instanceof Refusal ? error.message : null);
      await getJson<T>(url, AbortSignal.timeout(GIVE_UP_MS)).then(show, failed);
      clearTimeout(overdue);
    }
    await new Promise((resolve) => setTimeout(resolve, restMs));
  }
}

/**
 * Keeps fetching what a run has added to a series.
 * `fetchFrom` takes in what there is from an interval on, and answers with the last that it got.
 * The result is told the newest interval, or -1 to stop.
 */
export function chase(restMs: number, fetchFrom: (first: number) => Promise<number>): (newest: number) => void {
  let [reached, wanted, busy] = [-1, -1, false];

  async function catchUp(): Promise<void> {
    if (busy || reached >= wanted) return;
    busy = true;
    const [before, began] = [reached, performance.now()];
    // A failure needs no word of its own: the next state that the server sends brings another try.
    reached = await fetchFrom(reached + 1).catch(() => reached);
    setTimeout(
      () => {
        busy = false;
        if (reached > before) void catchUp();
      },
      Math.max(restMs, performance.now() - began),
    );
  }

  return (newest) => {
    wanted = newest;
    void catchUp();
  };
}
