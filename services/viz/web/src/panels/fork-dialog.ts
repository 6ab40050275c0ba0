/** Tells what a fork will do, where that may surprise, and asks how to go on. */

import { element } from "../dom";
import type { planFork, Way } from "../fork-plan";
import { prose } from "../prose";

/** Nothing if the user thinks better of it. */
export async function chooseWay({ caveats, ways }: ReturnType<typeof planFork>): Promise<Way | undefined> {
  if (!caveats.length) return ways[0];
  const buttons = ways.map(({ label }, n) => element("button", { value: `${n}`, className: n ? "" : "action" }, label));
  const dialog = element(
    "dialog",
    { ariaLabel: "Fork", onkeydown: (event) => event.stopPropagation() },
    ...caveats.map((caveat) => element("p", {}, ...prose(caveat))),
    element("form", { method: "dialog" }, ...buttons, element("button", {}, "Cancel")),
  );
  document.body.appendChild(dialog).showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  return dialog.returnValue ? ways[Number(dialog.returnValue)] : undefined;
}
