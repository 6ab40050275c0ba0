/** The seed and the parameters that the run was made with, folded away. */

import type { Run } from "../api";
import { element } from "../dom";

export function parameters(run: Run): HTMLElement {
  const rows = [["seed", run.seed], ...Object.entries(run.params)].map(([name, value]) => {
    const text = typeof value === "string" ? value : value === null ? "–" : JSON.stringify(value);
    return element("tr", {}, element("th", {}, String(name)), element("td", { title: text }, text));
  });
  return element("details", {}, element("summary", {}, "Parameters"), element("table", {}, ...rows));
}
