/** The kinds of logged behaviour seen so far, each with its number in this interval and a switch. */

import type { Looks } from "../agent-styles";
import { element, section, setText } from "../dom";
import { formatNumber } from "../format";
import type { Frame } from "../frames";
import { switchRow } from "./buttons";
import { swatch } from "./legend";

export function logKinds(looks: Looks, redraw: () => void): { element: HTMLElement; show(frame: Frame): void } {
  const panel = Object.assign(section("Logged"), { hidden: true });
  const counts = new Map<string, HTMLElement>();

  function show(frame: Frame): void {
    const logged = new Map(Object.entries(frame.log.counts));
    for (const [kind, look] of looks.kinds) {
      const count = counts.get(kind) ?? element("data");
      setText(count, formatNumber(logged.get(kind) ?? 0));
      if (counts.has(kind)) continue;
      counts.set(kind, count);
      const toggle = (visible: boolean) => {
        look.visible = visible;
        redraw();
      };
      const aimed = frame.log.to_x[frame.log.kind.indexOf(kind)] !== null;
      panel.append(
        switchRow(true, toggle, swatch(look.color, aimed ? "stroke" : "ring"), element("span", {}, kind), count),
      );
      panel.hidden = false;
    }
  }

  return { element: panel, show };
}
