/** A cluster's status, laid out: totals first, then runs, workers, queues and services. */

import { element, section } from "../dom";
import { formatNumber } from "../format";
import { prose } from "../prose";
import { bar, percent, rough, size, sum } from "./figures";
import { runCard } from "./runs";
import type { Status } from "./status";

type Cell = Node | string;

/** Only the stdb service tells of them. */
const knowsRuns = ({ services }: Status): boolean => services.some(({ service }) => service === "stdb");

function totals(status: Status): HTMLElement {
  const { workers, queues, runs, store } = status;
  const ofRuns = (count: number) => formatNumber(knowsRuns(status) ? count : null);
  const threads = sum(workers.map((worker) => worker.threads));
  const load = sum(workers.map((worker) => worker.load * worker.threads)) / (threads || 1);
  const depth = sum(queues.map((queue) => queue.depth));
  const limit = store.limit_bytes ? `of ${size(store.limit_bytes)}` : "with no limit";
  const tiles = [
    ["Load", percent(load), `on ${workers.length} worker${workers.length === 1 ? "" : "s"}`],
    ["Rate", rough(sum(workers.map((worker) => worker.tasks_per_second))), "tasks a second"],
    ["In flight", formatNumber(sum(workers.map((worker) => worker.in_flight))), `of ${threads} at once`],
    ["Tasks waiting", ofRuns(sum(runs.map((run) => run.tasks_waiting))), `queue depth ${formatNumber(depth)}`],
    ["Retries", ofRuns(sum(runs.map((run) => run.retries))), "in these runs"],
    ["Archive lag", ofRuns(Math.max(0, ...runs.map((run) => run.archive_lag))), "intervals"],
    ["Redis memory", ...(store.used_bytes === null ? ["–", "out of reach"] : [size(store.used_bytes), limit])],
  ].map(([name, value, unit]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, element("data", {}, value), unit)),
  );
  return element("dl", {}, ...tiles);
}

function table(title: string, headings: string[], rows: Cell[][]): HTMLElement {
  const head = element("tr", {}, ...headings.map((heading) => element("th", { scope: "col" }, heading)));
  const body = rows.map(([name, ...cells]) =>
    element("tr", {}, element("th", { scope: "row" }, name), ...cells.map((cell) => element("td", {}, cell))),
  );
  const filled = element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
  const made = section(title, rows.length ? filled : element("p", { className: "none" }, "None is running."));
  made.className = title.toLowerCase();
  return made;
}

export function report(status: Status): HTMLElement {
  const workers = status.workers.map((worker) => [
    worker.name,
    element("div", { className: "load" }, bar({ share: worker.load }), element("data", {}, percent(worker.load))),
    worker.threads ? `${worker.in_flight} of ${worker.threads}` : "leaving",
    rough(worker.tasks_per_second),
    formatNumber(worker.tasks),
  ]);
  const queues = status.queues.map((q) => [q.name, ...[q.depth, q.in_flight, q.consumers].map(formatNumber)]);
  const services = status.services.map(({ service, name, standby }) => [
    service,
    name,
    element("span", { className: standby ? "status" : "status running" }, standby ? "standby" : "active"),
  ]);
  const none = knowsRuns(status)
    ? "No run is under way."
    : "The stdb service is down, so its runs can't be shown here. They go on when it is back.";
  const runs = status.runs.length ? status.runs.map(runCard) : [element("p", { className: "none" }, none)];
  const problems = status.problems.map((problem) => element("p", {}, ...prose(problem)));
  return element(
    "div",
    { className: "report" },
    element("div", { className: "problems", role: "alert" }, ...problems),
    totals(status),
    section("Runs", ...runs),
    table("Workers", ["Worker", "Load", "In flight", "Tasks/s", "Done"], workers),
    table("Queues", ["Queue", "Depth", "In flight", "Consumers"], queues),
    table("Services", ["Service", "Process", "Role"], services),
  );
}
