/** The palettes, and the scale that turns a field's values into colours. */

import type { Field } from "./api";

export const CATEGORIES = ["#56b4f5", "#ff9d4d", "#4fd1a1", "#f27ab8", "#f2d95c", "#a98bfa", "#ff6b63", "#b8c2cc"];
/** For logged behaviour: pale, so that lines are not taken for agents. */
export const SIGNALS = ["#ffdf80", "#8ff0c4", "#e0c2ff", "#b5ecff", "#ffc4b8", "#dcf59a"];
/** Rises steadily in lightness, from a start that still shows against the dark. */
export const RAMP = ["#6a4fd0", "#3a86d8", "#27b5b0", "#7ed66a", "#f8e64a"];

const NAMED = new Map([
  ["red", "#ff5a52"],
  ["blue", "#4a9eff"],
  ["green", "#4fd18b"],
  ["yellow", "#f2d95c"],
  ["orange", "#ff9d4d"],
  ["purple", "#a98bfa"],
]);

/** A side or a metric that is called after a colour gets that colour. */
export const namedColor = (name: string): string | undefined => NAMED.get(name.toLowerCase());

export const cycle = (colors: string[], index: number): string => colors[index % colors.length];

/** An agent whose value has no colour: placing.glsl has it too. */
export const NO_VALUE = "#808080";
/** An agent without the field that the user colours by. */
export const NO_FIELD = "#39424f";
const PALETTE_SIZE = 256;
/** Every graphics card takes a texture so wide. */
const MOST_COLORS = 2048;
const REF_COLORS = 64;
/** As `apart` measures it: colours that are closer pass for one. */
const ALIKE = 70;

const rgbOf = (hex: string): number[] => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
const hexOf = (rgb: Iterable<number>): string =>
  `#${[...rgb].map((part) => part.toString(16).padStart(2, "0")).join("")}`;
const apart = (a: number[], b: number[]) => Math.hypot(1.6 * (a[0] - b[0]), 2 * (a[1] - b[1]), 1.4 * (a[2] - b[2]));

const LEVELS = [40, 71, 102, 133, 163, 194, 225, 255];
/** All that are light enough for the dark ground. */
const SPARES = LEVELS.flatMap((r) => LEVELS.flatMap((g) => LEVELS.map((b) => [r, g, b]))).filter(
  ([r, g, b]) => 0.3 * r + 0.59 * g + 0.11 * b > 95,
);

/**
 * Fills the gaps in a list of colours, with none that is like another or like one that is `taken`.
 * The usual ones come first, and then each is the furthest from all so far. All are written as #rrggbb.
 */
export function distinct(given: (string | undefined)[], taken: string[] = []): string[] {
  const used = [...taken, ...given.flatMap((color) => color ?? [])].map(rgbOf);
  const usual = CATEGORIES.filter((color) => used.every((other) => apart(rgbOf(color), other) > ALIKE));
  const avoided = [...used, ...[...usual, NO_VALUE].map(rgbOf)];
  let room: number[] = [];
  return given.map((color) => {
    const ready = color ?? usual.shift();
    if (ready) return ready;
    if (!room.some(Boolean)) room = SPARES.map((spare) => Math.min(...avoided.map((other) => apart(spare, other))));
    const furthest = SPARES[room.indexOf(Math.max(...room))];
    room = room.map((gap, n) => Math.min(gap, apart(SPARES[n], furthest)));
    return hexOf(furthest);
  });
}

/** Colours as pixels: blended from one to the next over `width`, or one pixel each. */
export function strip(colors: string[], width?: number): Uint8ClampedArray {
  const pen = new OffscreenCanvas(colors.length, 1).getContext("2d", { willReadFrequently: true });
  if (!pen) throw new Error("This browser can't draw on a canvas.");
  colors.forEach((color, index) => {
    pen.fillStyle = color;
    pen.fillRect(index, 0, 1, 1);
  });
  const stops = pen.getImageData(0, 0, colors.length, 1).data;
  if (!width) return stops;
  // As CSS blends the key, and a canvas does not: what is transparent adds none of its black.
  return Uint8ClampedArray.from({ length: 4 * width }, (_, at) => {
    const place = (Math.floor(at / 4) / (width - 1)) * (colors.length - 1);
    const [low, high, share, part] = [4 * Math.floor(place), 4 * Math.ceil(place), place % 1, at % 4];
    const [below, above] = [(1 - share) * stops[low + 3], share * stops[high + 3]];
    return part === 3 ? below + above : (below * stops[low + part] + above * stops[high + part]) / (below + above);
  });
}

export class Scale {
  /** Named values and their colours. Empty for a quantity, and for ids, which are too many to list. */
  readonly keys: { name: string; color: string }[];
  /** Whether a frame's code for a value, modulo the palette's size, is its index. Otherwise it spans `low` to `high`. */
  readonly discrete: boolean;
  readonly palette: Uint8ClampedArray;
  /** A quantity's colours, from low to high. */
  readonly ramp: string[];
  low = Infinity;
  high = -Infinity;
  /** Whether any agent has had a value with no colour. */
  hasMissing = false;

  /** `taken` are the colours that other fields in the picture use. `chosen` are the model's own. */
  constructor(
    readonly field: Field,
    taken: string[],
    chosen?: string[],
  ) {
    this.ramp = chosen ?? RAMP;
    const members = Object.entries(field.kind === "bool" ? { false: 0, true: 1 } : (field.members ?? {}));
    // An enum may have a second name for a value.
    const firsts = members.filter(([, value], n) => members.findIndex(([, other]) => other === value) === n);
    const ordered = firsts.slice(0, MOST_COLORS).map(([name]) => name);
    const opaque = (color: string) => hexOf(strip([color]).subarray(0, 3));
    const wanted = field.kind === "ref" ? Array.from({ length: chosen?.length ?? REF_COLORS }, () => "") : ordered;
    const given = wanted.map((name, n) => (chosen ? chosen[n] && opaque(chosen[n]) : namedColor(name)));
    const colors = distinct(given, taken.map(opaque)).map((color, n) => chosen?.[n] ?? color);
    this.keys = ordered.map((name, n) => ({ name, color: colors[n] }));
    this.discrete = colors.length > 0;
    this.palette = this.discrete ? strip(colors) : strip(this.ramp, PALETTE_SIZE);
  }

  /** The range only grows, so that a colour doesn't change its meaning with every interval. */
  cover({ low, high, missing }: { low: number; high: number; missing: number }, count: number): void {
    this.hasMissing ||= missing > 0;
    if (missing === count) return;
    // Its ends are round, to two digits of its length.
    const step = this.field.kind === "float" && high > low ? 10 ** Math.floor(Math.log10(high - low) - 1) : 0;
    this.low = Math.min(this.low, step ? Math.floor(low / step + 1e-9) * step : low);
    this.high = Math.max(this.high, step ? Math.ceil(high / step - 1e-9) * step : high);
  }

  /** The `[slope, intercept]` from a frame's code for a value to its index in the palette. */
  indexing(codes: { low: number; scale: number }): [number, number] {
    if (this.discrete) return [1, codes.low];
    if (!(this.high > this.low)) return [0, PALETTE_SIZE / 2];
    const perUnit = (PALETTE_SIZE - 1) / (this.high - this.low);
    return [codes.scale * perUnit, (codes.low - this.low) * perUnit];
  }
}
