/** Reads the JSON Schema of a model's parameters: which control suits each, and how its values are written. */

import type { Run, Schema } from "./api";

export type Control = { description: string; nullable: boolean } & (
  | { kind: "switch" | "text" | "literal" }
  | { kind: "choice"; options: [name: string, value: unknown][] }
  | { kind: "number"; slider: { min: number; max: number; step: number } | null }
);

export function controlOf(run: Run, name: string): Control {
  const declared = run.params_schema.properties?.[name] ?? {};
  const cases = declared.anyOf?.filter(({ type }) => type !== "null") ?? [declared];
  const common = { description: declared.description ?? "", nullable: cases.length < (declared.anyOf?.length ?? 0) };
  const only: Schema = cases.length === 1 ? cases[0] : {};
  const schema = run.params_schema.$defs?.[only.$ref?.split("/").at(-1) ?? ""] ?? only;

  const values = schema.enum ?? (schema.type === "boolean" && common.nullable ? [true, false] : null);
  if (values) {
    const members = Object.entries(run.enums[schema.title ?? ""] ?? {});
    const nameOf = (value: unknown) => members.find(([, number]) => number === value)?.[0] ?? String(value ?? "–");
    const all = common.nullable ? [null, ...values] : values;
    return { ...common, kind: "choice", options: all.map((value) => [nameOf(value), value]) };
  }
  if (schema.type === "integer" || schema.type === "number")
    return { ...common, kind: "number", slider: sliderOf(schema) };
  return { ...common, kind: schema.type === "boolean" ? "switch" : schema.type === "string" ? "text" : "literal" };
}

/** Only between two limits, and in round steps that lie within them. */
function sliderOf({ type, minimum, maximum, exclusiveMinimum, exclusiveMaximum }: Schema) {
  const [low, high] = [minimum ?? exclusiveMinimum, maximum ?? exclusiveMaximum];
  if (low == null || high == null || !(high > low)) return null;
  const step = Math.max(10 ** (Math.floor(Math.log10(high - low)) - 2), type === "integer" ? 1 : 0);
  const first = minimum == null ? Math.floor(low / step + 1e-9) + 1 : Math.ceil(low / step - 1e-9);
  const last = maximum == null ? Math.ceil(high / step - 1e-9) - 1 : Math.floor(high / step + 1e-9);
  const tidy = (value: number) => Number(value.toPrecision(15));
  return { min: tidy(first * step), max: tidy(last * step), step: tidy(step) };
}

/**
 * Reads a list or a table that was typed as JSON, or else leaves the text for the run to read.
 * A number that a page can't hold goes as text, which the run takes for a number too.
 */
export function readLiteral(text: string): unknown {
  const token = /"(?:\\.|[^"\\])*"|-?(?:[\d.][\d.eE+-]*|Infinity|inf|NaN|nan)/g;
  const exact = text.replace(token, (found) => (/^-?(\d{16,}|[a-z]+)$/i.test(found) ? `"${found}"` : found));
  try {
    return JSON.parse(exact);
  } catch {
    return text;
  }
}
