/** Runs animation frames only while there is something to draw, so that a still picture costs nothing. */

/** Cesium asks for a picture from within a later frame, once a tile has come in. */
const SPARE_FRAMES = 2;

export class Loop {
  private framesLeft = 0;

  /** `frame` says whether it was busy. */
  constructor(private readonly frame: () => boolean) {}

  wake(): void {
    if (!this.framesLeft) requestAnimationFrame(this.run);
    this.framesLeft = SPARE_FRAMES + 1;
  }

  private readonly run = (): void => {
    if (this.frame()) this.wake();
    if (--this.framesLeft) requestAnimationFrame(this.run);
  };
}
