/** Buttons and their symbols. */

import { drawing, element } from "../dom";

const SYMBOLS = {
  play: "M8 5v14l11-7z",
  reverse: "M16 5v14L5 12z",
  pause: "M7 5h3.5v14H7zm6.5 0H17v14h-3.5z",
  next: "M6 6v12l9-6zm10 0h2v12h-2z",
  previous: "M18 6v12l-9-6zM6 6h2v12H6z",
  stop: "M6.5 6.5h11v11h-11z",
  plus: "M11 5h2v6h6v2h-6v6h-2v-6H5v-2h6z",
  minus: "M5 11h14v2H5z",
  fit: "M4 4h6v2H6v4H4zm10 0h6v6h-2V6h-4zM4 14h2v4h4v2H4zm14 0h2v6h-6v-2h4z",
  fork: "M6 4h2v8.6c1-.6 2.1-.9 3.3-1.2C14.5 10.6 16 10 16 7.5V4h2v3.5c0 4.2-3.2 5.1-6.2 5.8C9.5 13.9 8 14.4 8 16.5V20H6z",
  edit: "M5 16v3h3l8.5-8.5-3-3zm9.5-9.5 3 3 1.5-1.5a1 1 0 0 0 0-1.4L17.4 5A1 1 0 0 0 16 5z",
  close: "M7 5.6l5 5 5-5L18.4 7l-5 5 5 5-1.4 1.4-5-5-5 5L5.6 17l5-5-5-5z",
};

type SymbolName = keyof typeof SYMBOLS;

/** `name` is what a screen reader and the tooltip say. `text` is written beside the symbol where there is room. */
export function button(
  symbol: SymbolName,
  name: string,
  onclick: (event: MouseEvent) => void,
  text = "",
): HTMLButtonElement {
  const made = element("button", { onclick, className: text ? "" : "plain" });
  relabel(made, symbol, name, text);
  return made;
}

/** For a button that a second click would undo or repeat: a double click counts as one. */
export const oncePerGesture = (act: () => unknown) => (event: MouseEvent) => {
  if (event.detail < 2) act();
};

export function relabel(made: HTMLButtonElement, symbol: SymbolName, name: string, text = ""): void {
  if (made.ariaLabel === name) return;
  Object.assign(made, { ariaLabel: name, title: name });
  made.replaceChildren(drawing("0 0 24 24", "symbol", SYMBOLS[symbol]), text && element("span", {}, text));
}

/** A row of a legend that switches what it stands for on and off. */
export function switchRow(checked: boolean, onchange: (on: boolean) => void, ...parts: (Node | string)[]): HTMLElement {
  const box = element("input", { type: "checkbox", checked, onchange: () => onchange(box.checked) });
  return element("label", { className: "row" }, ...parts, box);
}
