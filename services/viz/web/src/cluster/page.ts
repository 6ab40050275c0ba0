/** The cluster page, which asks for the status again and again, and changes only what differs. */

import { amend, element, setText } from "../dom";
import { brand } from "../panels/header";
import { Notice } from "../panels/notice";
import { poll } from "../polling";
import { report } from "./report";
import type { Status } from "./status";

/** Between an answer and the next request. The server itself listens for about a second. */
const REST_MS = 1000;

export function showCluster(page: HTMLElement): void {
  const health = element("span", { role: "status" });
  const shown = element("div", {}, element("p", { className: "empty" }, "Listening to the cluster…"));
  const notice = new Notice();

  function judge(text: string, style: string): void {
    setText(health, text);
    health.className = `status ${style}`;
  }

  function show(status: Status): void {
    const count = status.problems.length;
    amend(shown, report(status));
    judge(count ? `${count} problem${count === 1 ? "" : "s"}` : "healthy", count ? "failed" : "running");
    notice.regain();
  }

  function fail(refusal: string | null): void {
    judge("offline", "offline");
    notice.lose(refusal);
  }

  page.className = "cluster";
  page.replaceChildren(
    element(
      "header",
      {},
      brand(true),
      element("h1", {}, "Cluster"),
      health,
      element("a", { className: "across", href: "./" }, "Runs"),
    ),
    element("main", {}, notice.element, shown),
  );
  void poll<Status>("api/cluster", REST_MS, show, fail);
}
