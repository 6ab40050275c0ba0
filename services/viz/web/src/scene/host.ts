/** A bare Cesium scene that draws only on demand and asks nothing of any other server. */

import { buildModuleUrl, Color, Credit, CreditDisplay, JulianDate, MapMode2D, Scene } from "@cesium/engine";
import { element } from "../dom";

export const BACKDROP = Color.fromCssColorString("#0f1319");
export const J2000 = new JulianDate(2451545);

export const asset = (path: string): string => new URL(`cesium/${path}`, import.meta.url).href;

export function createScene(): Scene {
  (buildModuleUrl as unknown as { setBaseUrl(url: string): void }).setBaseUrl(asset(""));
  // The default credit is the logo of Cesium ion, which is not used.
  CreditDisplay.cesiumCredit = new Credit("");
  const canvas = element("canvas", { oncontextmenu: () => false });
  const unseen = element("div");
  let scene: Scene;
  try {
    scene = new Scene({
      canvas,
      creditContainer: unseen,
      creditViewport: unseen,
      contextOptions: { webgl: { antialias: false } },
      mapMode2D: MapMode2D.ROTATE,
      orderIndependentTranslucency: false,
      msaaSamples: 1,
      requestRenderMode: true,
      maximumRenderTimeChange: Infinity,
    });
  } catch (cause) {
    throw new Error("The viewer needs WebGL 2. Turn on graphics acceleration in the browser's settings.", { cause });
  }
  scene.rethrowRenderErrors = true;
  scene.backgroundColor = BACKDROP;
  scene.fog.enabled = false;
  return scene;
}

/** Gives the canvas as many pixels as it covers, or a `draft` far fewer, and the camera its shape. */
export function resize(scene: Scene, width: number, height: number, draft: boolean): void {
  const ratio = draft ? 1 / 8 : Math.min(devicePixelRatio, 2);
  Object.assign(scene, { pixelRatio: ratio });
  scene.canvas.width = Math.ceil(width * ratio);
  scene.canvas.height = Math.ceil(height * ratio);
  const { frustum } = scene.camera;
  if ("aspectRatio" in frustum) {
    frustum.aspectRatio = width / height;
  } else {
    frustum.top = ((frustum.right ?? 1) * height) / width;
    frustum.bottom = -frustum.top;
  }
  scene.requestRender();
}
