/** What lies on the picture: the camera's buttons, and whose map it is. */

import type { Run } from "../api";
import { element } from "../dom";
import { button } from "./buttons";

export function cameraButtons(zoom: (factor: number) => void, fit: () => void): HTMLElement {
  return element(
    "div",
    { className: "camera" },
    button("plus", "Zoom in", () => zoom(1.6)),
    button("minus", "Zoom out", () => zoom(1 / 1.6)),
    button("fit", "Show all agents", fit),
  );
}

export function credits(run: Run, basemap: string | null): HTMLElement {
  const tiles = basemap ? `Map © ${basemap.split("/")[2]}` : "Natural Earth";
  const licenses = element("a", { href: "licenses.txt" }, "CesiumJS");
  const owners = [...new Set(run.layers.flatMap(({ credit }) => credit ?? []))];
  const onEarth = run.space.kind === "earth";
  const line = [...owners, ...(onEarth ? [tiles] : []), ""].join(" · ");
  return element("small", { className: "credits", hidden: !onEarth && !owners.length }, line, licenses);
}
