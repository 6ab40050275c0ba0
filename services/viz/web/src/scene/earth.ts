/** The Earth as a surface: the globe, its terrain and basemap, and a camera that looks down on them at a slant. */

import {
  Math as Angles,
  Cartesian2,
  Cartesian3,
  Cartographic,
  Color,
  Ellipsoid,
  GeographicTilingScheme,
  Globe,
  HeadingPitchRange,
  Matrix3,
  Matrix4,
  type Scene,
  Transforms,
  UrlTemplateImageryProvider,
} from "@cesium/engine";
import type { Box } from "../api";
import { type Frame, type Place, places } from "../frames";
import type { Ground } from "./ground";
import { asset } from "./host";
import { Projector } from "./projector";
import type { Surface } from "./surface";

const RADIUS_M = 6_371_000;
const SMALLEST_VIEW_M = 10;
/** Agents that all stand on one spot tell nothing of the scale. */
const SPOT_VIEW_M = 300;
const FITTED_AGENTS = 500;
/** The share of the view's width and height that the agents may fill. */
const FILL = 0.88;

export class Earth implements Surface {
  readonly board = null;
  readonly wrap = false;
  extent = RADIUS_M;
  private following = false;

  constructor(
    readonly scene: Scene,
    readonly ground: Ground | null,
    basemap: string | null,
  ) {
    scene.globe = new Globe();
    scene.globe.baseColor = Color.fromCssColorString("#1b212a");
    scene.globe.showGroundAtmosphere = false;
    scene.globe.showWaterEffect = false;
    scene.globe.preloadAncestors = false;
    if (ground) scene.globe.terrainProvider = ground.terrain();
    scene.camera.constrainedAxis = Cartesian3.UNIT_Z;
    Object.assign(scene.camera.frustum, { fov: Angles.toRadians(42) });
    scene.screenSpaceCameraController.minimumZoomDistance = 10;
    scene.screenSpaceCameraController.maximumZoomDistance = 10 * RADIUS_M;

    const naturalEarth = new UrlTemplateImageryProvider({
      url: `${asset("Assets/Textures/NaturalEarthII")}/{z}/{x}/{reverseY}.jpg`,
      tilingScheme: new GeographicTilingScheme(),
      maximumLevel: 2,
    });
    // Dimmed, so that the model is the brightest thing in view. Close up it is one muddy colour, and fades out.
    const world = Object.assign(scene.imageryLayers.addImageryProvider(naturalEarth), {
      brightness: 0.5,
      saturation: 0.55,
      gamma: 0.7,
    });
    scene.preUpdate.addEventListener(() => {
      world.alpha = Angles.clamp(Math.log10(Math.max(scene.camera.positionCartographic.height / 40_000, 1)), 0, 1);
    });
    if (basemap) {
      const tiles = new UrlTemplateImageryProvider({ url: basemap, maximumLevel: 19 });
      scene.imageryLayers.addImageryProvider(tiles).brightness = 0.7;
    }
  }

  world({ x, y, alt }: Place, result: Cartesian3): Cartesian3 {
    return Cartesian3.fromDegrees(x, y, alt + (this.ground?.at(x, y) ?? 0), undefined, result);
  }

  /** Whether the line of sight dips under the sea between the eye and the point, as in placing.glsl. */
  hides({ x, y, z }: Cartesian3): boolean {
    const eye = this.scene.camera.positionWC;
    const flattened = 1.0067395; // (a / b)², which makes the ellipsoid a sphere of radius a
    const [dx, dy, dz] = [eye.x - x, eye.y - y, eye.z - z];
    const distance2 = dx * dx + dy * dy + dz * dz * flattened;
    const toward = -(x * dx + y * dy + z * dz * flattened);
    const lowest2 = x * x + y * y + z * z * flattened - toward ** 2 / distance2;
    return toward > 0 && toward < distance2 && lowest2 < 6_378_100 ** 2;
  }

  /** Each try meets an ellipsoid that is raised to the ground found by the last. */
  under(x: number, y: number): Place | null {
    let place: Place | null = null;
    for (let tries = 0; tries < 3; tries++) {
      const height: number = place && this.ground ? this.ground.at(place.x, place.y) : 0;
      const { radii } = Ellipsoid.WGS84;
      const raised = new Ellipsoid(radii.x + height, radii.y + height, radii.z + height);
      const point = this.scene.camera.pickEllipsoid(new Cartesian2(x, y), raised);
      if (!point) break;
      const { longitude, latitude } = Cartographic.fromCartesian(point);
      place = { x: Angles.toDegrees(longitude), y: Angles.toDegrees(latitude), alt: 0 };
    }
    return place;
  }

  placeAt(x: number, y: number): Place | null {
    return this.under(x, y);
  }

  pixelsPerUnit(focus: number): number {
    const nearestM = Math.max(this.scene.camera.positionCartographic.height - (this.ground?.highest ?? 0), 1);
    return (focus * Angles.toRadians(RADIUS_M)) / nearestM;
  }

  origin([x, y, width, height]: Box): Matrix4 {
    const [lon, lat] = [x + width / 2, y + height / 2];
    return Matrix4.fromRotationTranslation(
      Matrix3.fromRotationZ(Angles.toRadians(lon)),
      Cartesian3.fromDegrees(lon, lat),
    );
  }

  degrees(box: Box): Box {
    return box;
  }

  fit(frame: Frame, more: Place[]): void {
    const points = frame.types.flatMap((population) => {
      const place = places(frame, population, 0, false);
      const length = Math.min(population.count, FITTED_AGENTS);
      return Array.from({ length }, (_, n) =>
        this.world(place(Math.floor((n * population.count) / length)), new Cartesian3()),
      );
    });
    points.push(...more.map((place) => this.world(place, new Cartesian3())));
    const [x, y, width, height] = (points.length ? null : this.ground?.box) ?? frame.box;
    const middle = this.world({ x: x + width / 2, y: y + height / 2, alt: 0 }, new Cartesian3());
    if (!points.length) points.push(this.world({ x, y, alt: 0 }, new Cartesian3()));
    const spread = Math.max(...points.map((point) => Cartesian3.distance(point, points[0])));
    const smallest = spread < SMALLEST_VIEW_M / 2 ? SPOT_VIEW_M : SMALLEST_VIEW_M;
    const reach = Math.max(...points.map((point) => Cartesian3.distance(point, middle)), smallest / 2);
    this.extent = Math.min(2 * reach, 2 * RADIUS_M);

    // Relief shows at a slant. A map without it, or a continent, reads best from above.
    const pitch = Angles.toRadians(this.ground && reach < RADIUS_M / 20 ? -43 : -89.9);
    const { camera, canvas } = this.scene;
    const [halfWidth, halfHeight] = [canvas.clientWidth / 2, canvas.clientHeight / 2];
    for (let range = reach; range < 6 * RADIUS_M; range *= 1.03) {
      camera.lookAt(middle, new HeadingPitchRange(0, pitch, range));
      const screen = new Projector(this);
      const inView = (point: Cartesian3) =>
        screen.seesWorld(point) &&
        Math.abs(screen.x - halfWidth) < FILL * halfWidth &&
        Math.abs(screen.y - halfHeight) < FILL * halfHeight;
      if (range > 2 * smallest && points.every(inView)) break;
      // Agents all round the world never all come into view.
      if (range > 3.2 * RADIUS_M) break;
    }
    this.follow(null);
  }

  follow(place: Place | null): void {
    const { camera } = this.scene;
    if (place) {
      const target = this.world(place, new Cartesian3());
      const range = Math.min(Cartesian3.distance(camera.positionWC, target), this.extent / 2);
      const offset = this.following
        ? camera.position.clone()
        : new HeadingPitchRange(camera.heading, camera.pitch, range);
      camera.lookAtTransform(Transforms.eastNorthUpToFixedFrame(target), offset);
    } else {
      camera.lookAtTransform(Matrix4.IDENTITY);
    }
    this.following = place !== null;
  }

  imitate({ scene: { camera: theirs }, extent }: this): void {
    const { camera } = this.scene;
    this.follow(null);
    this.extent = extent;
    for (const part of ["position", "direction", "up", "right"] as const) theirs[`${part}WC`].clone(camera[part]);
  }

  zoom(factor: number): void {
    const { camera, canvas } = this.scene;
    const ahead = this.under(canvas.clientWidth / 2, canvas.clientHeight / 2);
    const free = ahead
      ? Cartesian3.distance(this.world(ahead, new Cartesian3()), camera.positionWC)
      : camera.positionCartographic.height;
    const range = this.following ? Cartesian3.magnitude(camera.position) : free;
    camera.moveForward(range - Angles.clamp(range / factor, 20, 10 * RADIUS_M));
  }
}
