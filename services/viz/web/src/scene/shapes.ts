/** Draws the agents of one type as lines or polygons, and finds which of them are under a point of the screen. */

import { Cartesian2, PrimitiveType } from "@cesium/engine";
import type { Look } from "../agent-styles";
import type { Outlines } from "../api";
import { colorCodes, type Frame, type Place, type Population, wholes } from "../frames";
import { layerMesh, linkMesh, type Mesh } from "./mesh";
import { clampSize } from "./points";
import type { Projector } from "./projector";
import type { Drawing, Held, Renderer } from "./renderer";
import fragment from "./shapes.fragment.glsl";
import vertex from "./shapes.vertex.glsl";

const TABLE_WIDTH = 4096;
const FILL_OPACITY = 0.6;
const OUTLINE_PX = 1.2;
/** Beyond so many links, each is fainter, so that where they are dense still shows. */
const MOST_SOLID_LINKS = 500;
/** A click this near a line counts as on it. */
const GRIP_PX = 2;
const LEVELS = { area: 0, edge: 1, link: 2 };
/** The two triangles of a piece's rectangle. */
const CORNERS = [0, 1, 2, 2, 1, 3];

export type Touch = { population: Population; row: number; away: number; covers: boolean };

export class Shapes {
  private mesh: Mesh | null;
  private population: Population | null = null;
  /** For each shape: its agent's row, or -1 if that does not live; and its style, as the shader reads it. */
  private rows = new Int32Array();
  private styles = new Uint8Array();
  private held: { u_points: Held; u_moves: Held; lines: Held; fill: Held | null } | null = null;
  private heldStyles: Held | null = null;

  constructor(
    private readonly renderer: Renderer,
    readonly look: Look,
    layers: Outlines[],
  ) {
    const layer = layers.find(({ name }) => name === look.type.layer);
    this.mesh = layer ? layerMesh(layer, renderer.surface) : null;
  }

  show(frame: Frame): void {
    const { look } = this;
    const population = frame.types.find(({ name }) => name === look.type.name) as Population;
    if (look.shape === "link" || !this.mesh) {
      this.mesh = linkMesh(frame, population, this.renderer.surface);
      for (const each of Object.values(this.held ?? {})) each?.destroy();
      this.held = null;
    }
    const { count, features, sizes } = population;
    const [shapes, codes] = [features && wholes(frame, features, count), colorCodes(frame, population)];
    const rows = new Int32Array(this.mesh.shapes).fill(-1);
    const styles = new Uint8Array(4 * rows.length);
    for (let row = 0; row < count; row++) {
      const shape = shapes ? shapes[row] : row;
      if (shape >= rows.length) continue;
      rows[shape] = row;
      styles[4 * shape] = codes ? codes[row] : 0;
      styles[4 * shape + 1] = codes ? codes[row] >> 8 : 0;
      styles[4 * shape + 2] = Math.round(6 * clampSize(sizes?.[row] ?? look.width));
    }
    this.heldStyles?.destroy();
    Object.assign(this, { population, rows, styles, heldStyles: null });
  }

  drawings(screen: Projector): Drawing[] {
    const { mesh, population, look, renderer } = this;
    if (!mesh?.count || !population || !look.visible || !look.shape) return [];
    this.held ??= this.upload(mesh);
    this.heldStyles ??= this.table(this.styles);
    const { lines, fill, ...tables } = this.held;
    const shared = { ...renderer.placing(mesh.box, population, look, screen), ...tables, u_styles: this.heldStyles };
    const level = LEVELS[look.shape];
    const drawing = (vertexArray: Held, opacity: number): Drawing => ({
      level,
      primitiveType: PrimitiveType.TRIANGLES,
      vertexArray,
      shader: { vertex, fragment, attributes: {} },
      flags: { FILL: vertexArray === fill, MOVES: look.shape === "link" },
      uniforms: { ...shared, u_pen: new Cartesian2(opacity, look.shape === "area" ? OUTLINE_PX : 0) },
    });
    const faded = Math.min(Math.max(Math.sqrt(MOST_SOLID_LINKS / population.count), 0.15), 1);
    return [...(fill ? [drawing(fill, FILL_OPACITY)] : []), drawing(lines, look.shape === "link" ? faded : 1)];
  }

  /** The lines within `slack` pixels, and the areas that hold the point, which count as infinitely far `away`. */
  touched(screen: Projector, x: number, y: number, slack: number): Touch[] {
    const { mesh, population, rows } = this;
    if (!mesh || !population || !this.look.visible) return [];
    const points = mesh.points.all;
    const [xs, ys, radii] = [0, 1, 2].map(() => new Float32Array(mesh.count).fill(NaN));
    const place = this.places(mesh);
    for (let point = 0; point < mesh.count; point++) {
      if (rows[points[4 * point + 2]] < 0 || !screen.sees(place(point))) continue;
      [xs[point], ys[point]] = [screen.x - x, screen.y - y];
      radii[point] = this.radius(points[4 * point + 2], screen);
    }
    const found = new Map<number, Touch>();
    const note = (point: number, away: number, covers: boolean) => {
      const row = rows[points[4 * point + 2]];
      if (!((found.get(row)?.away ?? NaN) < away)) found.set(row, { population, row, away, covers });
    };
    const corners = mesh.triangles.all;
    const turn = (a: number, b: number) => xs[corners[a]] * ys[corners[b]] - xs[corners[b]] * ys[corners[a]];
    for (let n = 0; n < corners.length; n += 3) {
      const turns = [turn(n, n + 1), turn(n + 1, n + 2), turn(n + 2, n)];
      const [least, most] = [Math.min(...turns), Math.max(...turns)];
      if (least >= 0 ? most > 0 : most <= 0) note(corners[n], Infinity, true);
    }
    for (const first of corners.length ? [] : mesh.pieces.all) {
      const [dx, dy] = [xs[first + 1] - xs[first], ys[first + 1] - ys[first]];
      const length = Math.hypot(dx, dy) || 1;
      const aside = (points[4 * first + 3] * radii[first]) / length;
      const [startX, startY] = [xs[first] - dy * aside, ys[first] + dx * aside];
      const share = Math.min(Math.max(-(startX * dx + startY * dy) / length ** 2, 0), 1);
      const away = Math.hypot(startX + share * dx, startY + share * dy);
      if (away <= radii[first] + slack) note(first, away, away <= radii[first] + GRIP_PX);
    }
    return [...found.values()];
  }

  /** One agent's line or outline as it lies on the screen, or null if it has none. */
  outline(row: number, screen: Projector): Path2D | null {
    const { mesh } = this;
    const shape = this.rows.indexOf(row);
    if (!mesh || shape < 0) return null;
    const [points, place, path] = [mesh.points.all, this.places(mesh), new Path2D()];
    for (const first of mesh.pieces.all) {
      if (points[4 * first + 2] !== shape || !screen.sees(place(first))) continue;
      const { x, y } = screen;
      if (!screen.sees(place(first + 1))) continue;
      const [dx, dy] = [screen.x - x, screen.y - y];
      const aside = (points[4 * first + 3] * this.radius(shape, screen)) / (Math.hypot(dx, dy) || 1);
      path.moveTo(x - dy * aside, y + dx * aside);
      path.lineTo(screen.x - dy * aside, screen.y + dx * aside);
    }
    return path;
  }

  /** The westernmost place of an edge or an area, and so on. */
  extremes(): Place[] {
    const { mesh } = this;
    if (!mesh?.count || this.look.shape === "link") return [];
    const [points, place] = [mesh.points.all, this.places(mesh)];
    return [0, 1, 2, 3].map((side) => {
      let [best, most] = [0, -Infinity];
      for (let point = 0; point < mesh.count; point++) {
        const reach = points[4 * point + (side % 2)] * (side < 2 ? 1 : -1);
        if (reach > most) [best, most] = [point, reach];
      }
      return { ...place(best) };
    });
  }

  private radius(shape: number, screen: Projector): number {
    return screen.diameter(this.styles[4 * shape + 2] / 6) / 2;
  }

  /** The twin of `placed` in shapes.vertex.glsl. The answer is overwritten by the next call. */
  private places({ points: { all: points }, moves: { all: moves }, middle }: Mesh): (point: number) => Place {
    const [{ lag }, place] = [this.renderer, { x: 0, y: 0, alt: 0 }];
    return (point) => {
      place.x = middle.x + points[4 * point] - lag * (moves[4 * point] ?? 0);
      place.y = middle.y + points[4 * point + 1] - lag * (moves[4 * point + 1] ?? 0);
      place.alt = moves[4 * point + 2] ?? 0;
      return place;
    };
  }

  private upload({ points, moves, pieces, triangles }: Mesh) {
    const [firsts, corners] = [pieces.all, new Uint32Array(6 * pieces.length)];
    for (let n = 0; n < corners.length; n++) corners[n] = 4 * firsts[Math.floor(n / 6)] + CORNERS[n % 6];
    return {
      u_points: this.table(points.all),
      u_moves: this.table(moves.all),
      lines: this.renderer.numbered(corners),
      fill: triangles.length ? this.renderer.numbered(triangles.all) : null,
    };
  }

  /** Items of four numbers, in the rows of a texture. */
  private table(values: Uint8Array | Float32Array): Held {
    const width = Math.min(values.length / 4, TABLE_WIDTH) || 1;
    const height = Math.ceil(values.length / 4 / width) || 1;
    const padded = new (values instanceof Uint8Array ? Uint8Array : Float32Array)(4 * width * height);
    padded.set(values);
    return this.renderer.texture(width, height, padded);
  }
}
