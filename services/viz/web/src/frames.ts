/** A frame: all that is drawn at one interval. Its arrays stay as they came, so that a million rows cost no loop. */

import { type Agent, type Box, getBinary, runUrl } from "./api";

interface Scaled {
  offset: number;
  low: number;
  scale: number;
  high: number;
  missing: number;
}

export interface Population {
  name: string;
  count: number;
  /** Links have `ends` instead, and `rows`, since only some may be drawn. */
  position: { offset: number } | null;
  ends?: { offset: number };
  rows?: { offset: number };
  features?: { offset: number; others: number };
  motion: { offset: number; scale: number } | null;
  color: (Scaled & { field: string }) | null;
  alt: Scaled | null;
  ids: number[] | null;
  labels: string[] | null;
  sizes: (number | null)[] | null;
}

export interface Log {
  counts: Record<string, number>;
  kind: string[];
  value: (number | null)[];
  x: (number | null)[];
  y: (number | null)[];
  to_x: (number | null)[];
  to_y: (number | null)[];
}

export interface Frame {
  interval: number;
  from: number | null;
  box: Box;
  types: Population[];
  log: Log;
  metrics: Record<string, number | null>;
  agents: Record<string, number>;
  agent: Agent | null;
  /** Of each raster that has times. */
  bands: Record<string, number>;
  data: Uint8Array;
  /** What it was asked for with. */
  wish: Wish;
}

export type Wish = { from: number | null; color: string | null; agent: number | null };
export type Place = { x: number; y: number; alt: number };

/** In place of the motion of an agent that did not live at `from`. */
export const NEWBORN = -32768;
/** In place of the edge or the area of an agent that stands for none. */
export const NO_FEATURE = 2 ** 32 - 1;

export async function getFrame(run: string, at: number | "newest", wish: Wish, signal: AbortSignal): Promise<Frame> {
  const [header, data] = await getBinary<Frame>(runUrl(run, ["frames", at], { ...wish, keys: 1 }), signal);
  return { ...header, data, wish };
}

export const modulo = (value: number, period: number): number => value - period * Math.floor(value / period);

/** A difference along an axis that repeats after `period`, unless that is 0. */
export const shortWay = (length: number, period: number): number =>
  period ? modulo(length + period / 2, period) - period / 2 : length;

export const wholes = ({ data }: Frame, { offset }: { offset: number }, length: number): Uint32Array =>
  new Uint32Array(data.buffer, data.byteOffset + offset, length);

export function colorCodes({ data }: Frame, { color, count }: Population): Uint16Array | null {
  return color && new Uint16Array(data.buffer, data.byteOffset + color.offset, count);
}

export function motions({ data }: Frame, { motion, count }: Population): Int16Array | null {
  return motion && new Int16Array(data.buffer, data.byteOffset + motion.offset, 2 * count);
}

/**
 * Reads where each agent is, with `lag` of its motion still to go: the twin of `place` in points.vertex.glsl.
 * A link is where its source is. The answer is overwritten by the next call.
 */
export function places(frame: Frame, population: Population, lag: number, wrap: boolean): (row: number) => Place {
  const { buffer, byteOffset } = frame.data;
  const { count, position, motion, alt } = population;
  const [west, south, width, height] = frame.box;
  if (!position) {
    const end = linkEnds(frame, population, lag, wrap);
    return (row) => end(2 * row);
  }
  const positions = wholes(frame, position, 2 * count);
  const moved = motions(frame, population);
  const alts = alt && new Uint16Array(buffer, byteOffset + alt.offset, count);
  const back = lag * (motion?.scale ?? 0);
  const place = { x: 0, y: 0, alt: 0 };
  return (row) => {
    let x = (width * positions[2 * row]) / 2 ** 32;
    let y = (height * positions[2 * row + 1]) / 2 ** 32;
    if (moved && moved[2 * row] !== NEWBORN) {
      x -= back * moved[2 * row];
      y -= back * moved[2 * row + 1];
    }
    place.x = west + (wrap ? modulo(x, width) : x);
    place.y = south + (wrap ? modulo(y, height) : y);
    place.alt = alt && alts ? alt.low + alts[row] * alt.scale : 0;
    return place;
  };
}

/** As `places`, for each link's source and then its target. */
export function linkEnds(frame: Frame, links: Population, lag: number, wrap: boolean): (end: number) => Place {
  const ends = wholes(frame, links.ends ?? { offset: 0 }, 2 * links.count);
  const placed = frame.types.filter(({ position }) => position);
  const readers = placed.map((population) => places(frame, population, lag, wrap));
  return (end) => {
    let [row, index] = [ends[end], 0];
    while (row >= placed[index].count) row -= placed[index++].count;
    return readers[index](row);
  };
}
