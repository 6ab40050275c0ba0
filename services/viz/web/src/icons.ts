/** The shapes that `model.show(icon=...)` can name, as paths in a square of 24. */

export interface Icon {
  path: string;
  /** Its width over the `size` that a model gives: a figure needs more room than a dot to weigh the same. */
  spread: number;
  /** Each is drawn facing right. One seen from above turns as its agent does, and one seen from the side flips. */
  facing?: "turns" | "flips";
}

const circle = (x: number, y: number, r: number) =>
  `M${x - r} ${y}a${r} ${r} 0 1 1 ${2 * r} 0a${r} ${r} 0 1 1 ${-2 * r} 0z`;

export const DOT: Icon = { path: circle(12, 12, 9), spread: 1.33 };
export const SQUARE: Icon = { path: "M4 4h16v16H4z", spread: 1.4 };
export const ARROW: Icon = { path: "M22 12 3 19.5 7.5 12 3 4.5z", spread: 1.9, facing: "turns" };
const PERSON: Icon = {
  path: `${circle(12, 5, 3.2)}M9.5 9h5a2 2 0 0 1 2 2v5H15v6H9v-6H7.5v-5a2 2 0 0 1 2-2z`,
  spread: 2.1,
};

export const ICONS = new Map<string, Icon>([
  ["dot", DOT],
  ["square", SQUARE],
  ["triangle", { path: "M12 3l10 17H2z", spread: 1.6 }],
  ["diamond", { path: "M12 2l10 10-10 10L2 12z", spread: 1.6 }],
  ["arrow", ARROW],
  ["person", PERSON],
  ["infantry", PERSON],
  ["house", { path: "M12 3l10 9h-3v9H5v-9H2z", spread: 1.8 }],
  ["tree", { path: "M12 2l5.5 8H15l5 8h-6.5v4h-3v-4H4l5-8H6.5z", spread: 2 }],
  [
    "car",
    {
      path: `M2 12l3-1 3-4.5h7l3 4.5 4 1v4H2z${circle(7, 16, 2.5)}${circle(17, 16, 2.5)}`,
      spread: 2.1,
      facing: "flips",
    },
  ],
  [
    "truck",
    { path: `M2 6h12v3h5l3 4v4H2z${circle(6.5, 17, 2.6)}${circle(17.5, 17, 2.6)}`, spread: 1.9, facing: "flips" },
  ],
  ["tank", { path: "M7.5 6.5h6l1 1.2H23v2h-8V12h4.5l2 2.5-2.5 4H4l-2.5-4 2-2.5H6z", spread: 2, facing: "flips" }],
  [
    "plane",
    {
      path: "M22.5 12 20 13.5h-5L10 22H8l2.5-8.5H5.5L4 16H2l1-4-1-4h2l1.5 2.5h5L8 2h2l5 8.5h5z",
      spread: 2.2,
      facing: "turns",
    },
  ],
  ["ship", { path: "M23 12c-2.5-3-5.5-4.2-9-4.2H2v8.4h12c3.5 0 6.5-1.2 9-4.2z", spread: 1.9, facing: "turns" }],
]);

/** How the legend shows lines and polygons. */
export const LINES = "M3 8h18v2H3zm0 7h18v2H3zM8 3h2v18H8zm7 0h2v18h-2z";
export const AREA = "M4 8l9-4 7 6-3 10-11-2z";
export const SHAPE_SYMBOLS = { edge: LINES, area: AREA, link: "M3 19 19 3l2 2L5 21z" };
