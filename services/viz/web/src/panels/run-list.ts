/** The viewer's runs, newest first, and its files that can't be read, kept up to date. */

import { addressOf } from "../address";
import type { Listed, Listing } from "../api";
import { amend, element, section } from "../dom";
import { formatNumber, statusOf } from "../format";
import { poll } from "../polling";
import { prose } from "../prose";
import { brand } from "./header";
import { Notice } from "./notice";

const REFRESH_MS = 2000;
const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** The lines after the first quote the model's code, and the run's own page has them. */
const reason = (message: string) => element("p", { className: "reason" }, ...prose(message.split("\n")[0]));
const line = (parts: (string | null)[]) => element("small", {}, parts.filter(Boolean).join(" · "));

function row({ id, name, file, seed, changed, parent, started, modified, state }: Listed): HTMLElement {
  const agents = Object.values(state.agents).reduce((sum, count) => sum + count, 0);
  const when = started === null ? `written ${WHEN.format(1000 * modified)}` : `started ${WHEN.format(1000 * started)}`;
  return element(
    "a",
    { id: `run-${id}`, href: addressOf(id) },
    element(
      "span",
      {},
      element("b", {}, name),
      line([`seed ${seed}`, ...Object.entries(changed).map(([key, value]) => `${key}=${value}`)]),
      line([when, parent && `fork at ${parent.at}`, file.replace(/\.dgsim$/, "")]),
    ),
    element("span", { className: "caption" }, `${formatNumber(agents)} ${agents === 1 ? "agent" : "agents"}`),
    element(
      "span",
      { className: "caption" },
      `${formatNumber(state.interval)} / ${formatNumber(state.until)}`,
      element("progress", { max: state.until || 1, value: state.interval }),
    ),
    element("span", { className: `status ${statusOf(state)}` }, statusOf(state)),
    ...(state.message ? [reason(state.message)] : []),
  );
}

function list({ runs, damaged }: Listing): HTMLElement {
  const none = element(
    "p",
    { className: "empty" },
    ...prose("No runs yet. Start one with `dgsim run MODEL --cluster`"),
  );
  const files = damaged.map(({ file, message }) => element("article", {}, element("b", {}, file), reason(message)));
  return element(
    "div",
    { className: "list" },
    element("nav", { ariaLabel: "Runs" }, ...(runs.length || files.length ? runs.map(row) : [none])),
    ...(files.length ? [section("Damaged or unreadable", ...files)] : []),
  );
}

export function showRunList(page: HTMLElement, listing: Listing): void {
  const shown = list(listing);
  const toCluster = element("a", { className: "across", href: "?cluster", hidden: !listing.cluster }, "Cluster");
  const notice = new Notice();

  function show(fresh: Listing): void {
    // A new run would push a row from under a button that is being pressed.
    if (!shown.matches(":active")) amend(shown, list(fresh));
    notice.regain();
  }

  page.className = "runs";
  page.replaceChildren(
    element("header", {}, brand(false), element("h1", {}, "Runs"), toCluster),
    element("main", {}, shown, notice.element),
  );
  void poll<Listing>("api/runs", REFRESH_MS, show, (refusal) => notice.lose(refusal));
}
