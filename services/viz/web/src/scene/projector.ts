/** Finds where places are on the screen, for the camera as it stands when this is made. */

import { Cartesian3, Matrix4 } from "@cesium/engine";
import type { Place } from "../frames";
import type { Surface } from "./surface";

export class Projector {
  /** The last answer, in CSS pixels from the top left. */
  x = 0;
  y = 0;
  /** The CSS pixels that a metre of the scene covers there. */
  pixelsPerMetre = 0;

  readonly width: number;
  readonly height: number;
  readonly matrix: Matrix4;
  /** `pixelsPerMetre` at a depth of one. */
  readonly focus: number;
  private readonly point = new Cartesian3();

  constructor(readonly surface: Surface) {
    const { camera, canvas } = surface.scene;
    // Layout is not read here, as that would force the browser to redo it in every frame.
    const ratio = (surface.scene as unknown as { pixelRatio: number }).pixelRatio;
    this.width = canvas.width / ratio;
    this.height = canvas.height / ratio;
    this.matrix = Matrix4.multiply(camera.frustum.projectionMatrix, camera.viewMatrix, new Matrix4());
    this.focus = (camera.frustum.projectionMatrix[5] * this.height) / 2;
  }

  sees(place: Place): boolean {
    return this.seesWorld(this.surface.world(place, this.point));
  }

  /** False behind the camera and over the horizon. A point may be seen and yet lie beside the screen. */
  seesWorld(point: Cartesian3): boolean {
    const { x, y, z } = point;
    const m = this.matrix;
    const depth = m[3] * x + m[7] * y + m[11] * z + m[15];
    this.x = (0.5 + (m[0] * x + m[4] * y + m[8] * z + m[12]) / depth / 2) * this.width;
    this.y = (0.5 - (m[1] * x + m[5] * y + m[9] * z + m[13]) / depth / 2) * this.height;
    this.pixelsPerMetre = this.focus / depth;
    return depth > 0 && !this.surface.hides(point);
  }

  /** The diameter of a marker at the last answer: the twin of `diameter` in placing.glsl. */
  diameter(size: number): number {
    const grown = size * Math.sqrt((this.pixelsPerMetre * this.surface.extent) / OPENING_PX);
    return Math.min(Math.max(grown, size / 2, 1), Math.max(2.5 * size, 12));
  }
}

/** Markers have the size that the model gives when what the camera was fitted to covers so many pixels. */
export const OPENING_PX = 1100;
