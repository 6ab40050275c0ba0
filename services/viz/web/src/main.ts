/** Opens the run that the URL names, the only run that there is, or the list of runs. */

import { readAddress } from "./address";
import { getJson, getRun, isWorthListing, type Listing, Refusal } from "./api";
import { showCluster } from "./cluster/page";
import { element } from "./dom";
import { LOST } from "./panels/notice";
import { showRunList } from "./panels/run-list";
import { prose } from "./prose";

const BROKEN = "The page can't show this run. The browser's console has the cause.";
const OWN_SERVER = "connect-src 'self' data: blob:; img-src 'self' data: blob:";

const page = document.getElementById("page") as HTMLElement;

async function open(): Promise<void> {
  if (new URLSearchParams(location.search).has("cluster")) return showCluster(page);
  const address = readAddress();
  const listing = await getJson<Listing>("api/runs");
  // A run file may come from anyone, and a glTF model in it could name an address.
  if (!listing.basemap)
    document.head.append(element("meta", { httpEquiv: "Content-Security-Policy", content: OWN_SERVER }));
  const id = address.run ?? (isWorthListing(listing) ? null : listing.runs[0]?.id);
  if (!id) return showRunList(page, listing);
  const [run, { showRun }] = await Promise.all([getRun(id), import("./run-page")]);
  await showRun(page, run, listing, address.at);
}

function fail(error: Error): void {
  const lost = error instanceof TypeError && /fetch|load failed/i.test(error.message);
  const way = lost ? "" : element("a", { href: "./" }, "See what is here");
  page.className = "";
  const message = lost ? LOST : error instanceof Refusal ? error.message : BROKEN;
  page.replaceChildren(element("p", { className: "empty", role: "alert" }, ...prose(message), " ", way));
  if (lost || (error instanceof Refusal && error.status === 503)) setTimeout(() => open().catch(fail), 2000);
  else if (!(error instanceof Refusal)) throw error;
}

open().catch(fail);
