/** Makes elements. A string always becomes a text node, so nothing that a model names can become markup. */

type Child = Node | string;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML">> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function drawing(viewBox: string, className: string, path: string): SVGSVGElement {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", viewBox);
  svg.setAttribute("class", className);
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", path);
  return svg;
}

/** Leaves unchanged text alone, which saves a layout and keeps the user's selection. */
export function setText(node: Node, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

const keyOf = (node: Node): string => (node instanceof Element ? node.id : "");

/**
 * Makes `old` like `fresh`. Elements stay, so that focus and selection do, a click can't miss, and bars glide.
 * One with an id never becomes another, as its neighbours come and go.
 */
export function amend(old: Node, fresh: Node): void {
  if (old instanceof Text && fresh instanceof Text) setText(old, fresh.data);
  else if (old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    const children = [...fresh.childNodes];
    const keys = new Set(children.map(keyOf));
    for (const child of [...old.childNodes]) if (!keys.has(keyOf(child))) child.remove();
    let next = old.firstChild;
    for (const child of children) {
      const here = next;
      if (here && keyOf(here) === keyOf(child)) {
        next = here.nextSibling;
        amend(here, child);
      } else old.insertBefore(child, here);
    }
    while (old.childNodes.length > children.length) old.lastChild?.remove();
  } else old.parentNode?.replaceChild(fresh, old);
}

export function section(title: string, ...children: Child[]): HTMLElement {
  return element("section", { ariaLabel: title }, element("h2", {}, title), ...children);
}
