/** The page of one run: it builds the picture and the panels, and joins them to the player. */

import { writeAddress } from "./address";
import {
  type Agent,
  type Command,
  getJson,
  getOutlines,
  getRaster,
  type Listing,
  Refusal,
  type Run,
  runUrl,
  steer,
  type Track,
} from "./api";
import { element } from "./dom";
import { listen } from "./feed";
import type { Frame } from "./frames";
import { Looks } from "./looks";
import { cameraButtons, credits } from "./panels/camera";
import { Charts } from "./panels/charts";
import { Header } from "./panels/header";
import { Inspector } from "./panels/inspector";
import { layerList } from "./panels/layers";
import { Legend } from "./panels/legend";
import { logKinds } from "./panels/log-kinds";
import { Notice } from "./panels/notice";
import { parameters } from "./panels/parameters";
import { Timeline } from "./panels/timeline";
import { Player } from "./player";
import type { Hit } from "./scene/picking";
import { View } from "./scene/view";
import { Selection } from "./selection";

export async function showRun(page: HTMLElement, run: Run, listing: Listing, at: number | null): Promise<void> {
  const layers = run.layers
    .filter(({ kind }) => kind === "raster")
    .sort((a, b) => Number(b.elevation) - Number(a.elevation));
  const rasters = await Promise.all(layers.map((layer) => getRaster(run, layer)));
  const drawn = ["polygons", "network"].flatMap((wanted) => run.layers.filter(({ kind }) => kind === wanted));
  const outlines = await Promise.all(drawn.map((layer) => getOutlines(run, layer)));

  const notice = new Notice();
  const complain = (message: string) => notice.flash(message);
  const report = (error: Error) => complain(error instanceof Refusal ? error.message : "The server did not answer.");
  const looks = new Looks(run);
  const player = new Player(run.id, run.state, { show, changed, refused: complain });
  const view =
    run.space.kind === "none" ? null : new View(run, rasters, outlines, listing.basemap, looks, { picked, complain });
  const redraw = () => view?.redraw();
  const header = new Header(run, listing.cluster, command);
  const timeline = new Timeline(run, player);
  const charts = new Charts(run, (interval) => player.seek(interval));
  const legend = new Legend(looks, redraw, (color) => player.amend({ color }));
  const kinds = logKinds(looks, redraw);
  const inspector = new Inspector(run, select, (following) => view?.follow(following));
  let selection: Selection | null = null;

  async function show(frame: Frame, glideMs: number): Promise<void> {
    looks.suit(frame);
    if (selection && frame.agent?.id === selection.id)
      selection.add({ interval: frame.interval, fields: frame.agent.fields });
    legend.show(frame);
    kinds.show(frame);
    charts.show(frame);
    inspector.show(selection, frame);
    await (view?.show(frame, glideMs) ?? new Promise(requestAnimationFrame));
  }

  function changed(): void {
    header.show(player.state);
    timeline.show();
    charts.follow(player.state, player.interval);
    notice.stand(player.state.message);
    writeAddress(run.id, player.mode === "live" ? null : player.interval);
  }

  function command(given: Command): void {
    // Whoever sets the run going wants to see it go.
    if (given.action === "step" || given.action === "play") player.play("live");
    steer(run.id, given).catch(report);
  }

  function picked(frame: Frame, hit: Hit | null): void {
    if (!hit || hit.population.ids) {
      select(hit?.population.ids?.[hit.row] ?? null);
      return;
    }
    getJson<Agent>(runUrl(run.id, ["frames", frame.interval, hit.population.name, hit.row])).then(
      ({ id }) => select(id),
      report,
    );
  }

  function select(id: number | null): void {
    if (id === (selection?.id ?? null)) return;
    const chosen = id === null ? null : new Selection(id);
    selection = chosen;
    if (view) view.selection = chosen;
    player.amend({ agent: id });
    redraw();
    if (!chosen) {
      inspector.show(null, player.frame);
      return;
    }
    getJson<Track>(runUrl(run.id, ["agents", chosen.id])).then(
      (track) => {
        chosen.addTrack(track);
        inspector.show(selection, player.frame);
        redraw();
      },
      (error) => {
        // One born since the last kept interval has no track yet.
        if (error.status !== 404) report(error);
      },
    );
  }

  function lost(): void {
    notice.lose();
    header.lose();
    player.abandon();
    // A server that has come back with another run is as good as a new address.
    getJson<Listing>("api/runs").then(
      ({ runs }) => runs.some(({ id }) => id === run.id) || location.assign("./"),
      () => {},
    );
  }

  const stage = element("main", {}, notice.element);
  const side = element("aside");
  if (view) {
    const fit = () => {
      inspector.letGo();
      view.fit();
    };
    stage.prepend(
      view.element,
      cameraButtons((factor) => view.zoom(factor), fit),
      credits(run, listing.basemap),
    );
    const layerPanel = layerList(rasters, outlines, (layer, visible) => view.showLayer(layer, visible));
    side.append(inspector.element, legend.element, charts.element, kinds.element, layerPanel);
  } else {
    stage.prepend(charts.element);
  }
  side.append(parameters(run));
  document.title = `${run.name} · dgsim`;
  page.className = view ? "run" : "run placeless";
  page.replaceChildren(header.element, stage, timeline.element, side);
  addEventListener("keydown", (event) => event.key === "Escape" && select(null));

  if (at !== null) {
    player.seek(at);
    if (player.interval !== at)
      complain(`Interval ${at} is not in this run's record. This is the nearest, ${player.interval}.`);
  } else if (run.state.status !== "running") {
    player.seek(0);
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches) player.play("forward");
  }
  listen(
    run.id,
    (state) => {
      notice.regain();
      player.update(state);
    },
    lost,
  );
  changed();
  await player.start();
}
