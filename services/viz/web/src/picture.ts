/** The picture of a model with a space, and the panels that explain it. Only this brings Cesium into the page. */

import { Looks } from "./agent-styles";
import { axesOf, type Intervention, type Run } from "./api";
import type { Frame, Place } from "./frames";
import { cameraButtons, credits } from "./panels/camera";
import { layerList } from "./panels/layers";
import { Legend } from "./panels/legend";
import { logKinds } from "./panels/log-kinds";
import { loadStage, type Spectator, type Stage } from "./stage";

const MOST_PINS = 200;

export interface Beholder extends Spectator {
  colorBy(field: string | null): void;
}

export type Picture = Awaited<ReturnType<typeof loadPicture>>;

export async function loadPicture(run: Run, basemap: string | null, beholder: Beholder) {
  const looks = new Looks(run);
  const own = await loadStage(run, basemap, looks, beholder);
  const { view } = own;
  let beside: Stage | null = null;
  /** Ends the wait for a picture that has been taken away. */
  let giveUp = () => {};
  const visible = new Map<string, boolean>();
  const legend = new Legend(looks, redraw, beholder.colorBy);
  const kinds = logKinds(looks, redraw);
  const layers = layerList(own.rasters, own.outlines, looks, ({ name }, on) => {
    visible.set(name, on);
    for (const stage of [own, beside]) stage?.showLayers(visible);
  });
  const [xName, yName] = axesOf(run);

  function redraw(): void {
    for (const stage of [own, beside]) stage?.view.redraw();
  }

  function fit(): void {
    beholder.letGo();
    view.fit();
  }

  return {
    view,
    stage: [view.element, cameraButtons((factor) => view.zoom(factor), fit), credits(run, basemap)],
    legend: legend.element,
    keys: [kinds.element, layers],

    loadStage: (other: Run) => loadStage(other, basemap, looks, beholder),

    setBeside(stage: Stage | null): void {
      beside?.view.element.remove();
      giveUp();
      beside = stage;
      view.pair(stage?.view ?? null);
      stage?.showLayers(visible);
      stage?.view.element.classList.add("other");
      if (stage) view.element.after(stage.view.element);
    },

    /** `other` is for the stage beside it. */
    async show(frame: Frame, other: Frame | null, glideMs: number): Promise<void> {
      const stage = beside;
      await Promise.all([own.prepare(frame), other && stage?.prepare(other)]);
      looks.suit(other ? [frame, other] : [frame]);
      legend.show(frame);
      kinds.show(frame);
      const drawn = view.show(frame, glideMs);
      if (other && stage && stage === beside)
        await new Promise<void>((resolve) => {
          giveUp = resolve;
          void stage.view.show(other, other.from === null ? 0 : glideMs).then(resolve);
        });
      await drawn;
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
