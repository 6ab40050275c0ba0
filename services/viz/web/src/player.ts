/** Decides which interval is shown and when, and fetches it. With one request at a time, a slow browser skips. */

import { Refusal, type State } from "./api";
import { type Frame, getFrame } from "./frames";
import { firstKept, keptFrom, keptNear } from "./kept";

export type Mode = "live" | "held" | "forward" | "backward";

export interface Audience {
  /** Shows a frame, whose agents take `glideMs` to arrive, and resolves once it has been drawn. */
  show(frame: Frame, glideMs: number): Promise<void>;
  changed(): void;
  refused(message: string): void;
}

const STEP_MS = 200;
const SHORTEST_GLIDE_MS = 33;
const LONGEST_GLIDE_MS = 1500;
const RETRY_MS = 1000;

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

export class Player {
  mode: Mode = "live";
  /** Of playback, in intervals a second. */
  speed = 10;
  frame: Frame | null = null;
  color: string | null = null;
  agent: number | null = null;

  private wanted = 0;
  private stepped = false;
  private stale = false;
  /** Counts the commands that make a frame on its way unwelcome. */
  private epoch = 0;
  private glideEnds = 0;
  private fetchAndDrawMs = 0;
  private liveIntervalMs = STEP_MS;
  private advancedAt = performance.now();
  private request = new AbortController();
  private wake = () => {};

  constructor(
    private readonly run: string,
    public state: State,
    private readonly audience: Audience,
  ) {}

  /** Where the timeline stands, which is ahead of the picture while a frame is on its way. */
  get interval(): number {
    return this.mode === "held" || !this.frame ? this.wanted : this.frame.interval;
  }

  get moving(): boolean {
    return this.mode !== "held";
  }

  /** Whether it follows a run that is going on. */
  get isWatching(): boolean {
    return this.mode === "live" && this.state.status === "running" && !this.state.paused;
  }

  /** For a request that the picture waits for. */
  get signal(): AbortSignal {
    return this.request.signal;
  }

  update(state: State): void {
    const gained = state.interval - this.state.interval;
    if (gained > 0) {
      const now = performance.now();
      const eachMs = Math.min((now - this.advancedAt) / gained, LONGEST_GLIDE_MS);
      this.liveIntervalMs += 0.3 * (eachMs - this.liveIntervalMs);
    }
    if (gained > 0 || this.state.paused) this.advancedAt = performance.now();
    this.state = state;
    this.audience.changed();
    this.wake();
  }

  /** Gives up a request that a lost server may never answer. */
  abandon(): void {
    this.request.abort();
    this.request = new AbortController();
  }

  seek(interval: number): void {
    this.wanted = keptNear(this.state, interval);
    this.stepped = false;
    // A seek during a drag lets the last one's frame through, or nothing would show until the drag ends.
    if (this.mode !== "held") this.epoch++;
    this.enter("held");
  }

  step(by: number): void {
    this.seek(keptFrom(this.state, this.interval + by, by));
    this.stepped = true;
  }

  hold(): void {
    this.wanted = this.interval;
    this.epoch++;
    this.enter("held");
  }

  play(mode: Exclude<Mode, "held">): void {
    this.epoch++;
    this.enter(mode);
  }

  /** Holds, or else plays on: from the start if the run is over and this is its end. */
  toggle(): void {
    if (this.moving) {
      this.hold();
      return;
    }
    if (this.state.status !== "running" && this.interval >= this.state.interval) this.wanted = firstKept(this.state);
    this.play("forward");
    this.stale = this.wanted !== this.frame?.interval;
  }

  amend(wish: Partial<Pick<Player, "color" | "agent">>): void {
    Object.assign(this, wish);
    this.stale = true;
    this.epoch++;
    this.wake();
  }

  async start(): Promise<never> {
    for (;;) {
      const next = this.next();
      if (next === null) {
        await new Promise<void>((resolve) => {
          this.wake = resolve;
        });
        continue;
      }
      try {
        await this.advance(next);
      } catch (error) {
        if (error instanceof Refusal) this.recover(error);
        else if (!(error instanceof TypeError || error instanceof DOMException)) throw error;
        await sleep(RETRY_MS);
      }
    }
  }

  private enter(mode: Mode): void {
    this.mode = mode;
    this.audience.changed();
    this.wake();
  }

  private next(): number | "newest" | null {
    const { state, frame } = this;
    if (this.mode === "live") {
      if (!frame || this.stale || frame.interval < state.interval) return "newest";
      if (state.status !== "running") this.hold();
      return null;
    }
    if (!frame || this.stale) return this.wanted;
    if (this.mode === "held") return frame.interval === this.wanted ? null : this.wanted;

    const direction = this.mode === "forward" ? 1 : -1;
    const stride = Math.max(Math.round((this.speed * Math.max(this.fetchAndDrawMs, SHORTEST_GLIDE_MS)) / 1000), 1);
    const next = keptFrom(state, frame.interval + direction * stride, direction);
    if ((next - frame.interval) * direction > 0) return next;
    if (direction < 0) this.hold();
    else this.enter("live");
    return this.next();
  }

  private async advance(at: number | "newest"): Promise<void> {
    const { epoch, mode, color, agent } = this;
    const shown = this.frame?.interval ?? null;
    const target = at === "newest" ? this.state.interval : at;
    const glides = shown !== null && shown !== target && (mode === "held" ? this.stepped : !this.stale);
    // Even a still frame needs motion, for the way that its arrows point.
    const beside = target > firstKept(this.state) ? -1 : 1;
    const from = glides ? shown : keptFrom(this.state, target + beside, beside);

    const asked = performance.now();
    const frame = await getFrame(this.run, at, { from, color, agent }, this.signal);
    const fetchMs = performance.now() - asked;
    if (glides && mode !== "held" && this.glideEnds > asked + fetchMs) await sleep(this.glideEnds - asked - fetchMs);
    if (epoch !== this.epoch) return;

    const glideMs = glides ? this.glideMs(Math.abs(frame.interval - shown)) : 0;
    const began = performance.now();
    this.frame = frame;
    this.stale = false;
    this.glideEnds = began + glideMs;
    if (mode !== "held") this.wanted = frame.interval;
    const drawn = this.audience.show(frame, glideMs);
    this.audience.changed();
    // It may have had to fetch more.
    await drawn.catch((error) => {
      this.stale = true;
      throw error;
    });
    // The first frame waits for the map, which says nothing of the later ones.
    if (shown !== null) this.fetchAndDrawMs += 0.3 * (fetchMs + performance.now() - began - this.fetchAndDrawMs);
  }

  private glideMs(intervals: number): number {
    if (this.mode === "held" || (this.mode === "live" && this.state.paused)) return STEP_MS;
    // Live, a glide takes no longer for having more to catch up on, or the picture would stay behind for good.
    const liveMs = Math.max(0.95 * this.liveIntervalMs, this.fetchAndDrawMs);
    return Math.min(this.mode === "live" ? liveMs : (1000 * intervals) / this.speed, LONGEST_GLIDE_MS);
  }

  private recover(refusal: Refusal): void {
    // An interval that was shown live may not have been kept.
    const kept = keptNear(this.state, this.wanted);
    if (refusal.status === 404 && kept !== this.wanted) this.wanted = kept;
    else this.audience.refused(refusal.message);
  }
}
