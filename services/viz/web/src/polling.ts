/** Keeps fetching what a run has added to a series, one request at a time, with a rest after each. */

/**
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
