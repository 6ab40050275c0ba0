/** Listens to a run's state, notices when the server falls silent, and keeps trying until it is back. */

import { runUrl, type State } from "./api";

/** The server repeats the state every two seconds. */
const SILENCE_S = 7;

export function listen(run: string, onState: (state: State) => void, onLost: () => void): void {
  let source: EventSource | null = null;
  let silentS = 0;

  function close(): void {
    source?.close();
    source = null;
  }

  function lose(): void {
    close();
    onLost();
  }

  function open(): void {
    silentS = 0;
    source = new EventSource(runUrl(run, ["events"]));
    source.onerror = lose;
    source.onmessage = (event) => {
      silentS = 0;
      onState(JSON.parse(event.data));
    };
  }

  // Silence is counted in ticks and not by the clock, so that a page that was itself held up blames nobody.
  setInterval(() => {
    if (document.hidden) return;
    if (!source) open();
    else if (++silentS > SILENCE_S) lose();
  }, 1000);
  // A browser has six connections to a server, for all its tabs together.
  document.addEventListener("visibilitychange", () => {
    close();
    if (!document.hidden) open();
  });
  open();
}
