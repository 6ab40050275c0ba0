/** The compared run in a picture of its own, beside this one's: at the same moment, and through the same camera. */

import { keepInAddress, readAddress } from "./address";
import { getRun, Refusal, type Run, type State } from "./api";
import { SLACK, toTheirs } from "./clocks";
import { element, setText } from "./dom";
import { formatNumber } from "./format";
import { type Frame, getFrame } from "./frames";
import { keptFrom } from "./kept";
import type { Comparison } from "./panels/compare";
import type { Picture } from "./picture";
import type { Player } from "./player";
import { Selection } from "./selection";
import type { Stage } from "./stage";

interface Twin {
  id: string;
  stage: Stage;
  /** The interval that was last asked for. */
  at: number | null;
}

export class Beside {
  private readonly box = element("input", { type: "checkbox", checked: readAddress().beside });
  private readonly ownName = element("p", { className: "nameplate" });
  private readonly itsName = element("p", { className: "nameplate other" });
  readonly nameplates = [this.ownName, this.itsName];
  /** A browser has few WebGL contexts to give, so a run gets only one. */
  private readonly stages = new Map<string, Promise<Stage>>();
  private wanted: string | null = null;
  private twin: Twin | null = null;

  constructor(
    private readonly run: Run,
    private readonly player: Player,
    private readonly picture: Picture,
    private readonly comparison: Comparison,
    private readonly report: (error: Error) => void,
  ) {
    comparison.element.append(element("label", { className: "row" }, element("span", {}, "Side by side"), this.box));
    setText(this.ownName, comparison.nameOf(run.id));
    this.box.onchange = () => {
      keepInAddress("beside", this.box.checked ? 1 : null);
      this.follow();
    };
  }

  /** Takes up the choice of a run, and news of it. */
  follow(): void {
    const { other } = this.comparison;
    const wanted = other && this.box.checked ? other.id : null;
    const { frame } = this.player;
    if (wanted !== this.wanted) void this.open(wanted);
    else if (other && frame && this.twin && this.twin.at !== this.nearest(other.state, frame.interval))
      this.player.amend({});
  }

  /** The other run's, which goes with one of this run. */
  async frameFor({ interval, from, wish }: Frame): Promise<Frame | null> {
    const [{ twin }, { other }] = [this, this.comparison];
    if (!twin || !other) return null;
    const at = this.nearest(other.state, interval);
    const before = from === null ? at : this.nearest(other.state, from);
    twin.at = at;
    try {
      const frame = await getFrame(twin.id, at, { ...wish, from: before === at ? null : before }, this.player.signal);
      if (twin !== this.twin) return null;
      this.label(twin, this.lagOf(other.state, interval, at));
      this.trace(twin, other.state, frame);
      return frame;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.label(twin, error.message);
      return null;
    }
  }

  private async open(id: string | null): Promise<void> {
    this.wanted = id;
    this.twin = null;
    this.picture.setBeside(null);
    if (id === null) return;
    if (!this.stages.has(id)) this.stages.set(id, this.load(id));
    try {
      const stage = await (this.stages.get(id) as Promise<Stage>);
      if (id !== this.wanted) return;
      this.twin = { id, stage, at: null };
      this.label(this.twin, "");
      this.picture.setBeside(stage);
      this.player.amend({});
    } catch (error) {
      this.stages.delete(id);
      if (id !== this.wanted) return;
      this.box.click();
      this.report(error as Error);
    }
  }

  /** The two share a legend and a camera. */
  private async load(id: string): Promise<Stage> {
    const other = await getRun(id);
    const looks = ({ space, types }: Run) =>
      JSON.stringify([space, types.map((type) => ({ ...type, show: type.show.color }))]);
    if (looks(other) === looks(this.run)) return this.picture.loadStage(other);
    throw new Refusal(409, "Only runs with the same space and the same types of agent can be shown side by side.");
  }

  /** The last of its intervals up to one of this run's. Only those in its file are sure to be there. */
  private nearest(state: State, interval: number): number {
    const archived = { ...state, interval: state.kept.at(-1)?.[1] ?? 0 };
    return keptFrom(archived, Math.floor(toTheirs(this.comparison.match, interval) + SLACK), -1);
  }

  /** Nothing if `at` is the very moment. */
  private lagOf(state: State, interval: number, at: number): string {
    const ahead = toTheirs(this.comparison.match, interval) - at;
    if (Math.abs(ahead) < SLACK) return "";
    if (ahead < 0) return "It has not begun yet.";
    if (at < state.interval) return `Its last kept interval before this is ${formatNumber(at)}.`;
    return `It ${state.status === "running" ? "has only got to" : "ended at"} ${formatNumber(at)}.`;
  }

  private label({ id, stage }: Twin, caveat: string): void {
    setText(this.itsName, [this.comparison.nameOf(id), caveat].filter(Boolean).join(" · "));
    stage.view.element.classList.toggle("untimely", caveat !== "");
  }

  /** The agent with the chosen one's id has its own trail there. */
  private trace({ id, stage: { view } }: Twin, state: State, { wish, agent, interval }: Frame): void {
    const follow = () => {
      view.selection?.follow(state, this.twin?.at ?? interval, !this.player.isWatching);
      view.redraw();
    };
    if (wish.agent !== (view.selection?.id ?? null))
      view.selection = wish.agent === null ? null : new Selection(id, wish.agent, follow, this.report);
    if (agent) view.selection?.add({ interval, fields: agent.fields });
    follow();
  }
}
