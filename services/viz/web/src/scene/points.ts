/** Draws each type's markers or cells with one GPU command, straight from a frame's bytes. */

import { Cartesian3, Cartesian4, ComponentDatatype, PrimitiveType } from "@cesium/engine";
import type { Look, Looks } from "../agent-styles";
import type { Frame, Population } from "../frames";
import type { Icon } from "../icons";
import type { Facings } from "./facings";
import fragment from "./points.fragment.glsl";
import vertex from "./points.vertex.glsl";
import type { Projector } from "./projector";
import type { Drawing, Held, Renderer } from "./renderer";

const attributes = { a_position: 0, a_motion: 1, a_color: 2, a_alt: 3, a_size: 4, a_facing: 5, a_feature: 6 };
const SPRITE_PX = 128;
const LARGEST_SIZE_PX = 40;
/** Over cells, areas and lines. */
const MARKER_LEVEL = 3;

export const clampSize = (size: number | null): number => Math.min(Math.max(size ?? 1, 1), LARGEST_SIZE_PX);

/** Whether any of them is drawn as a marker or a cell. */
export const hasMarkers = ({ count, features }: Population, { shape }: Look): boolean =>
  (shape ? (features?.others ?? 0) : count) > 0;

export class Points {
  private frame: Frame | null = null;
  private uploaded: Frame | null = null;
  private buffer: Held | null = null;
  private arrays: (Held | null)[] = [];

  constructor(
    private readonly renderer: Renderer,
    private readonly looks: Looks,
    private readonly facings: Facings[],
  ) {}

  show(frame: Frame): void {
    this.frame = frame;
  }

  drawings(screen: Projector): Drawing[] {
    const { frame } = this;
    if (!frame) return [];
    if (frame !== this.uploaded) this.upload(frame);
    return frame.types.flatMap((population, index) => {
      const [look, vertexArray] = [this.looks.types[index], this.arrays[index]];
      if (!vertexArray || !look.visible || look.model) return [];
      return {
        level: look.cell ? -look.cell : MARKER_LEVEL - (look.dimmed ? 0.5 : 0),
        primitiveType: PrimitiveType.POINTS,
        vertexArray,
        count: population.count,
        shader: { vertex, fragment, attributes },
        flags: {
          CELL: look.cell && !look.type.cell,
          PATCH: look.cell && look.type.cell,
          TURNS: look.icon.facing === "turns",
          FLIPS: look.icon.facing === "flips",
        },
        uniforms: this.uniforms(frame, population, look, screen),
      };
    });
  }

  private upload(frame: Frame): void {
    const { renderer } = this;
    for (const array of this.arrays) array?.destroy();
    this.buffer?.destroy();
    this.buffer = frame.data.length ? renderer.buffer(frame.data, true) : null;
    const column = (array: { offset: number } | null, componentsPerAttribute: number, componentDatatype: number) =>
      array
        ? { vertexBuffer: this.buffer, offsetInBytes: array.offset, componentsPerAttribute, componentDatatype }
        : { value: Array(componentsPerAttribute).fill(0) };
    this.arrays = frame.types.map((population, index) => {
      const { position, motion, color, alt, sizes, features } = population;
      const [look, facing] = [this.looks.types[index], this.facings[index].rows];
      if (!hasMarkers(population, look)) return null;
      return renderer.vertices([
        column(position, 4, ComponentDatatype.UNSIGNED_SHORT),
        column(motion, 2, ComponentDatatype.SHORT),
        column(color, 1, ComponentDatatype.UNSIGNED_SHORT),
        column(alt, 1, ComponentDatatype.UNSIGNED_SHORT),
        sizes
          ? { vertexBuffer: renderer.buffer(Float32Array.from(sizes, clampSize)), componentsPerAttribute: 1 }
          : { value: [clampSize(look.size)] },
        facing
          ? { vertexBuffer: renderer.buffer(facing), componentsPerAttribute: 2 }
          : column(motion, 2, ComponentDatatype.SHORT),
        look.shape && features ? column(features, 2, ComponentDatatype.UNSIGNED_SHORT) : { value: [65535, 65535] },
      ]);
    });
    this.uploaded = frame;
  }

  private uniforms(frame: Frame, population: Population, look: Look, screen: Projector): object {
    const { motion, alt, ids } = population;
    const cellPx = look.cell * screen.surface.pixelsPerUnit(screen.focus);
    return {
      ...this.renderer.placing(frame.box, population, look, screen),
      u_steps: new Cartesian3(motion?.scale ?? 0, alt?.low ?? 0, alt?.scale ?? 0),
      u_marker: new Cartesian3(look.icon.spread, cellPx, !ids && frame.interval < (frame.from ?? 0) ? -1 : 1),
      u_sides: new Cartesian4(...(look.type.cell ?? [0, 0, 0, 0]).map((side) => side * look.cell)),
      u_icon: this.sprite(look.icon),
    };
  }

  /** The icon in white, to be tinted, with a dark outline that lifts it off any ground. */
  private sprite(icon: Icon): Held {
    return this.renderer.once(icon, () => {
      const source = Object.assign(document.createElement("canvas"), { width: SPRITE_PX, height: SPRITE_PX });
      const pen = source.getContext("2d") as CanvasRenderingContext2D;
      const path = new Path2D(icon.path);
      pen.setTransform(SPRITE_PX / 25, 0, 0, SPRITE_PX / 25, SPRITE_PX / 50, SPRITE_PX / 50);
      Object.assign(pen, { fillStyle: "#fff", strokeStyle: "#1a1a1ae0", lineWidth: 2.6, lineJoin: "round" });
      pen.stroke(path);
      pen.fill(path);
      return this.renderer.image(source);
    });
  }
}
