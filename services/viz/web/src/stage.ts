/** One run's agents on its layers. A page has two when runs stand side by side. */

import type { Looks } from "./agent-styles";
import { getAgent, getOutlines, getRaster, type Raster, type Run } from "./api";
import { type Frame, wholes } from "./frames";
import type { Hit } from "./scene/picking";
import { View } from "./scene/view";

export interface Spectator {
  select(id: number | null): void;
  /** The user has taken the camera off any agent that it followed. */
  letGo(): void;
  complain(message: string): void;
  report(error: Error): void;
}

export type Stage = Awaited<ReturnType<typeof loadStage>>;

export async function loadStage(run: Run, basemap: string | null, looks: Looks, spectator: Spectator) {
  const layers = run.layers
    .filter(({ kind }) => kind === "raster")
    .sort((a, b) => Number(b.elevation) - Number(a.elevation));
  const rasters = await Promise.all(layers.map((layer) => getRaster(run, layer)));
  const drawn = ["polygons", "network"].flatMap((wanted) => run.layers.filter(({ kind }) => kind === wanted));
  const outlines = await Promise.all(drawn.map((layer) => getOutlines(run, layer)));
  const view = new View(run, rasters, outlines, basemap, looks, { ...spectator, picked });
  const shownBands = new Map<Raster, number | undefined>();

  function picked(frame: Frame, hit: Hit | null): void {
    if (!hit || hit.population.ids) {
      spectator.select(hit?.population.ids?.[hit.row] ?? null);
      return;
    }
    const { name, rows, count } = hit.population;
    const row = rows ? wholes(frame, rows, count)[hit.row] : hit.row;
    getAgent(run.id, frame.interval, name, row).then(({ id }) => spectator.select(id), spectator.report);
  }

  async function followTime(raster: Raster, { bands }: Frame): Promise<void> {
    const band = Object.hasOwn(bands, raster.name) ? bands[raster.name] : undefined;
    if (band === shownBands.get(raster)) return;
    await view.repaint(raster, await getRaster(run, raster, band));
    shownBands.set(raster, band);
  }

  return {
    view,
    rasters,
    outlines,

    /** Brings the rasters to a frame's time. */
    async prepare(frame: Frame): Promise<void> {
      await Promise.all(rasters.map((raster) => followTime(raster, frame)));
    },

    showLayers(visible: Map<string, boolean>): void {
      for (const layer of [...rasters, ...outlines]) view.showLayer(layer, visible.get(layer.name) ?? false);
    },
  };
}
