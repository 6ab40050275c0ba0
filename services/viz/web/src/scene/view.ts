/** The picture of a run. It holds the scene's parts together, and draws only when something has changed. */

import {
  type Cartesian2,
  DirectionalLight,
  type ImageryLayer,
  ScreenSpaceEventHandler,
  ScreenSpaceEventType,
} from "@cesium/engine";
import type { Looks } from "../agent-styles";
import type { Outlines, Raster, Run } from "../api";
import { element } from "../dom";
import { type Frame, type Place, places, wholes } from "../frames";
import type { Selection } from "../selection";
import { drape } from "./drape";
import { Earth } from "./earth";
import { Facings } from "./facings";
import { Flat } from "./flat";
import { Ground } from "./ground";
import { createScene, J2000, resize } from "./host";
import { Loop } from "./loop";
import { Models } from "./models";
import { type Chosen, Overlay } from "./overlay";
import { Clicks, type Hit, pick } from "./picking";
import { clampSize, Points } from "./points";
import { Projector } from "./projector";
import { Renderer } from "./renderer";
import { Shapes } from "./shapes";
import type { Surface } from "./surface";
import { inkOf, trace } from "./tracing";

/** The camera coasts for a while after a gesture. */
const COASTING_MS = 1500;
/** A slow basemap must not keep the agents from being seen. */
const LONGEST_VEIL_MS = 6000;
const LONGEST_REPAINT_MS = 1000;

export interface Viewer {
  picked(frame: Frame, hit: Hit | null): void;
  letGo(): void;
  complain(message: string): void;
}

export class View {
  readonly element = element("div", { className: "picture", role: "img", ariaLabel: "The agents", ariaBusy: "true" });
  selection: Selection | null = null;
  private following = false;
  /** The view that shares its camera. That of the one which `leads`, as it was last handled, goes for both. */
  private twin: View | null = null;
  private leads = true;
  private aimed: ((place: Place) => void) | null = null;

  private readonly surface: Surface;
  private readonly renderer: Renderer;
  private readonly points: Points;
  private readonly shapes: Shapes[];
  private readonly facings: Facings[];
  private readonly models: Models[];
  private readonly overlay: Overlay;
  private readonly drapes: Map<Raster | Outlines, ImageryLayer[]>;
  private readonly loop = new Loop(() => this.tick());
  private frame: Frame | null = null;
  private glide = { began: 0, ms: 0 };
  private fitted = false;
  /** Until the user moves the camera, it is fitted afresh whenever the window changes. */
  private moved = false;
  private coastsUntil = 0;
  private size = { width: 0, height: 0 };
  /** The globe's first, coarse tiles lie far from the ground. Until the fine ones are in, it is drawn small and unseen. */
  private veiled: boolean;
  private firstDrawn = Infinity;
  private drawn = () => {};

  constructor(
    run: Run,
    rasters: Raster[],
    outlines: Outlines[],
    basemap: string | null,
    private readonly looks: Looks,
    private readonly viewer: Viewer,
  ) {
    const scene = createScene();
    const elevation = rasters.find((raster) => raster.elevation);
    this.surface =
      run.space.kind === "earth"
        ? new Earth(scene, elevation ? new Ground(elevation) : null, basemap)
        : new Flat(scene, run.space, run.layers.length > 0);
    this.veiled = this.element.classList.toggle("veiled", scene.globe !== undefined);
    this.drapes = new Map(rasters.map((raster) => [raster, drape(this.surface, raster)]));
    for (const layer of outlines) this.drapes.set(layer, [trace(this.surface, layer, inkOf(layer, outlines))]);
    this.facings = looks.types.map(() => new Facings());
    this.renderer = new Renderer(this.surface);
    this.points = new Points(this.renderer, looks, this.facings);
    this.shapes = looks.types.filter(({ shape }) => shape).map((look) => new Shapes(this.renderer, look, outlines));
    this.renderer.drawers.push(this.points, ...this.shapes);
    this.models = looks.types.map(
      (look, index) => new Models(this.surface, look, this.facings[index], viewer.complain),
    );
    this.overlay = new Overlay(looks);
    this.element.append(scene.canvas, this.overlay.canvas);

    // Models are lit from the camera, as the sun would leave half the world's in the dark.
    scene.light = new DirectionalLight({ direction: scene.camera.directionWC, intensity: 2.5 });
    scene.preRender.addEventListener(() => this.beforeDrawing());
    scene.postRender.addEventListener(() => this.afterDrawing());
    scene.canvas.addEventListener("webglcontextlost", () =>
      viewer.complain("The browser has stopped drawing. Reload the page."),
    );
    const clicks = new Clicks();
    new ScreenSpaceEventHandler(scene.canvas).setInputAction(({ position }: { position: Cartesian2 }) => {
      const { frame, renderer, shapes, surface } = this;
      if (this.aimed) {
        const place = surface.placeAt(position.x, position.y);
        if (place) this.aimed(place);
        else viewer.complain("That is outside the model's space.");
      } else if (frame) {
        const hits = pick(frame, renderer.lag, looks, shapes, new Projector(surface), position.x, position.y);
        viewer.picked(frame, clicks.choose(hits, position.x, position.y, this.selection !== null));
      }
    }, ScreenSpaceEventType.LEFT_CLICK);
    for (const gesture of ["pointerdown", "pointermove", "pointerup", "wheel"] as const) {
      this.element.addEventListener(gesture, (event) => this.handled(event), { capture: true, passive: true });
    }
    new ResizeObserver(([{ contentRect }]) => {
      this.size = contentRect;
      this.resize();
    }).observe(this.element);
  }

  /** Resolves once the frame can be seen. */
  show(frame: Frame, glideMs: number): Promise<void> {
    if (frame.interval !== this.frame?.interval) this.overlay.add(frame.log, glideMs > 0);
    frame.types.forEach((population, index) => {
      const { facing } = this.looks.types[index].icon;
      // An icon that flipped with every shuffle of its agent would flicker.
      this.facings[index].update(frame, population, facing === "flips" && glideMs > 0 ? 3 : 0);
    });
    this.frame = frame;
    this.glide = { began: performance.now(), ms: this.travelPx(frame) > 1 ? glideMs : 0 };
    for (const drawer of [this.points, ...this.shapes]) drawer.show(frame);
    this.redraw();
    return new Promise((resolve) => {
      this.drawn = resolve;
    });
  }

  redraw(): void {
    this.element.ariaBusy = "true";
    this.surface.scene.requestRender();
    this.loop.wake();
  }

  /** While there is an `aimed`, a click gives it a place, and picks no agent. */
  aim(aimed: ((place: Place) => void) | null): void {
    this.aimed = aimed;
    this.element.classList.toggle("aiming", aimed !== null);
  }

  pin(places: Place[]): void {
    if (JSON.stringify(places) === JSON.stringify(this.overlay.pins)) return;
    this.overlay.pins = places;
    this.redraw();
  }

  showLayer(shown: Raster | Outlines, visible: boolean): void {
    for (const layer of this.drapes.get(shown) ?? []) layer.show = visible;
    this.redraw();
  }

  /** Lays another band in a raster's place. The former one stays until the globe has it, so that nothing flickers. */
  async repaint(raster: Raster, band: Raster): Promise<void> {
    const { imageryLayers, globe } = this.surface.scene;
    const former = this.drapes.get(raster) ?? [];
    const layers = drape(this.surface, band, imageryLayers.indexOf(former[0]));
    for (const layer of layers) Object.assign(layer, { alpha: 0, show: former[0].show });
    const until = performance.now() + LONGEST_REPAINT_MS;
    for (
      let pictures = 0;
      this.frame && (pictures < 2 || !globe.tilesLoaded) && performance.now() < until;
      pictures++
    ) {
      this.redraw();
      await new Promise(requestAnimationFrame);
    }
    for (const layer of layers) Object.assign(layer, { alpha: former[0].alpha, show: former[0].show });
    for (const layer of former) imageryLayers.remove(layer);
    this.drapes.set(raster, layers);
  }

  /** Shares its camera with another view, or with null no longer. */
  pair(twin: View | null): void {
    if (this.twin) this.twin.twin = null;
    this.twin = twin;
    if (twin) twin.twin = this;
    this.lead();
    this.redraw();
  }

  fit(): void {
    this.lead();
    this.fitted = this.moved = false;
    // Until the next gesture, or the camera would coast on from the last one.
    this.surface.scene.screenSpaceCameraController.enableInputs = false;
    this.redraw();
  }

  zoom(factor: number): void {
    this.lead();
    this.moved = true;
    this.surface.zoom(factor);
    this.redraw();
  }

  follow(following: boolean): void {
    this.following = following;
    if (following) this.lead();
    if (!following) this.surface.follow(null);
    this.redraw();
  }

  private lead(): void {
    const { twin } = this;
    if (twin?.leads) {
      if (twin.following) this.viewer.letGo();
      Object.assign(twin, { leads: false, moved: true });
      // Or it would coast on from its last gesture.
      twin.surface.scene.screenSpaceCameraController.enableInputs = false;
    }
    this.leads = true;
  }

  private resize(): void {
    const { width, height } = this.size;
    if (width && height) resize(this.surface.scene, width, height, this.veiled);
    this.fitted &&= this.moved;
    this.twin?.redraw();
    this.redraw();
  }

  private unveil(): void {
    this.veiled = this.element.classList.toggle("veiled", false);
    this.resize();
  }

  private handled(event: MouseEvent): void {
    if (event.type === "pointermove" && !event.buttons) return;
    this.lead();
    this.moved = true;
    this.surface.scene.screenSpaceCameraController.enableInputs = true;
    this.coastsUntil = performance.now() + COASTING_MS;
    this.loop.wake();
  }

  /** At least as far as any agent moves on the screen. Under a pixel, a glide would redraw a million for nothing. */
  private travelPx(frame: Frame): number {
    const farthest = Math.max(0, ...frame.types.map(({ motion }) => 2 ** 15 * (motion?.scale ?? 0)));
    return farthest * this.surface.pixelsPerUnit(new Projector(this.surface).focus);
  }

  private tick(): boolean {
    const { frame, renderer, glide, surface } = this;
    if (!frame || !this.size.width || !this.size.height) return false;
    if (!this.fitted && !this.moved) {
      surface.fit(
        frame,
        this.shapes.flatMap((each) => each.extremes()),
      );
      // A run may begin with nobody in it.
      this.fitted = surface.board !== null || frame.types.some(({ count }) => count > 0);
    }
    const lag = glide.ms ? Math.max(1 - (performance.now() - glide.began) / glide.ms, 0) : 0;
    const loading = this.models.some((models) => models.loading);
    if (lag !== renderer.lag || loading) this.redraw();
    Object.assign(renderer, { lag, isIdle: this.veiled });
    const place = this.following && this.chosen(frame)?.place;
    if (place) surface.follow(place);
    (surface.scene as unknown as { initializeFrame(): void }).initializeFrame();
    surface.scene.render(J2000);
    const busy = lag > 0 || loading || surface.scene.globe?.tilesLoaded === false;
    this.element.ariaBusy = String(busy);
    this.firstDrawn = Math.min(this.firstDrawn, performance.now());
    if (this.veiled && (surface.scene.globe.tilesLoaded || performance.now() > this.firstDrawn + LONGEST_VEIL_MS))
      this.unveil();
    return busy || performance.now() < this.coastsUntil;
  }

  private beforeDrawing(): void {
    const { frame, renderer } = this;
    const { light, camera } = this.surface.scene;
    (light as DirectionalLight).direction = camera.directionWC;
    frame?.types.forEach((population, index) => {
      this.models[index].place(frame, population, renderer.lag);
    });
  }

  private afterDrawing(): void {
    const { frame } = this;
    if (!frame) return;
    this.overlay.draw(frame, this.renderer.lag, new Projector(this.surface), this.chosen(frame));
    if (this.leads && this.twin?.size.width) {
      this.twin.surface.imitate(this.surface);
      this.twin.redraw();
    }
    this.loop.wake();
    if (this.veiled) return;
    this.element.dataset.interval = String(frame.interval);
    this.drawn();
  }

  private chosen(frame: Frame): Chosen | null {
    const { selection, surface } = this;
    if (!selection) return null;
    const agent = frame.agent?.id === selection.id ? frame.agent : null;
    const index = frame.types.findIndex(({ name }) => name === agent?.type);
    const [population, look] = [frame.types[index], this.looks.types[index]];
    const rows = population?.rows && wholes(frame, population.rows, population.count);
    const row = agent && look ? (rows?.indexOf(agent.row) ?? agent.row) : -1;
    const place = row < 0 ? null : places(frame, population, look.cell ? 0 : this.renderer.lag, surface.wrap)(row);
    const outline = place && this.shapes.find((each) => each.look === look)?.outline(row, new Projector(surface));
    if (outline || look?.shape === "link") return { place, size: 0, trail: [], outline: outline ?? undefined };
    // While the agent glides, its trail must not run ahead of it.
    const until = this.renderer.lag ? Math.min(frame.from ?? 0, frame.interval) : frame.interval;
    const trail = selection.moments
      .filter(({ interval }) => interval <= until)
      .map(({ fields: { x, y, lon, lat, alt }, follows }) => {
        const passed = (surface.board ? { x, y, alt: 0 } : { x: lon, y: lat, alt: alt ?? 0 }) as Place;
        return { ...passed, skips: !follows };
      });
    const size = place ? clampSize(population.sizes?.[row] ?? look.size) : 0;
    return { place, size, trail: place ? [...trail, place] : trail };
  }
}
