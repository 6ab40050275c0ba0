/** The cluster page, which asks for the status again and again, and changes only what differs. */

import { getJson, Refusal } from "../api";
import { element, setText } from "../dom";
import { brand } from "../panels/header";
import { Notice } from "../panels/notice";
import { report } from "./report";
import type { Status } from "./status";

/** Between an answer and the next request. The server itself listens for about a second. */
const REST_MS = 1000;

/** Elements stay, so that focus and selection do, a click can't miss, and bars glide. */
function amend(old: Node, fresh: Node): void {
  if (old instanceof Text && fresh instanceof Text) setText(old, fresh.data);
  else if (old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    const children = [...fresh.childNodes];
    children.forEach((child, index) => {
      if (index < old.childNodes.length) amend(old.childNodes[index], child);
      else old.append(child);
    });
    while (old.childNodes.length > children.length) old.lastChild?.remove();
  } else old.parentNode?.replaceChild(fresh, old);
}

export function showCluster(page: HTMLElement): void {
  const health = element("span", { role: "status" });
  const shown = element("div", {}, element("p", { className: "empty" }, "Listening to the cluster…"));
  const notice = new Notice();

  function judge(text: string, style: string): void {
    setText(health, text);
    health.className = `status ${style}`;
    shown.classList.toggle("stale", style === "offline");
  }

  function show(status: Status): void {
    const count = status.problems.length;
    amend(shown, report(status));
    judge(count ? `${count} problem${count === 1 ? "" : "s"}` : "healthy", count ? "failed" : "running");
    notice.regain();
    notice.stand(null);
  }

  function fail(error: Error): void {
    judge("offline", "offline");
    if (!(error instanceof Refusal)) notice.lose();
    else {
      notice.regain();
      notice.stand(error.message);
    }
  }

  async function refresh(): Promise<void> {
    if (!document.hidden) await getJson<Status>("api/cluster").then(show, fail);
    setTimeout(refresh, REST_MS);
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
  refresh();
}
