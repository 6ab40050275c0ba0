/** The timeline and its keys. They move the picture through time, and never change the run. */

import type { Intervention, Run } from "../api";
import { element, setText } from "../dom";
import { formatNumber, formatTime } from "../format";
import { endOf } from "../kept";
import type { Player } from "../player";
import { button, oncePerGesture, relabel } from "./buttons";
import { marks } from "./marks";

const SPEEDS = [1, 2, 5, 10, 20, 50, 100, 1000];

export class Timeline {
  readonly element: HTMLElement;
  private readonly slider = element("input", { type: "range", ariaLabel: "Interval" });
  private readonly interval = element("b");
  private readonly until = element("span");
  private readonly clock = element("time");
  private readonly toggle: HTMLButtonElement;
  private readonly reverse: HTMLButtonElement;
  private readonly live: HTMLButtonElement;
  private readonly marks = element("div", { className: "marks" });
  private marked: { entries: Intervention[]; end: number } | null = null;

  constructor(
    private readonly run: Run,
    private readonly player: Player,
    branch: (interval: number) => Promise<void>,
  ) {
    this.toggle = button(
      "play",
      "Play",
      oncePerGesture(() => player.toggle()),
    );
    this.toggle.className = "primary";
    this.reverse = button(
      "reverse",
      "Play backwards",
      oncePerGesture(() => (player.mode === "backward" ? player.hold() : player.play("backward"))),
    );
    this.live = element("button", { className: "live", onclick: () => player.play("live") }, "Live");
    this.slider.oninput = () => player.seek(this.slider.valueAsNumber);
    const speed = element(
      "select",
      { ariaLabel: "Playback speed", title: "Playback speed, in intervals a second" },
      ...SPEEDS.map((each) => new Option(`${formatNumber(each)} / s`, String(each), false, each === player.speed)),
    );
    speed.onchange = () => {
      player.speed = Number(speed.value);
    };
    const back = button("previous", "Previous interval", () => player.step(-1));
    const on = button("next", "Next interval", () => player.step(1));
    const fork = button(
      "fork",
      "Fork at this interval",
      () => {
        fork.disabled = true;
        void branch(player.interval).then(() => Object.assign(fork, { disabled: false }));
      },
      "Fork",
    );
    fork.className = "fork";
    this.element = element(
      "footer",
      {},
      element("div", { className: "transport" }, back, this.reverse, this.toggle, on),
      element("div", { className: "readout" }, element("span", {}, this.interval, this.until), this.clock),
      element("div", { className: "track" }, this.slider, this.marks),
      speed,
      fork,
      this.live,
    );
    addEventListener("keydown", (event) => this.press(event));
    // A clicked button gives up the focus, so that Space goes on meaning play.
    addEventListener(
      "click",
      ({ target, detail }) => detail && (target as Element).closest<HTMLElement>("button")?.blur(),
      true,
    );
  }

  show(entries: Intervention[]): void {
    const { state, interval, mode, moving } = this.player;
    const running = state.status === "running";
    const end = endOf(state);
    if (entries !== this.marked?.entries || end !== this.marked.end) {
      this.marked = { entries, end };
      this.marks.replaceChildren(...marks(this.run, entries, end, (at) => this.player.seek(at)));
    }
    this.slider.max = String(end);
    this.slider.value = String(interval);
    this.slider.style.setProperty("--shown", String(interval / (end || 1)));
    this.slider.style.setProperty("--reached", String(state.interval / (end || 1)));
    setText(this.interval, formatNumber(interval));
    setText(this.until, ` / ${formatNumber(end)}`);
    setText(this.clock, formatTime(this.run, interval));
    relabel(this.toggle, moving ? "pause" : "play", moving ? "Hold" : "Play");
    this.reverse.ariaPressed = String(mode === "backward");
    this.live.hidden = !running;
    this.live.ariaPressed = String(mode === "live");
  }

  private press(event: KeyboardEvent): void {
    const { player } = this;
    const target = event.target as Element;
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches("select, aside input:not([type=checkbox])"))
      return;
    const stride = event.shiftKey ? 10 : 1;
    if (event.key === " " && !target.matches("button, summary, [type=checkbox]")) player.toggle();
    else if (event.key === "ArrowLeft") player.step(-stride);
    else if (event.key === "ArrowRight") player.step(stride);
    else if (event.key === "Home") player.seek(0);
    else if (event.key === "End") player.play("live");
    else return;
    event.preventDefault();
  }
}
