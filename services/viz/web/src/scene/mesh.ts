/** Lays out edges, areas and links as points, with the pieces of line and the triangles between them. */

import type { Box, Outlines } from "../api";
import { type Frame, linkEnds, type Population, shortWay } from "../frames";
import { triangulate } from "./renderer";
import type { Surface } from "./surface";

/** A longer piece would cut through the globe, or through hills of so many cells. */
const LONGEST_DEGREES = 2;
const LONGEST_CELLS = 8;
/** Links are laid out again for each frame, so very many long ones bend more coarsely. */
const MOST_LINK_PIECES = 400_000;

type Spot = { x: number; y: number };

/** A list of numbers that costs no more than their array. */
class Growing<T extends Float32Array | Uint32Array> {
  length = 0;
  private values: T;

  constructor(private readonly kind: new (length: number) => T) {
    this.values = new kind(1024);
  }

  get all(): T {
    return this.values.subarray(0, this.length) as T;
  }

  push(...some: number[]): void {
    if (this.length + some.length > this.values.length) {
      const longer = new this.kind(2 * this.values.length);
      longer.set(this.values);
      this.values = longer;
    }
    for (const value of some) this.values[this.length++] = value;
  }
}

export class Mesh {
  /** For each: its offset from the middle of `box`, the number of its shape, and 1 if its line keeps to the right. */
  readonly points = new Growing(Float32Array);
  /** For each point of a link: its motion along both axes, its height, and 0. */
  readonly moves = new Growing(Float32Array);
  /** The points from which a line goes on to the next. */
  readonly pieces = new Growing(Uint32Array);
  readonly triangles = new Growing(Uint32Array);
  readonly middle: Spot;

  constructor(
    readonly box: Box,
    readonly shapes: number,
    private readonly longest: number,
  ) {
    this.middle = { x: box[0] + box[2] / 2, y: box[1] + box[3] / 2 };
  }

  get count(): number {
    return this.points.length / 4;
  }

  point({ x, y }: Spot, shape: number, side = 0): number {
    this.points.push(x - this.middle.x, y - this.middle.y, shape, side);
    return this.count - 1;
  }

  /** Gives the number of pieces, for the last two spots. */
  line(spots: Spot[], shape: number, side = 0): number {
    let pieces = 0;
    this.point(spots[0], shape, side);
    for (let n = 1; n < spots.length; n++) {
      const [from, to] = [spots[n - 1], spots[n]];
      pieces = Math.ceil(apart(from, to) / this.longest) || 1;
      for (let piece = 1; piece <= pieces; piece++) {
        this.pieces.push(this.point(between(from, to, piece / pieces), shape, side) - 1);
      }
    }
    return pieces;
  }

  /** The first ring is the outline, and the others are holes. */
  polygon(rings: Spot[][], shape: number): void {
    const [holes, spots] = [[] as number[], rings.flat()];
    for (const ring of rings.slice(0, -1)) holes.push((holes.at(-1) ?? 0) + ring.length);
    const corners = spots.map((spot) => ({ ...spot, number: this.point(spot, shape) }));
    const split = (...three: typeof corners): void => {
      const lengths = three.map((corner, n) => apart(corner, three[(n + 1) % 3]));
      const side = lengths.indexOf(Math.max(...lengths));
      const [a, b, c] = [0, 1, 2].map((n) => three[(side + n) % 3]);
      if (lengths[side] <= this.longest) {
        this.triangles.push(a.number, b.number, c.number);
        return;
      }
      // A side is halved by its length alone, so the triangles on both sides of it agree.
      const spot = between(a, b, 0.5);
      const middle = { ...spot, number: this.point(spot, shape) };
      split(a, middle, c);
      split(middle, b, c);
    };
    const found = triangulate(spots, holes);
    for (let n = 0; n < found.length; n += 3) split(corners[found[n]], corners[found[n + 1]], corners[found[n + 2]]);
    for (const ring of rings) this.line(ring, shape);
  }
}

const apart = (a: Spot, b: Spot) => Math.hypot(b.x - a.x, b.y - a.y);
const between = (a: Spot, b: Spot, share: number) => ({
  x: a.x * (1 - share) + b.x * share,
  y: a.y * (1 - share) + b.y * share,
});

/** A shape for each edge or row. The two directions of a street lie side by side. */
export function layerMesh({ kind, box, points, paths, parts, features }: Outlines, { board, ground }: Surface): Mesh {
  const isNetwork = kind === "network";
  const longest = Math.min(LONGEST_DEGREES, ground ? (LONGEST_CELLS * ground.box[2]) / ground.width : Infinity);
  const mesh = new Mesh(board ?? box, features.length - Number(!isNetwork), board ? Infinity : longest);
  const spotsOf = (path: number) =>
    Array.from({ length: paths[path + 1] - paths[path] }, (_, n) => ({
      x: box[0] + (box[2] * points[2 * (paths[path] + n)]) / (2 ** 32 - 1),
      y: box[1] + (box[3] * points[2 * (paths[path] + n) + 1]) / (2 ** 32 - 1),
    }));
  if (isNetwork) {
    const ways = new Uint8Array(paths.length);
    for (const edge of features) ways[edge >> 1]++;
    features.forEach((edge, shape) => {
      const spots = edge & 1 ? spotsOf(edge >> 1).reverse() : spotsOf(edge >> 1);
      // A street that crosses the rim of a whole world's box would otherwise run all the way back.
      for (let n = 1; n < spots.length && !board; n++)
        spots[n].x -= 360 * Math.round((spots[n].x - spots[n - 1].x) / 360);
      mesh.line(spots, shape, ways[edge >> 1] - 1);
    });
    return mesh;
  }
  for (let row = 0; row < mesh.shapes; row++) {
    for (let part = features[row]; part < features[row + 1]; part++) {
      const rings = Array.from({ length: parts[part + 1] - parts[part] }, (_, n) => spotsOf(parts[part] + n));
      mesh.polygon(rings, row);
    }
  }
  return mesh;
}

/** A line for each row, the short way round. One across a torus's edge leaves on one side and comes in on the other. */
export function linkMesh(frame: Frame, links: Population, { board, wrap }: Surface): Mesh {
  const longest = board ? Infinity : Math.max(LONGEST_DEGREES, (links.count * frame.box[2]) / 2 / MOST_LINK_PIECES);
  const mesh = new Mesh(frame.box, links.count, longest);
  const periods = !board ? [360, 0] : wrap ? board.slice(2) : [0, 0];
  const [now, before] = [0, 1].map((lag) => linkEnds(frame, links, lag, false));
  const endAt = (end: number) => {
    const [{ x, y, alt }, then] = [now(end), before(end)];
    return { x, y, alt, dx: x - then.x, dy: y - then.y };
  };
  for (let row = 0; row < links.count; row++) {
    const [from, to] = [endAt(2 * row), endAt(2 * row + 1)];
    const [dx, dy] = [shortWay(to.x - from.x, periods[0]), shortWay(to.y - from.y, periods[1])];
    const reached = { x: from.x + dx, y: from.y + dy };
    const lines: Spot[][] = [[from, reached]];
    if (wrap && apart(reached, to) > Math.min(...periods) / 2) lines.push([{ x: to.x - dx, y: to.y - dy }, to]);
    for (const line of lines) {
      const pieces = mesh.line(line, row);
      for (let piece = 0; piece <= pieces; piece++) {
        const mixed = (a: number, b: number) => a + ((b - a) * piece) / pieces;
        mesh.moves.push(mixed(from.dx, to.dx), mixed(from.dy, to.dy), mixed(from.alt, to.alt), 0);
      }
    }
  }
  return mesh;
}
