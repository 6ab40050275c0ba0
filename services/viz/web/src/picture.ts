/** The picture of a model with a space, and the panels that explain it. Only this brings Cesium into the page. */

import { Looks } from "./agent-styles";
import { axesOf, getAgent, getOutlines, getRaster, type Intervention, type Raster, type Run } from "./api";
import { type Frame, type Place, wholes } from "./frames";
import { cameraButtons, credits } from "./panels/camera";
import { layerList } from "./panels/layers";
import { Legend } from "./panels/legend";
import { logKinds } from "./panels/log-kinds";
import type { Hit } from "./scene/picking";
import { View } from "./scene/view";

const MOST_PINS = 200;

export interface Beholder {
  select(id: number | null): void;
  colorBy(field: string | null): void;
  /** The user has asked for the opening view. */
  refit(): void;
  complain(message: string): void;
  report(error: Error): void;
}

export type Picture = Awaited<ReturnType<typeof loadPicture>>;

export async function loadPicture(run: Run, basemap: string | null, beholder: Beholder) {
  const layers = run.layers
    .filter(({ kind }) => kind === "raster")
    .sort((a, b) => Number(b.elevation) - Number(a.elevation));
  const rasters = await Promise.all(layers.map((layer) => getRaster(run, layer)));
  const drawn = ["polygons", "network"].flatMap((wanted) => run.layers.filter(({ kind }) => kind === wanted));
  const outlines = await Promise.all(drawn.map((layer) => getOutlines(run, layer)));

  const looks = new Looks(run);
  const view = new View(run, rasters, outlines, basemap, looks, { picked, complain: beholder.complain });
  const shownBands = new Map<Raster, number | undefined>();
  const redraw = () => view.redraw();
  const legend = new Legend(looks, redraw, beholder.colorBy);
  const kinds = logKinds(looks, redraw);
  const [xName, yName] = axesOf(run);

  function picked(frame: Frame, hit: Hit | null): void {
    if (!hit || hit.population.ids) {
      beholder.select(hit?.population.ids?.[hit.row] ?? null);
      return;
    }
    const { name, rows, count } = hit.population;
    const row = rows ? wholes(frame, rows, count)[hit.row] : hit.row;
    getAgent(run.id, frame.interval, name, row).then(({ id }) => beholder.select(id), beholder.report);
  }

  async function followTime(raster: Raster, { bands }: Frame): Promise<void> {
    const band = Object.hasOwn(bands, raster.name) ? bands[raster.name] : undefined;
    if (band === shownBands.get(raster)) return;
    await view.repaint(raster, await getRaster(run, raster, band));
    shownBands.set(raster, band);
  }

  function fit(): void {
    beholder.refit();
    view.fit();
  }

  return {
    view,
    stage: [view.element, cameraButtons((factor) => view.zoom(factor), fit), credits(run, basemap)],
    legend: legend.element,
    keys: [kinds.element, layerList(rasters, outlines, looks, (layer, visible) => view.showLayer(layer, visible))],

    async show(frame: Frame, glideMs: number): Promise<void> {
      await Promise.all(rasters.map((raster) => followTime(raster, frame)));
      looks.suit(frame);
      legend.show(frame);
      kinds.show(frame);
      return view.show(frame, glideMs);
    },

    /** Makes clicks give places, or with null choose agents again. */
    aim(placed: ((place: Place) => void) | null): void {
      const round = run.space.kind === "grid" ? Math.round : (value: number) => Number(value.toPrecision(9));
      view.aim(placed && (({ x, y }) => placed({ x: round(x), y: round(y), alt: 0 })));
    },

    /** Marks where these interventions put agents that are not in the picture yet, and where a `draft` would stand. */
    pin(entries: Intervention[], draft: Place | null): void {
      const places = entries.flatMap(({ action }): Place[] => {
        if (action.action !== "spawn") return [];
        const [xs, ys] = [xName, yName].map((name) => [action.fields[name] ?? []].flat());
        const length = xs.length && ys.length && Math.min(Math.max(xs.length, ys.length), MOST_PINS);
        return Array.from({ length }, (_, n) => ({ x: Number(xs[n] ?? xs[0]), y: Number(ys[n] ?? ys[0]), alt: 0 }));
      });
      view.pin(places.concat(draft ?? []).slice(-MOST_PINS));
    },
  };
}
