/** How each type of agent and each kind of log record is drawn: as the model says, or else as suits it. */

import type { AgentType, Run } from "./api";
import { CATEGORIES, cycle, namedColor, Scale, SIGNALS } from "./colors";
import type { Frame, Population } from "./frames";
import { ARROW, DOT, ICONS, type Icon, SQUARE } from "./icons";

/** Beyond this many agents on the screen, shapes can't be told apart. */
const MOST_ICONS = 20_000;
const MOST_MODELS = 500;

const isColor = (value: unknown): value is string => typeof value === "string" && CSS.supports("color", value);

export class Look {
  visible = true;
  /** Its place among the types that have had any agents, or null. A base class often has none of its own. */
  rank: number | null = null;
  scale: Scale | null = null;
  icon = DOT;
  /** A marker's diameter in pixels, in the opening view. */
  size = 8;
  /** The share of a grid's or a raster's cell that an agent fills, or 0 for a marker. */
  cell = 0;
  /** The glTF model that stands for each agent, as a data URL. */
  model: string | null = null;
  /** What is drawn in place of markers, and its lines' width in pixels in the opening view. */
  readonly shape: AgentType["shape"];
  width = 1;
  readonly color: string;
  /** The model's own colours for the field that it shows. */
  readonly palette?: string[];
  /** What the model asked for that can't be done. */
  readonly complaint: string = "";

  constructor(
    readonly type: AgentType,
    index: number,
    private readonly space: Run["space"],
  ) {
    const { color, icon, palette } = type.show;
    this.shape = icon === undefined || type.shape === "link" ? type.shape : undefined;
    const constant = color !== undefined && !type.fields.some((field) => field.name === color);
    const valid = constant && isColor(color);
    this.color = valid ? (namedColor(color) ?? color) : cycle(CATEGORIES, index);
    if (constant && !valid) this.complaint = `${JSON.stringify(color)} is neither a field nor a colour.`;
    if (Array.isArray(palette) && palette.length > 1 && palette.every(isColor)) {
      this.palette = palette.map((each) => namedColor(each) ?? each);
    } else if (palette !== undefined) {
      this.complaint = `A palette is a list of two or more colours, and ${JSON.stringify(palette)} is not.`;
    }
    if (icon !== undefined && !ICONS.has(String(icon)) && !String(icon).startsWith("data:")) {
      this.complaint = `There is no icon ${JSON.stringify(icon)}. Choose from ${[...ICONS.keys()].join(", ")}.`;
    }
  }

  suit(population: Population, crowd: number): void {
    const { icon, size } = this.type.show;
    const isModel = String(icon).startsWith("data:");
    const named: Icon | undefined = isModel ? ARROW : ICONS.get(String(icon));
    const hasCell = (this.space.kind === "grid" || this.type.cell !== undefined) && !this.shape;
    const fillsCell = hasCell && !named && size === undefined;
    // Each further type is inset, so that all who share a cell show.
    this.cell = fillsCell ? Math.max(1 - 0.25 * (this.rank ?? 0), 0.3) : 0;
    this.icon = fillsCell ? SQUARE : population.count <= MOST_ICONS ? (named ?? DOT) : DOT;
    this.size = typeof size === "number" ? size : Math.min(Math.max(260 / Math.sqrt(crowd), 1), 10);
    const widest = this.shape === "link" ? 1.5 : 3;
    this.width = typeof size === "number" ? size : Math.min(Math.max(120 / Math.sqrt(population.count), 1), widest);
    this.model =
      isModel && !this.shape && this.space.kind === "earth" && population.count <= MOST_MODELS ? String(icon) : null;
  }
}

export class Looks {
  readonly types: Look[];
  readonly kinds = new Map<string, { color: string; visible: boolean }>();
  private readonly scales = new Map<string, Scale>();

  constructor(run: Run) {
    this.types = run.types
      .filter((type) => type.spatial || type.shape)
      .map((type, index) => new Look(type, index, run.space));
  }

  suit(frame: Frame): void {
    const crowd = frame.types.reduce((sum, { count }, index) => sum + (this.types[index].shape ? 0 : count), 0);
    for (const { name, count } of frame.types.toSorted((a, b) => b.count - a.count)) {
      const look = this.types.find(({ type }) => type.name === name);
      if (look && count) look.rank ??= this.types.filter(({ rank, shape }) => rank !== null && !shape).length;
    }
    const used = new Set<Scale>();
    frame.types.forEach((population, index) => {
      const look = this.types[index];
      look.suit(population, crowd);
      const { color, count } = population;
      const field = look.type.fields.find(({ name }) => name === color?.field);
      look.scale = null;
      if (!field || !color || look.rank === null) return;
      // Types that have a field and its colours in common share a scale.
      const palette = field.name === look.type.show.color ? look.palette : undefined;
      const key = JSON.stringify([field, palette]);
      look.scale = this.scales.get(key) ?? new Scale(field, [...used].flatMap(({ keys }) => keys).length, palette);
      used.add(look.scale);
      this.scales.set(key, look.scale);
      if (count) look.scale.cover(color.low, color.high);
    });
    for (const [kind] of Object.entries(frame.log.counts).sort(([, a], [, b]) => b - a)) {
      if (!this.kinds.has(kind)) this.kinds.set(kind, { color: cycle(SIGNALS, this.kinds.size), visible: true });
    }
  }
}
