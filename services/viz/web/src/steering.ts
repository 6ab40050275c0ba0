/** Sends what the user does to the run, in the order in which they did it. */

import { addressOf } from "./address";
import { type Act, type Command, fork, intervene, Refusal, steer } from "./api";
import { planFork } from "./fork-plan";
import type { Journal } from "./journal";
import { chooseWay } from "./panels/fork-dialog";
import type { Player } from "./player";

export interface Pilot {
  /** Whether something that was refused has yet to be mended. If so, it has told the user. */
  objects(): boolean;
  warn(message: string | null): void;
  report(error: Error): void;
}

export class Steering {
  private lastSent = Promise.resolve(true);

  constructor(
    private readonly run: string,
    private readonly player: Player,
    private readonly journal: Journal,
    private readonly pilot: Pilot,
  ) {}

  readonly command = async (given: Command): Promise<void> => {
    // Whoever sets the run going wants to see it go, with all that they have just done to it.
    if (given.action === "step" || given.action === "play") {
      await this.lastSent;
      if (this.pilot.objects()) return;
      this.player.play("live");
    }
    await steer(this.run, given).catch(this.pilot.report);
  };

  readonly act: Act = (action, refused) => {
    // An intervention happens where the run is, whatever the timeline showed.
    this.player.play("live");
    this.lastSent = this.lastSent.then(async () => {
      const entry = await intervene(this.run, action).catch((error) => {
        if (error instanceof Refusal) refused?.(error.message);
        this.pilot.report(error);
      });
      if (!entry) return false;
      this.pilot.warn(entry.warning);
      await this.journal.catchUp();
      return true;
    });
    return this.lastSent;
  };

  /** First tells the user of anything about the fork that may surprise them. */
  async offerFork(at: number): Promise<void> {
    await this.lastSent;
    const way = await chooseWay(planFork(this.player.state, this.journal.entries, at));
    if (way?.pausesParent) await this.command({ action: "pause" });
    if (way) await this.fork(way.at);
  }

  /** Leaves the page for the fork's. */
  async fork(at: number): Promise<void> {
    const child = await fork(this.run, at).catch(this.pilot.report);
    if (!child) return;
    // A run that is played by hand would be over at once without its pace. A fork that has ended needs none.
    const { pace } = this.player.state;
    if (pace) await steer(child, { action: "pace", pace }).catch(() => {});
    location.assign(addressOf(child));
  }
}
