/**
 * Draws each type of agent with one GPU command, straight from a frame's bytes.
 *
 * Cesium's public point collections need a loop over the agents, and 400 ms for a million. Its renderer is exported
 * but private, so it has no types and may change with any release: every use of it is in this file.
 */

import {
  BlendingState,
  Buffer,
  BufferUsage,
  Cartesian3,
  Cartesian4,
  ComponentDatatype,
  DrawCommand,
  Matrix4,
  Pass,
  PixelDatatype,
  PixelFormat,
  PrimitiveType,
  RenderState,
  Sampler,
  ShaderProgram,
  ShaderSource,
  Texture,
  TextureMinificationFilter,
  VertexArray,
} from "@cesium/engine";
import type { Look, Looks } from "../agent-styles";
import { PALETTE_SIZE, strip } from "../colors";
import type { Frame, Population } from "../frames";
import type { Icon } from "../icons";
import type { Facings } from "./facings";
import fragmentShader from "./points.fragment.glsl";
import vertexShader from "./points.vertex.glsl";
import { OPENING_PX, Projector } from "./projector";
import type { Surface } from "./surface";

// biome-ignore lint/suspicious/noExplicitAny: the renderer has no published types
type Private = any;

declare module "@cesium/engine" {
  export const Buffer: Private;
  export const BufferUsage: Private;
  export const DrawCommand: Private;
  export const Pass: Private;
  export const RenderState: Private;
  export const Sampler: Private;
  export const ShaderProgram: Private;
  export const ShaderSource: Private;
  export const Texture: Private;
  export const VertexArray: Private;
}

const ATTRIBUTES = { a_position: 0, a_motion: 1, a_color: 2, a_alt: 3, a_size: 4, a_facing: 5 };
const SPRITE_PX = 128;
const LARGEST_SIZE_PX = 40;

export const clampSize = (size: number | null): number => Math.min(Math.max(size ?? 1, 1), LARGEST_SIZE_PX);

export class Points {
  /** How much of the agents' motion is still to go, from 1 to 0. */
  lag = 0;
  private frame: Frame | null = null;
  private uploaded: Frame | null = null;
  private buffer: Private;
  private arrays: Private[] = [];
  private readonly context: Private;
  private readonly made = new Map<unknown, Private>();

  constructor(
    private readonly surface: Surface,
    private readonly looks: Looks,
    private readonly facings: Facings[],
  ) {
    this.context = (surface.scene as Private).context;
    surface.scene.primitives.add(this);
  }

  show(frame: Frame): void {
    this.frame = frame;
  }

  /** Cesium calls this for each picture. */
  update(frameState: Private): void {
    const { frame } = this;
    if (!frame || !frameState.passes.render) return;
    if (frame !== this.uploaded) this.upload(frame);
    const screen = new Projector(this.surface);
    const commands = frame.types.flatMap((population, index) => {
      const look = this.looks.types[index];
      if (!population.count || !look.visible || look.model) return [];
      const command = new DrawCommand({
        // The overlay pass has no depth, so no ridge and no coarse tile of terrain can bury an agent.
        pass: Pass.OVERLAY,
        primitiveType: PrimitiveType.POINTS,
        vertexArray: this.arrays[index],
        count: population.count,
        shaderProgram: this.program(look),
        renderState: RenderState.fromCache({ blending: BlendingState.PRE_MULTIPLIED_ALPHA_BLEND }),
        uniformMap: Object.fromEntries(
          Object.entries(this.uniforms(frame, population, look, screen)).map(([name, value]) => [name, () => value]),
        ),
      });
      return [{ command, cell: look.cell }];
    });
    frameState.commandList.push(...commands.sort((a, b) => b.cell - a.cell).map(({ command }) => command));
  }

  isDestroyed(): boolean {
    return false;
  }

  private upload(frame: Frame): void {
    const { context } = this;
    const create = (typedArray: ArrayBufferView) =>
      Buffer.createVertexBuffer({ context, typedArray, usage: BufferUsage.STREAM_DRAW });
    for (const array of this.arrays) array?.destroy();
    this.buffer?.destroy();
    this.buffer = frame.data.length ? Object.assign(create(frame.data), { vertexArrayDestroyable: false }) : null;
    const column = (array: { offset: number } | null, componentsPerAttribute: number, componentDatatype: number) =>
      array
        ? { vertexBuffer: this.buffer, offsetInBytes: array.offset, componentsPerAttribute, componentDatatype }
        : { value: Array(componentsPerAttribute).fill(0) };
    this.arrays = frame.types.map(({ count, position, motion, color, alt, sizes }, index) => {
      if (!count) return null;
      const facing = this.facings[index].rows;
      const attributes = [
        column(position, 4, ComponentDatatype.UNSIGNED_SHORT),
        column(motion, 2, ComponentDatatype.SHORT),
        column(color, 1, ComponentDatatype.UNSIGNED_SHORT),
        column(alt, 1, ComponentDatatype.UNSIGNED_SHORT),
        sizes
          ? { vertexBuffer: create(Float32Array.from(sizes, clampSize)), componentsPerAttribute: 1 }
          : { value: [clampSize(this.looks.types[index].size)] },
        facing
          ? { vertexBuffer: create(facing), componentsPerAttribute: 2 }
          : column(motion, 2, ComponentDatatype.SHORT),
      ];
      return new VertexArray({ context, attributes });
    });
    this.uploaded = frame;
  }

  private uniforms(frame: Frame, { motion, color, alt, ids }: Population, look: Look, screen: Projector): object {
    const { surface } = this;
    const [x, y, width, height] = frame.box;
    const origin = surface.origin(frame.box);
    const cellPx = look.cell * surface.pixelsPerUnit(screen.focus);
    const zoom = (screen.focus * surface.extent) / OPENING_PX;
    const [slope, intercept] = color && look.scale ? look.scale.indexing(color) : [0, 0];
    const shared = {
      u_matrix: Matrix4.multiply(screen.matrix, origin, new Matrix4()),
      u_box: new Cartesian4(width, height, motion?.scale ?? 0, look.cell ? 0 : this.lag),
      u_marker: new Cartesian4(zoom, look.icon.spread, cellPx, surface.scene.canvas.width / screen.width),
      u_coding: new Cartesian3(slope, intercept, !ids && frame.interval < (frame.from ?? 0) ? -1 : 1),
      u_sides: new Cartesian4(...(look.type.cell ?? [0, 0, 0, 0]).map((side) => side * look.cell)),
      u_palette: this.palette(look),
      u_icon: this.sprite(look.icon),
    };
    if (surface.board) return shared;

    const { ground } = surface;
    const [lon, lat] = [x + width / 2, y + height / 2];
    const [west, south, across, up] = ground?.box ?? [0, 0, 1, 1];
    const [columns, rows] = [ground?.width ?? 1, ground?.height ?? 1];
    const toLocal = Matrix4.inverseTransformation(origin, new Matrix4());
    const radians = (lat * Math.PI) / 180;
    return {
      ...shared,
      u_middle: new Cartesian4(Math.sin(radians), Math.cos(radians), alt?.low ?? 0, alt?.scale ?? 0),
      u_eye: Matrix4.multiplyByPoint(toLocal, surface.scene.camera.positionWC, new Cartesian3()),
      u_groundCell: new Cartesian4(lon - west - across / 2, lat - south - up / 2, columns / across, rows / up),
      u_ground: this.once("ground", () =>
        this.texture(columns, rows, ground?.heights ?? new Float32Array(1), PixelFormat.RED, PixelDatatype.FLOAT),
      ),
    };
  }

  private program(look: Look): Private {
    const flags = {
      EARTH: !this.surface.board,
      WRAP: this.surface.wrap,
      CELL: look.cell && !look.type.cell,
      PATCH: look.cell && look.type.cell,
      TURNS: look.icon.facing === "turns",
      FLIPS: look.icon.facing === "flips",
    };
    const defines = Object.entries(flags).flatMap(([name, on]) => (on ? [name] : []));
    return this.once(`program ${defines}`, () =>
      ShaderProgram.fromCache({
        context: this.context,
        vertexShaderSource: new ShaderSource({ defines, sources: [vertexShader] }),
        fragmentShaderSource: new ShaderSource({ defines, sources: [fragmentShader] }),
        attributeLocations: ATTRIBUTES,
      }),
    );
  }

  private palette({ scale, color }: Look): Private {
    return this.once(scale ?? color, () => {
      const pixels = new Uint8Array(scale?.palette ?? strip([color, color], PALETTE_SIZE));
      return this.texture(PALETTE_SIZE, 1, pixels, PixelFormat.RGBA, PixelDatatype.UNSIGNED_BYTE);
    });
  }

  /** The icon in white, to be tinted, with a dark outline that lifts it off any ground. */
  private sprite(icon: Icon): Private {
    return this.once(icon, () => {
      const source = Object.assign(document.createElement("canvas"), { width: SPRITE_PX, height: SPRITE_PX });
      const pen = source.getContext("2d") as CanvasRenderingContext2D;
      const path = new Path2D(icon.path);
      pen.setTransform(SPRITE_PX / 25, 0, 0, SPRITE_PX / 25, SPRITE_PX / 50, SPRITE_PX / 50);
      Object.assign(pen, { fillStyle: "#fff", strokeStyle: "#1a1a1ae0", lineWidth: 2.6, lineJoin: "round" });
      pen.stroke(path);
      pen.fill(path);
      const texture = new Texture({ context: this.context, source, preMultiplyAlpha: true });
      texture.generateMipmap();
      texture.sampler = new Sampler({ minificationFilter: TextureMinificationFilter.LINEAR_MIPMAP_LINEAR });
      return texture;
    });
  }

  private texture(
    width: number,
    height: number,
    arrayBufferView: ArrayBufferView,
    pixelFormat: number,
    pixelDatatype: number,
  ): Private {
    const source = { width, height, arrayBufferView };
    return new Texture({
      context: this.context,
      source,
      pixelFormat,
      pixelDatatype,
      flipY: false,
      sampler: Sampler.NEAREST,
    });
  }

  private once(key: unknown, make: () => Private): Private {
    if (!this.made.has(key)) this.made.set(key, make());
    return this.made.get(key);
  }
}
