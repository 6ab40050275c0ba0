/** Stands a glTF model on each agent of a type that shows one, facing the way that it last moved. */

import { Cartesian3, Color, ColorBlendMode, HeadingPitchRoll, Model, Transforms } from "@cesium/engine";
import type { Look } from "../agent-styles";
import { colorCodes, type Frame, type Population, places } from "../frames";
import type { Facings } from "./facings";
import { clampSize } from "./points";
import type { Surface } from "./surface";

/** A model is never smaller on the screen than so many times its type's `size`. */
const SPREAD = 4;

export class Models {
  /** Grows to the largest population seen, and is dealt out by row. */
  private readonly pool: (Model | null)[] = [];
  private failed = false;

  constructor(
    private readonly surface: Surface,
    private readonly look: Look,
    private readonly facings: Facings,
    private readonly complain: (message: string) => void,
  ) {}

  get loading(): boolean {
    return !this.failed && this.pool.some((model) => !model?.ready);
  }

  place(frame: Frame, population: Population, lag: number): void {
    const { look, pool } = this;
    const count = look.model && look.visible ? population.count : 0;
    while (look.model && pool.length < count) void this.load(look.model, pool.push(null) - 1);
    const now = places(frame, population, lag, false);
    pool.forEach((model, row) => {
      if (model) model.show = row < count;
      if (!model || row >= count) return;
      const place = now(row);
      const [x, y] = this.facings.rows?.subarray(2 * row) ?? [0, 0];
      // Cesium turns a model's front to the east, and counts headings clockwise from there.
      const heading = Math.atan2(-y, x * Math.cos((place.y * Math.PI) / 180));
      const position = this.surface.world(place, new Cartesian3());
      model.modelMatrix = Transforms.headingPitchRollToFixedFrame(position, new HeadingPitchRoll(heading));
      model.minimumPixelSize = SPREAD * clampSize(population.sizes?.[row] ?? look.size);
      const tint = this.tint(frame, population, row);
      if (tint || model.color) model.color = tint ?? Color.WHITE;
    });
  }

  /** Without a colour from the model or the user, the file's own materials show. */
  private tint(frame: Frame, population: Population, row: number): Color | null {
    const [{ scale, type, dimmed }, { color }] = [this.look, population];
    if (!color || !scale)
      return type.show.color === undefined && !dimmed ? null : Color.fromCssColorString(this.look.color);
    const code = colorCodes(frame, population)?.[row] ?? 0;
    const [slope, intercept] = scale.indexing(color);
    const at = 4 * (Math.round(code * slope + intercept) % (scale.palette.length / 4));
    return code === 65535 ? Color.GRAY : Color.fromBytes(...scale.palette.subarray(at, at + 4));
  }

  private async load(url: string, slot: number): Promise<void> {
    const { scene } = this.surface;
    const fail = (error: Error) => {
      this.failed = true;
      this.complain(`The glTF model of ${this.look.type.name} can't be drawn: ${error.message.split("\n").at(-1)}`);
    };
    try {
      const options = {
        url,
        show: false,
        colorBlendMode: ColorBlendMode.HIGHLIGHT,
        environmentMapOptions: { enabled: false },
      };
      const model = await Model.fromGltfAsync(options);
      model.errorEvent.addEventListener(fail);
      this.pool[slot] = scene.primitives.add(model);
    } catch (error) {
      fail(error as Error);
    }
    scene.requestRender();
  }
}
