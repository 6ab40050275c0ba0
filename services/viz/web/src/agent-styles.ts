/** How each type of agent and each kind of log record is drawn: as the model says, or else as suits it. */

import type { AgentType, Run } from "./api";
import { cycle, distinct, NO_FIELD, namedColor, Scale, SIGNALS } from "./colors";
import type { Frame } from "./frames";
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
  /** Whether it lacks the field that the user colours by. */
  dimmed = false;
  private readonly ownColor: string;
  /** The model's own colours for the field that it shows. */
  readonly palette?: string[];
  /** What the model asked for that can't be done. */
  readonly complaint: string = "";

  constructor(
    readonly type: AgentType,
    spareColor: string,
    private readonly space: Run["space"],
  ) {
    const { color, icon, palette } = type.show;
    this.shape = icon === undefined || type.shape === "link" ? type.shape : undefined;
    const constant = color !== undefined && !type.fields.some((field) => field.name === color);
    const valid = constant && isColor(color);
    this.ownColor = valid ? (namedColor(color) ?? color) : spareColor;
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

  /** Of all its agents, where no scale gives each its own. */
  get color(): string {
    return this.dimmed ? NO_FIELD : this.ownColor;
  }

  suit(count: number, crowd: number): void {
    const { icon, size } = this.type.show;
    const isModel = String(icon).startsWith("data:");
    const named: Icon | undefined = isModel ? ARROW : ICONS.get(String(icon));
    const hasCell = (this.space.kind === "grid" || this.type.cell !== undefined) && !this.shape;
    const fillsCell = hasCell && !named && size === undefined;
    // Each further type is inset, so that all who share a cell show.
    this.cell = fillsCell ? Math.max(1 - 0.25 * (this.rank ?? 0), 0.3) : 0;
    this.icon = fillsCell ? SQUARE : count <= MOST_ICONS ? (named ?? DOT) : DOT;
    this.size = typeof size === "number" ? size : Math.min(Math.max(260 / Math.sqrt(crowd), 1), 10);
    const widest = this.shape === "link" ? 1.5 : 3;
    this.width = typeof size === "number" ? size : Math.min(Math.max(120 / Math.sqrt(count), 1), widest);
    this.model = isModel && !this.shape && this.space.kind === "earth" && count <= MOST_MODELS ? String(icon) : null;
  }
}

export class Looks {
  readonly types: Look[];
  readonly kinds = new Map<string, { color: string; visible: boolean }>();
  private readonly scales = new Map<string, Scale>();

  constructor(run: Run) {
    const drawn = run.types.filter((type) => type.spatial || type.shape);
    const colors = distinct(drawn.map(() => undefined));
    this.types = drawn.map((type, index) => new Look(type, colors[index], run.space));
  }

  /** Runs that stand side by side have a frame each, and the same colours and sizes. */
  suit(frames: Frame[]): void {
    const counts = this.types.map((_, index) => Math.max(...frames.map(({ types }) => types[index].count)));
    const crowd = counts.reduce((sum, count, index) => sum + (this.types[index].shape ? 0 : count), 0);
    for (const index of [...counts.keys()].sort((a, b) => counts[b] - counts[a])) {
      if (counts[index])
        this.types[index].rank ??= this.types.filter(({ rank, shape }) => rank !== null && !shape).length;
    }
    const used = new Set<Scale>();
    this.types.forEach((look, index) => {
      look.suit(counts[index], crowd);
      const populations = frames.map(({ types }) => types[index]);
      const field = look.type.fields.find(({ name }) => name === populations[0].color?.field);
      look.scale = null;
      look.dimmed = !field && frames[0].wish.color !== null;
      if (!field || look.rank === null) return;
      // Types that have a field and its colours in common share a scale.
      const palette = field.name === look.type.show.color ? look.palette : undefined;
      const key = JSON.stringify([field, palette]);
      const taken = () => [...used].flatMap(({ keys }) => keys.map(({ color }) => color));
      look.scale = this.scales.get(key) ?? new Scale(field, taken(), palette);
      used.add(look.scale);
      this.scales.set(key, look.scale);
      for (const { color, count } of populations) if (color) look.scale.cover(color, count);
    });
    for (const [kind] of frames.flatMap(({ log }) => Object.entries(log.counts).sort(([, a], [, b]) => b - a))) {
      if (!this.kinds.has(kind)) this.kinds.set(kind, { color: cycle(SIGNALS, this.kinds.size), visible: true });
    }
  }
}
