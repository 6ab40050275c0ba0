/** The page of one run: it builds the picture and the panels, and joins them to the player. */

import { keepInAddress } from "./address";
import { getJson, type Listing, Refusal, type Run } from "./api";
import { Beside } from "./beside";
import { element } from "./dom";
import type { Frame } from "./frames";
import { Journal } from "./journal";
import { Actions } from "./panels/actions";
import { Charts } from "./panels/charts";
import { Comparison } from "./panels/compare";
import { Gauges } from "./panels/gauges";
import { Header } from "./panels/header";
import { Inspector } from "./panels/inspector";
import { JournalList } from "./panels/journal-list";
import { Notice } from "./panels/notice";
import { Parameters } from "./panels/parameters";
import { Steps } from "./panels/step-charts";
import { Timeline } from "./panels/timeline";
import { Roster } from "./panels/unplaced-agents";
import { Why } from "./panels/why";
import type { Picture } from "./picture";
import { Player } from "./player";
import { listen } from "./run-stream";
import { Selection } from "./selection";
import { Steering } from "./steering";

export async function showRun(page: HTMLElement, run: Run, listing: Listing, at: number | null): Promise<void> {
  const notice = new Notice();
  const complain = (message: string) => notice.flash(message);
  const report = (error: Error) => complain(error instanceof Refusal ? error.message : "The server did not answer.");
  const player = new Player(run.id, run.state, { show, changed, refused: complain });
  const seek = (interval: number) => player.seek(interval);
  const colorBy = (color: string | null) => player.amend({ color });
  const beholder = { select, colorBy, letGo: () => inspector.letGo(), complain, report };
  const picture: Picture | null =
    run.space.kind === "none" ? null : await (await import("./picture")).loadPicture(run, listing.basemap, beholder);
  const journal = new Journal(run, () => {
    changed();
    showChosen();
  });
  const steering = new Steering(run.id, player, journal, { objects, warn: (message) => notice.flash(message), report });
  const { act } = steering;
  const header = new Header(run, listing, steering.command);
  // Where the viewer can't fork, there is nothing to weigh, and its refusal says why.
  const timeline = new Timeline(run, player, (at) => (listing.forks ? steering.offerFork(at) : steering.fork(at)));
  const comparison = new Comparison(run, listing, () => {
    charts.draw();
    beside?.follow();
  });
  const beside = picture && new Beside(run, player, picture, comparison, report);
  const charts = new Charts(run, comparison, seek);
  const steps = new Steps(run, seek, select);
  const gauges = new Gauges(run);
  const roster = new Roster(run, select, report);
  const actions = new Actions(run, act, { aim: (placed) => picture?.aim(placed), changed, report });
  const follow = (following: boolean) => picture?.view.follow(following);
  const inspector = new Inspector(run, journal, seek, select, act, follow, askWhy);
  const why = new Why(run.id, () => player.state.interval, select);
  const parameters = new Parameters(run, act);
  const journalList = new JournalList(run, seek);
  let selection: Selection | null = null;

  async function show(frame: Frame, glideMs: number): Promise<void> {
    if (selection && frame.agent?.id === selection.id)
      selection.add({ interval: frame.interval, fields: frame.agent.fields });
    charts.show(frame);
    steps.show(frame, glideMs);
    gauges.show(frame);
    roster.show(frame);
    actions.show(frame);
    showChosen();
    const other = beside && (await beside.frameFor(frame));
    await (picture?.show(frame, other, glideMs) ?? new Promise(requestAnimationFrame));
  }

  function changed(): void {
    const { state, interval } = player;
    const steerable = state.steerable && state.status === "running";
    journal.follow(state);
    header.show(state);
    timeline.show(journal.entries);
    charts.follow(state, interval);
    steps.follow(state, journal.entries);
    journalList.show(journal, state);
    // A live picture lags behind the run, and a control that has just been set must not jump back.
    const settled = player.mode === "live" ? Infinity : interval;
    parameters.show(journal.params(settled), journal.params(Infinity), journal.seed(settled), steerable);
    actions.enable(steerable);
    inspector.enable(steerable);
    picture?.pin(journal.madeAt(player.frame?.interval ?? -1), actions.draft);
    notice.stand(state.message);
    keepInAddress("at", player.mode === "live" ? null : interval);
  }

  function objects(): boolean {
    const name = parameters.pointOutRefused();
    if (name !== undefined) complain(`The run is held until \`${name}\` is mended.`);
    return name !== undefined;
  }

  /** The chosen agent's panel and trail, whenever more of it or of the journal is known. */
  function showChosen(): void {
    const { state, frame, isWatching } = player;
    if (frame) selection?.follow(state, frame.interval, !isWatching);
    inspector.show(selection, frame);
    if (selection) picture?.view.redraw();
  }

  /** What is on the screen came of the interval before. A replay holds, so that it stays there. */
  function askWhy(): void {
    if (!selection || !player.frame) return;
    if (player.mode !== "live") player.hold();
    void why.tell(selection.id, Math.max(player.frame.interval - 1, 0));
  }

  function select(id: number | null): void {
    if (id === (selection?.id ?? null)) return;
    const chosen = id === null ? null : new Selection(run.id, id, showChosen, report);
    selection = chosen;
    why.close();
    if (picture) picture.view.selection = chosen;
    player.amend({ agent: id });
    steps.choose(id);
    picture?.view.redraw();
    showChosen();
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

  const readings = [steps.element, gauges.element, charts.element];
  const stage = picture ? picture.stage : [element("div", { className: "board" }, ...readings)];
  const about = picture
    ? [picture.legend, roster.element, comparison.element, ...readings, ...picture.keys]
    : [roster.element, comparison.element];
  keepInAddress("run", run.id);
  document.title = `${run.name} · dgsim`;
  page.className = "run";
  page.replaceChildren(
    header.element,
    element("main", {}, ...stage, ...(beside?.nameplates ?? []), why.element, notice.element, journalList.pending),
    timeline.element,
    element("aside", {}, actions.element, inspector.element, ...about, parameters.element, journalList.element),
  );
  addEventListener(
    "keydown",
    (event) => event.key === "Escape" && (actions.stopAdding() || why.close() || select(null)),
  );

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
      const { isWatching } = player;
      notice.regain();
      player.update(state);
      if (isWatching && !player.isWatching) showChosen();
    },
    lost,
  );
  changed();
  beside?.follow();
  await player.start();
}
