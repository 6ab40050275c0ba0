/** What the drawing needs to know of a space. The Earth is one surface, and planes and grids are the other. */

import type { Cartesian3, Matrix4, Scene } from "@cesium/engine";
import type { Box } from "../api";
import type { Frame, Place } from "../frames";
import type { Ground } from "./ground";

export interface Surface {
  readonly scene: Scene;
  /** All of a plane or a grid; null on Earth. */
  readonly board: Box | null;
  readonly wrap: boolean;
  readonly ground: Ground | null;
  /** The width of what the camera was last fitted to, in the scene's metres. Markers are sized against it. */
  readonly extent: number;

  /** The scene's coordinates of a place. */
  world(place: Place, result: Cartesian3): Cartesian3;
  /** Whether a point lies over the horizon. */
  hides(world: Cartesian3): boolean;
  /** The ground under a point of the screen, where lengths are in metres. */
  under(x: number, y: number): Place | null;
  /** Where an agent would stand to be drawn at a point of the screen, if that is within the space. */
  placeAt(x: number, y: number): Place | null;
  /** The most pixels that a degree, or a unit of x or y, covers anywhere in view. `focus` is the projector's. */
  pixelsPerUnit(focus: number): number;
  /** From the shader's coordinates, which are centred on `box` to keep them small, to the scene's. */
  origin(box: Box): Matrix4;
  /** A box in the globe's degrees, for draping. */
  degrees(box: Box): Box;

  /** Brings the agents into view, and `more` places. */
  fit(frame: Frame, more: Place[]): void;
  /** Keeps a place in the middle of the view, or with null lets go. */
  follow(place: Place | null): void;
  /** Takes the camera of another view of the same space. */
  imitate(other: this): void;
  /** Moves the camera closer by a factor. */
  zoom(factor: number): void;
}
