/** A plane or a grid as a surface: a rectangle on Cesium's 2D map, seen from straight above. */

import {
  Cartesian3,
  Color,
  Globe,
  Matrix4,
  type OrthographicOffCenterFrustum,
  Rectangle,
  type Scene,
} from "@cesium/engine";
import type { Box, Space } from "../api";
import type { Place } from "../frames";
import { Projector } from "./projector";
import type { Surface } from "./surface";

const METRES_PER_DEGREE = (6_378_137 * Math.PI) / 180;
const LONG_SIDE_DEGREES = 20;
const MARGIN_PX = 24;
/** A cell is drawn as one point, and graphics cards limit a point's size. */
const LARGEST_CELL_PX = 200;

export class Flat implements Surface {
  readonly board: Box;
  readonly wrap: boolean;
  readonly ground = null;
  readonly extent = LONG_SIDE_DEGREES * METRES_PER_DEGREE;
  private readonly metresPerUnit: number;
  private following = false;

  constructor(
    readonly scene: Scene,
    private readonly space: Space,
    draped: boolean,
  ) {
    const corner = space.kind === "grid" ? -0.5 : 0;
    this.board = [corner, corner, space.width, space.height];
    this.wrap = space.wrap;
    this.metresPerUnit = this.extent / Math.max(space.width, space.height);
    if (draped) {
      const [west, south] = this.degrees(this.board);
      scene.globe = new Globe();
      scene.globe.baseColor = Color.clone(scene.backgroundColor);
      scene.globe.showGroundAtmosphere = false;
      scene.globe.cartographicLimitRectangle = Rectangle.fromDegrees(west, south, -west, -south);
    }
    scene.morphTo2D(0);
    Object.assign(scene.screenSpaceCameraController, { enableRotate: false, enableTilt: false, enableLook: false });
  }

  /** In 2D, Cesium's axes are height, east and north. */
  world({ x, y }: Place, result: Cartesian3): Cartesian3 {
    const [left, bottom, width, height] = this.board;
    const scale = this.metresPerUnit;
    return Cartesian3.fromElements(0, (x - left - width / 2) * scale, (y - bottom - height / 2) * scale, result);
  }

  hides(): boolean {
    return false;
  }

  under(): null {
    return null;
  }

  placeAt(x: number, y: number): Place | null {
    const [left, bottom, width, height] = this.board;
    const screen = new Projector(this);
    screen.sees({ x: left, y: bottom, alt: 0 });
    const pixels = this.pixelsPerUnit(screen.focus);
    const [across, up] = [(x - screen.x) / pixels, (screen.y - y) / pixels];
    return across >= 0 && across < width && up >= 0 && up < height
      ? { x: left + across, y: bottom + up, alt: 0 }
      : null;
  }

  pixelsPerUnit(focus: number): number {
    return focus * this.metresPerUnit;
  }

  origin(): Matrix4 {
    const scale = this.metresPerUnit;
    return new Matrix4(0, 0, 1, 0, scale, 0, 0, 0, 0, scale, 0, 0, 0, 0, 0, 1);
  }

  degrees([x, y, width, height]: Box): Box {
    const corner = this.world({ x, y, alt: 0 }, new Cartesian3());
    const metres = [corner.y, corner.z, width * this.metresPerUnit, height * this.metresPerUnit];
    return metres.map((length) => length / METRES_PER_DEGREE) as Box;
  }

  fit(): void {
    const { clientWidth, clientHeight } = this.scene.canvas;
    const { width, height } = this.space;
    const pixelsPerUnit = Math.min((clientWidth - 2 * MARGIN_PX) / width, (clientHeight - 2 * MARGIN_PX) / height);
    this.following = false;
    this.lookAt(Cartesian3.ZERO);
    this.span((clientWidth / pixelsPerUnit) * this.metresPerUnit);
  }

  follow(place: Place | null): void {
    if (place) this.lookAt(this.world(place, new Cartesian3()));
    if (place && !this.following) this.span(Math.min(this.spanned, this.extent / 1.5));
    this.following = place !== null;
  }

  imitate(other: this): void {
    const { x, y } = other.scene.camera.position;
    Object.assign(this.scene.camera.position, { x, y });
    this.span(other.spanned);
  }

  zoom(factor: number): void {
    this.span(this.spanned / factor);
  }

  private get frustum(): OrthographicOffCenterFrustum {
    return this.scene.camera.frustum as OrthographicOffCenterFrustum;
  }

  private get spanned(): number {
    return 2 * (this.frustum.right ?? 0);
  }

  private lookAt(world: Cartesian3): void {
    Object.assign(this.scene.camera.position, { x: world.y, y: world.z });
  }

  /** Sets the width of the view. */
  private span(metres: number): void {
    const { clientWidth, clientHeight } = this.scene.canvas;
    const least = this.space.kind === "grid" ? (clientWidth / LARGEST_CELL_PX) * this.metresPerUnit : this.extent / 1e4;
    const most = Math.max(6 * this.extent, least);
    Object.assign(this.scene.screenSpaceCameraController, { minimumZoomDistance: least, maximumZoomDistance: most });
    const right = Math.min(Math.max(metres, least), most) / 2;
    const top = (right * clientHeight) / clientWidth;
    Object.assign(this.frustum, { left: -right, right, bottom: -top, top });
  }
}
