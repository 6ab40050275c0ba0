/** The server's routes and the shapes of their answers, as docs/http.md describes them. */

export type Box = [x: number, y: number, width: number, height: number];
export type Value = number | boolean | string | null | (number | null)[];

export interface State {
  status: "running" | "done" | "stopped" | "failed";
  interval: number;
  until: number;
  agents: Record<string, number>;
  kept: [first: number, last: number, step: number][];
  interventions: number;
  steerable: boolean;
  paused: boolean;
  pace: number | null;
  message: string | null;
  /** The condition of `stop_when` that holds where the run has ended. */
  stop: string | null;
}

export interface Parent {
  run: string;
  at: number;
  file: string;
}

export interface Listed {
  id: string;
  name: string;
  file: string;
  dt: number;
  start: string | null;
  seed: string;
  changed: Record<string, string>;
  parent: Parent | null;
  started: number | null;
  modified: number;
  state: State;
}

export interface Listing {
  runs: Listed[];
  damaged: { file: string; message: string }[];
  cluster: boolean;
  basemap: string | null;
  forks: boolean;
  /** Two runs that open compared with each other. */
  pair: [string, string] | null;
}

export const isWorthListing = ({ cluster, runs, damaged }: Listing): boolean =>
  cluster || runs.length + damaged.length > 1;

export interface Field {
  name: string;
  kind: "float" | "int" | "bool" | "enum" | "ref" | "vector" | "label";
  members?: Record<string, number>;
  to?: string;
}

export interface AgentType {
  name: string;
  spatial: boolean;
  show: { color?: unknown; size?: unknown; icon?: unknown; label?: unknown; palette?: unknown };
  fields: Field[];
  /** For the cells of a raster: how x and y change to the next column, and to the next row. */
  cell?: [number, number, number, number];
  /** What is drawn in place of a point. The shapes of edges and areas are those of their `layer`. */
  shape?: "edge" | "area" | "link";
  layer?: string;
}

export interface Space {
  kind: "earth" | "plane" | "grid" | "none";
  width: number;
  height: number;
  wrap: boolean;
}

/** As much of JSON Schema as the controls need. */
export interface Schema {
  type?: string;
  title?: string;
  description?: string;
  enum?: unknown[];
  minimum?: number | null;
  maximum?: number | null;
  exclusiveMinimum?: number | null;
  exclusiveMaximum?: number | null;
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  $ref?: string;
  $defs?: Record<string, Schema>;
}

/** Values with every digit, as the run takes them. Only a parameter can be null. */
export type Texts = Record<string, string | null>;

export interface Run {
  id: string;
  name: string;
  dt: number;
  start: string | null;
  /** From each model time on, the seconds by which summer time, or its end, has moved the clock. */
  clock_changes: [number, number][];
  space: Space;
  types: AgentType[];
  metrics: string[];
  layers: { name: string; kind: string; box: Box; elevation: boolean; credit?: string }[];
  texts: { seed: string; params: Texts };
  params_schema: Schema;
  fixed_params: Record<string, string>;
  enums: Record<string, Record<string, number>>;
  charts: string[];
  gauges: { metric: string; color: string | null }[];
  actions: { label: string; type: string; covers: string[] }[];
  parent: Parent | null;
  state: State;
}

export const axesOf = ({ space }: Run): string[] => (space.kind === "earth" ? ["lon", "lat"] : ["x", "y"]);

export interface Agent {
  id: number;
  type: string;
  row: number;
  fields: Record<string, Value>;
  texts: Record<string, string>;
  pending: number;
  events: { time: number; handler: string; sender: number; value: number | null }[];
}

export interface Track {
  intervals: number[];
  fields: Record<string, Value[]>;
}

export interface Metrics {
  intervals: number[];
  values: Record<string, (number | null)[]>;
  groups?: Record<string, Groups>;
}

export interface Groups {
  by: string;
  /** The metric's value for a group that nobody is in. */
  absent: number | null;
  /** Whether there are groups beyond these. */
  more: boolean;
  lines: { key: string; name: string; values: (number | null)[] }[];
}

export interface Trace {
  id: number;
  times: number[];
  values: (number | null)[];
  thinned: boolean;
}

export interface Series {
  to: number;
  agents: Trace[];
  /** By id, the last interval at which an agent that has been removed was seen. */
  gone?: Record<string, number>;
}

export interface Raster {
  name: string;
  elevation: boolean;
  box: Box;
  width: number;
  height: number;
  low: number;
  high: number;
  cells: Float32Array;
}

/** Polygons or a network. A part is a polygon or a line, and its paths are the polygon's rings or the line itself. */
export interface Outlines {
  name: string;
  kind: string;
  box: Box;
  points: Uint32Array;
  paths: Uint32Array;
  parts: Uint32Array;
  /** For each edge, twice its line, and one more if it runs backwards. Or where each row begins among the parts. */
  features: Uint32Array;
}

export type Command = { action: "pause" | "play" | "step" | "abort" } | { action: "pace"; pace: number | null };

export type Action =
  | { action: "params"; params: Record<string, unknown> }
  | { action: "set"; agents: number[]; fields: Record<string, unknown> }
  | { action: "spawn"; type: string; count: number; fields: Record<string, unknown> }
  | { action: "remove"; agents: number[] }
  | { action: "fire"; label: string; agents: number[] | null; value: number };
/** Sends an action, tells the user of a refusal or a warning, and answers whether the run took it. */
export type Act = (action: Action, refused?: (reason: string) => void) => Promise<boolean>;

export interface Intervention {
  interval: number;
  action: Action | { action: "seed" };
  texts: Texts;
  warning: string | null;
}

export interface Span {
  text: string;
  style?: string;
  agent?: number;
}

/** Of an explanation. The first is its title. */
export interface Line {
  depth: number;
  spans: Span[];
  is_apart: boolean;
}

type Query = Record<string, string | number | null>;

/** The server answered, and said no. Any other failure of a request means that it could not be reached. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function runUrl(run: string, path: (string | number)[] = [], query: Query = {}): string {
  const given = Object.entries(query).flatMap(([key, value]) => (value === null ? [] : [[key, String(value)]]));
  const search = given.length ? `?${new URLSearchParams(given)}` : "";
  return `api/runs/${[run, ...path].map(encodeURIComponent).join("/")}${search}`;
}

async function request(url: string, options?: RequestInit): Promise<Response> {
  const response = await fetch(url, options);
  if (response.ok) return response;
  // The token has changed. In place of the page, the server will give a form for the new one.
  if (response.status === 401) location.reload();
  const { error } = await response.json().catch(() => ({}));
  // A proxy answers for a server that it can't reach, where `fetch` alone would have failed in this way.
  if (!error && response.status >= 502) throw new TypeError("A proxy failed to fetch the answer.");
  throw new Refusal(response.status, error ?? `The server refused the request, with the status ${response.status}.`);
}

export async function getJson<T>(url: string, signal?: AbortSignal): Promise<T> {
  return (await request(url, { signal })).json();
}

export async function getBinary<Header>(url: string, signal?: AbortSignal): Promise<[Header, Uint8Array]> {
  const body = await (await request(url, { signal })).arrayBuffer();
  const length = new DataView(body).getUint32(0, true);
  return [JSON.parse(new TextDecoder().decode(new Uint8Array(body, 4, length))), new Uint8Array(body, 4 + length)];
}

export const getRun = (run: string): Promise<Run> => getJson(runUrl(run));

export const getAgent = (run: string, interval: number, type: string, row: number): Promise<Agent> =>
  getJson(runUrl(run, ["frames", interval, type, row]));

export const getTrack = (run: string, id: number, from: number | null, to: number | null): Promise<Track> =>
  getJson(runUrl(run, ["agents", id], { from, to }));

export async function getJournal(run: string, from: number): Promise<Intervention[]> {
  return (await getJson<{ interventions: Intervention[] }>(runUrl(run, ["interventions"], { from }))).interventions;
}

export async function getRaster(
  run: Run,
  { name, elevation }: Pick<Raster, "name" | "elevation">,
  band: number | null = null,
): Promise<Raster> {
  const [header, data] = await getBinary<Raster>(runUrl(run.id, ["layers", name], { band }));
  return {
    ...header,
    name,
    elevation,
    cells: new Float32Array(data.buffer, data.byteOffset, header.width * header.height),
  };
}

export async function getOutlines(run: Run, layer: Run["layers"][number]): Promise<Outlines> {
  type Key = "points" | "paths" | "parts" | "features";
  type Header = Record<Key, { offset: number; length: number }>;
  const [header, data] = await getBinary<Header>(runUrl(run.id, ["layers", layer.name]));
  const array = (key: Key) => new Uint32Array(data.buffer, data.byteOffset + header[key].offset, header[key].length);
  return {
    ...layer,
    points: array("points"),
    paths: array("paths"),
    parts: array("parts"),
    features: array("features"),
  };
}

function post(run: string, route: string, body: object, signal?: AbortSignal): Promise<Response> {
  const headers = { "Content-Type": "application/json" };
  return request(runUrl(run, [route]), { method: "POST", headers, body: JSON.stringify(body), signal });
}

export async function steer(run: string, command: Command): Promise<void> {
  await post(run, "control", command);
}

export async function intervene(run: string, action: Action): Promise<Intervention> {
  return (await post(run, "interventions", action)).json();
}

export async function explain(run: string, agent: number, at: number, signal: AbortSignal): Promise<Line[]> {
  return (await (await post(run, "explanations", { agent, at }, signal)).json()).lines;
}

/** Answers with the child's id. */
export async function fork(run: string, at: number): Promise<string> {
  return (await (await post(run, "forks", { at })).json()).id;
}
