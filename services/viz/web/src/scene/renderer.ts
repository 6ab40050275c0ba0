/**
 * Gives the GPU its commands for each picture, and holds what the drawing of markers and of shapes have in common.
 *
 * Cesium's public collections need a loop over the agents, and 400 ms for a million. Its renderer is exported but
 * private, so it has no types and may change with any release: every use of it is in this file.
 */

import {
  BlendingState,
  Buffer,
  BufferUsage,
  Cartesian2,
  Cartesian3,
  Cartesian4,
  DrawCommand,
  IndexDatatype,
  Matrix4,
  Pass,
  PixelDatatype,
  PixelFormat,
  PolygonPipeline,
  type PrimitiveType,
  RenderState,
  Sampler,
  ShaderProgram,
  ShaderSource,
  Texture,
  TextureMinificationFilter,
  VertexArray,
} from "@cesium/engine";
import type { Look } from "../agent-styles";
import type { Box } from "../api";
import { strip } from "../colors";
import type { Population } from "../frames";
import placing from "./placing.glsl";
import { OPENING_PX, Projector } from "./projector";
import type { Surface } from "./surface";

// biome-ignore lint/suspicious/noExplicitAny: the renderer has no published types
type Private = any;

declare module "@cesium/engine" {
  export const Buffer: Private;
  export const BufferUsage: Private;
  export const DrawCommand: Private;
  export const Pass: Private;
  export const PolygonPipeline: Private;
  export const RenderState: Private;
  export const Sampler: Private;
  export const ShaderProgram: Private;
  export const ShaderSource: Private;
  export const Texture: Private;
  export const VertexArray: Private;
}

/** A buffer, a texture or the like. */
export type Held = { destroy(): void };

export interface Shader {
  vertex: string;
  fragment: string;
  attributes: Record<string, number>;
}

export interface Drawing {
  /** Higher ones are drawn over lower ones. */
  level: number;
  primitiveType: PrimitiveType;
  vertexArray: Held;
  count?: number;
  shader: Shader;
  flags: Record<string, unknown>;
  uniforms: object;
}

/** The corners of a polygon's triangles. `holes` says where each hole begins among the points. */
export const triangulate = (points: { x: number; y: number }[], holes: number[]): number[] =>
  PolygonPipeline.triangulate(points, holes);

export class Renderer {
  /** How much of the agents' motion is still to go, from 1 to 0. */
  lag = 0;
  /** While the globe loads unseen, drawing a city's streets in each picture would only delay it. */
  isIdle = false;
  readonly drawers: { drawings(screen: Projector): Drawing[] }[] = [];
  private readonly context: Private;
  private readonly made = new Map<unknown, Private>();

  constructor(readonly surface: Surface) {
    this.context = (surface.scene as Private).context;
    surface.scene.primitives.add(this);
  }

  /** Cesium calls this for each picture. */
  update(frameState: Private): void {
    if (this.isIdle || !frameState.passes.render) return;
    const screen = new Projector(this.surface);
    const drawings = this.drawers.flatMap((drawer) => drawer.drawings(screen)).sort((a, b) => a.level - b.level);
    for (const { primitiveType, vertexArray, count, shader, flags, uniforms } of drawings) {
      const command = new DrawCommand({
        // The overlay pass has no depth, so no ridge and no coarse tile of terrain can bury an agent.
        pass: Pass.OVERLAY,
        primitiveType,
        vertexArray,
        count,
        shaderProgram: this.program(shader, flags),
        renderState: RenderState.fromCache({ blending: BlendingState.PRE_MULTIPLIED_ALPHA_BLEND }),
        uniformMap: Object.fromEntries(Object.entries(uniforms).map(([name, value]) => [name, () => value])),
      });
      frameState.commandList.push(command);
    }
  }

  isDestroyed(): boolean {
    return false;
  }

  /** The uniforms of placing.glsl, for offsets from the middle of `box`. */
  placing(box: Box, { color }: Population, look: Look, screen: Projector): object {
    const { surface } = this;
    const [x, y, width, height] = box;
    const origin = surface.origin(box);
    const shared = {
      u_matrix: Matrix4.multiply(screen.matrix, origin, new Matrix4()),
      u_box: new Cartesian2(width, height),
      u_lag: look.cell ? 0 : this.lag,
      u_zoom: new Cartesian2((screen.focus * surface.extent) / OPENING_PX, surface.scene.canvas.width / screen.width),
      u_coding: new Cartesian2(...(color && look.scale ? look.scale.indexing(color) : [0, 0])),
      u_palette: this.palette(look),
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
      u_middle: new Cartesian2(Math.sin(radians), Math.cos(radians)),
      u_eye: Matrix4.multiplyByPoint(toLocal, surface.scene.camera.positionWC, new Cartesian3()),
      u_groundCell: new Cartesian4(lon - west - across / 2, lat - south - up / 2, columns / across, rows / up),
      u_ground: this.once("ground", () =>
        this.texture(columns, rows, ground?.heights ?? new Float32Array(1), PixelFormat.RED),
      ),
    };
  }

  /** Unless it is `shared`, it goes when its vertex array does. */
  buffer(typedArray: ArrayBufferView, shared = false): Held {
    const buffer = Buffer.createVertexBuffer({ context: this.context, typedArray, usage: BufferUsage.STREAM_DRAW });
    return Object.assign(buffer, { vertexArrayDestroyable: !shared });
  }

  vertices(attributes: object[]): Held {
    return new VertexArray({ context: this.context, attributes });
  }

  /** Vertices that have nothing but their numbers. */
  numbered(typedArray: Uint32Array): Held {
    const { context } = this;
    const [usage, indexDatatype] = [BufferUsage.STATIC_DRAW, IndexDatatype.UNSIGNED_INT];
    const indexBuffer = Buffer.createIndexBuffer({ context, typedArray, usage, indexDatatype });
    return new VertexArray({ context, attributes: [{ value: [0] }], indexBuffer });
  }

  texture(width: number, height: number, values: Uint8Array | Float32Array, pixelFormat = PixelFormat.RGBA): Held {
    return new Texture({
      context: this.context,
      source: { width, height, arrayBufferView: values },
      pixelFormat,
      pixelDatatype: values instanceof Float32Array ? PixelDatatype.FLOAT : PixelDatatype.UNSIGNED_BYTE,
      flipY: false,
      sampler: Sampler.NEAREST,
    });
  }

  /** A picture that stays smooth when it is drawn small. */
  image(source: HTMLCanvasElement): Held {
    const texture = new Texture({ context: this.context, source, preMultiplyAlpha: true });
    texture.generateMipmap();
    texture.sampler = new Sampler({ minificationFilter: TextureMinificationFilter.LINEAR_MIPMAP_LINEAR });
    return texture;
  }

  once(key: unknown, make: () => Held): Held {
    if (!this.made.has(key)) this.made.set(key, make());
    return this.made.get(key);
  }

  private program({ vertex, fragment, attributes }: Shader, flags: Record<string, unknown>): Held {
    const all = { EARTH: !this.surface.board, WRAP: this.surface.wrap, ...flags };
    const defines = Object.entries(all).flatMap(([name, on]) => (on ? [name] : []));
    return this.once(`${defines} ${vertex}`, () =>
      ShaderProgram.fromCache({
        context: this.context,
        vertexShaderSource: new ShaderSource({ defines, sources: [placing, vertex] }),
        fragmentShaderSource: new ShaderSource({ defines, sources: [fragment] }),
        attributeLocations: attributes,
      }),
    );
  }

  private palette({ scale, color }: Look): Held {
    return this.once(scale ?? color, () => {
      const pixels = new Uint8Array(scale?.palette ?? strip([color]));
      return this.texture(pixels.length / 4, 1, pixels);
    });
  }
}
