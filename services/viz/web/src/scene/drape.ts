/** Lays a painted raster on the globe. */

import { type ImageryLayer, Rectangle, SingleTileImageryProvider, TextureMagnificationFilter } from "@cesium/engine";
import type { Raster } from "../api";
import { modulo } from "../frames";
import { paint } from "./painting";
import type { Surface } from "./surface";

/** Gives one layer, or two for a raster across the antimeridian, which an image can't span. */
export function drape(surface: Surface, raster: Raster, index?: number): ImageryLayer[] {
  const image = paint(raster);
  const [x, south, width, height] = surface.degrees(raster.box);
  const start = modulo(x + 180, 360) - 180;
  return [start, start - 360].flatMap((left) => {
    const [west, east] = [Math.max(left, -180), Math.min(left + width, 180)];
    const columns = Math.round(((east - west) / width) * image.width);
    if (columns < 1) return [];
    const canvas = new OffscreenCanvas(columns, image.height);
    canvas.getContext("2d")?.putImageData(image, Math.round(((left - west) / width) * image.width), 0);
    const rectangle = Rectangle.fromDegrees(west, Math.max(south, -90), east, Math.min(south + height, 90));
    const provider = new SingleTileImageryProvider({
      url: "",
      rectangle,
      tileWidth: columns,
      tileHeight: image.height,
    });
    // The pixels are at hand, so nothing is encoded or fetched. Cesium takes a bitmap bottom row first.
    provider.requestImage = () => createImageBitmap(canvas, { imageOrientation: "flipY", premultiplyAlpha: "none" });
    const layer = surface.scene.imageryLayers.addImageryProvider(provider, index);
    if (!raster.elevation) layer.magnificationFilter = TextureMagnificationFilter.NEAREST;
    if (!raster.elevation && !surface.board) layer.alpha = 0.75;
    return [layer];
  });
}
