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

/** For more things than a palette has colours. */
export const numberedColor = (n: number): string => `hsl(${(n * 137.5) % 360} 75% 66%)`;

/** Colours as pixels: blended from one to the next over `width`, or one pixel each. */
export function strip(colors: string[], width?: number): Uint8ClampedArray {
  const pen = new OffscreenCanvas(width ?? colors.length, 1).getContext("2d", { willReadFrequently: true });
  if (!pen) throw new Error("This browser can't draw on a canvas.");
  const gradient = pen.createLinearGradient(0, 0, pen.canvas.width, 0);
  colors.forEach((color, index) => {
    if (width) gradient.addColorStop(index / (colors.length - 1), color);
    pen.fillStyle = width ? gradient : color;
    pen.fillRect(width ? 0 : index, 0, width ?? 1, 1);
  });
  return pen.getImageData(0, 0, pen.canvas.width, 1).data;
}

export const PALETTE_SIZE = 256;

export class Scale {
  /** Named values and their colours. Empty for a quantity, and for ids, which are too many to list. */
  readonly keys: { name: string; value: number; color: string }[];
  /** Whether a value, modulo the palette's size, is its own index. Otherwise the palette spans `low` to `high`. */
  readonly discrete: boolean;
  readonly palette: Uint8ClampedArray;
  /** A quantity's colours, from low to high. */
  readonly ramp: string[];
  low = Infinity;
  high = -Infinity;

  /** `taken` is the number of colours that other fields in the picture use. `chosen` are the model's own. */
  constructor(
    readonly field: Field,
    taken: number,
    chosen?: string[],
  ) {
    this.ramp = chosen ?? RAMP;
    const members = Object.entries(field.kind === "bool" ? { false: 0, true: 1 } : (field.members ?? {}));
    this.keys = members.map(([name, value], n) => ({
      name,
      value,
      color: chosen ? cycle(chosen, n) : (namedColor(name) ?? cycle(CATEGORIES, taken + n)),
    }));
    this.discrete = members.length > 0 || field.kind === "ref";
    const colors = Array.from({ length: PALETTE_SIZE }, (_, n) => numberedColor(n));
    for (const { value, color } of this.keys) colors[value & (PALETTE_SIZE - 1)] = color;
    this.palette = this.discrete ? strip(colors) : strip(this.ramp, PALETTE_SIZE);
  }

  /** The range only grows, so that a colour doesn't change its meaning with every interval. */
  cover(low: number, high: number): void {
    // Its ends are round, to two digits of its length.
    const step = this.field.kind === "float" && high > low ? 10 ** Math.floor(Math.log10(high - low) - 1) : 0;
    this.low = Math.min(this.low, step ? Math.floor(low / step + 1e-9) * step : low);
    this.high = Math.max(this.high, step ? Math.ceil(high / step - 1e-9) * step : high);
  }

  /** The `[slope, intercept]` from a frame's code for a value to its index in the palette. */
  indexing(codes: { low: number; scale: number }): [number, number] {
    if (this.discrete) return [codes.scale, codes.low & (PALETTE_SIZE - 1)];
    if (!(this.high > this.low)) return [0, PALETTE_SIZE / 2];
    const perUnit = (PALETTE_SIZE - 1) / (this.high - this.low);
    return [codes.scale * perUnit, (codes.low - this.low) * perUnit];
  }
}
