/** Draws what is thin or written, on a canvas over the scene: logged behaviour, labels, pins, the trail and the ring. */

import type { Looks } from "../agent-styles";
import { element } from "../dom";
import { type Frame, type Log, type Place, places, shortWay } from "../frames";
import { clampSize } from "./points";
import type { Projector } from "./projector";
import { drawScaleBar } from "./scale-bar";

/** A record fades over so many frames. */
const LOG_LIFE = 3;
const MOST_LABELS = 150;
const LABEL_HEIGHT_PX = 15;
const INK = "#0f1319";
const PIN = "#f2c14e";

export interface Chosen {
  place: Place | null;
  size: number;
  /** A place `skips` if the agent was at others, which are not known, on the way to it. */
  trail: (Place & { skips?: boolean })[];
  /** Its line or its outline, if it has one in place of a marker. */
  outline?: Path2D;
}

export class Overlay {
  readonly canvas = element("canvas", { className: "overlay" });
  private readonly pen = this.canvas.getContext("2d") as CanvasRenderingContext2D;
  /** The newest first. */
  private logs: Log[] = [];
  /** Where agents are about to appear. */
  pins: Place[] = [];

  constructor(private readonly looks: Looks) {}

  /** Earlier records linger only if this frame follows on from theirs. */
  add(log: Log, followsOn: boolean): void {
    this.logs = [log, ...this.logs.slice(0, followsOn ? LOG_LIFE : 0)];
  }

  draw(frame: Frame, lag: number, screen: Projector, chosen: Chosen | null): void {
    const { pen, canvas } = this;
    const { width, height } = screen.surface.scene.canvas;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    pen.reset();
    pen.scale(width / screen.width, height / screen.height);
    Object.assign(pen, { lineCap: "round", lineJoin: "round" });
    pen.save();
    this.clipToBoard(screen);
    this.logs.forEach((log, age) => {
      const strength = age ? ((LOG_LIFE - age + lag) / LOG_LIFE) ** 2 : 1;
      if (strength > 0) this.drawLog(log, strength, screen);
    });
    if (chosen) this.drawChosen(chosen, screen);
    pen.restore();
    this.drawLabels(frame, lag, screen);
    this.drawPins(screen);
    drawScaleBar(pen, screen);
    if (chosen?.place && !chosen.outline && screen.sees(chosen.place)) {
      const ring = new Path2D();
      ring.arc(screen.x, screen.y, screen.diameter(chosen.size) + 4, 0, 2 * Math.PI);
      // No line may cover the chosen agent.
      Object.assign(pen, { globalCompositeOperation: "destination-out", fillStyle: INK }).fill(ring);
      pen.globalCompositeOperation = "source-over";
      this.strokeCased(ring);
    }
  }

  private clipToBoard(screen: Projector): void {
    if (!screen.surface.board) return;
    const [x, y, width, height] = screen.surface.board;
    screen.sees({ x, y, alt: 0 });
    const [left, bottom] = [screen.x, screen.y];
    screen.sees({ x: x + width, y: y + height, alt: 0 });
    const edge = new Path2D();
    edge.rect(
      Math.round(left) - 0.5,
      Math.round(screen.y) - 0.5,
      Math.round(screen.x - left) + 1,
      Math.round(bottom - screen.y) + 1,
    );
    this.pen.strokeStyle = "#333d4b";
    this.pen.stroke(edge);
    this.pen.clip(edge);
  }

  private drawLog(log: Log, strength: number, screen: Projector): void {
    const { pen } = this;
    for (const [kind, { color, visible }] of this.looks.kinds) {
      if (!visible || !log.counts[kind]) continue;
      const [lines, ends] = [new Path2D(), new Path2D()];
      log.kind.forEach((its, n) => {
        const [x, y, toX, toY] = [log.x[n], log.y[n], log.to_x[n], log.to_y[n]];
        if (its !== kind || x === null || y === null) return;
        if (toX === null || toY === null) {
          if (screen.sees({ x, y, alt: 0 })) addCircle(lines, screen, 9 - 3 * strength);
          return;
        }
        addLine(lines, screen, { x, y, alt: 0 }, { x: toX, y: toY, alt: 0 });
        if (screen.sees({ x: toX, y: toY, alt: 0 })) addCircle(ends, screen, 1.7);
      });
      Object.assign(pen, {
        strokeStyle: color,
        fillStyle: color,
        lineWidth: Math.min(screen.width / 600, 1.1),
        globalAlpha: 0.85 * strength,
      });
      pen.stroke(lines);
      pen.fill(ends);
    }
    pen.globalAlpha = 1;
  }

  private drawPins(screen: Projector): void {
    const rings = new Path2D();
    for (const pin of this.pins) {
      if (!screen.sees(pin)) continue;
      addCircle(rings, screen, 9);
      rings.addPath(new Path2D(`M${screen.x - 4} ${screen.y}h8m-4-4v8`));
    }
    this.strokeCased(rings, PIN);
  }

  private drawChosen({ trail, outline }: Chosen, screen: Projector): void {
    const [known, guessed] = [new Path2D(outline), new Path2D()];
    for (let n = 1; n < trail.length; n++) addLine(trail[n].skips ? guessed : known, screen, trail[n - 1], trail[n]);
    this.pen.setLineDash([0.1, 6]);
    this.strokeCased(guessed, "#b8c2cc");
    this.pen.setLineDash([]);
    this.strokeCased(known);
  }

  private strokeCased(path: Path2D, color = "#fff"): void {
    Object.assign(this.pen, { strokeStyle: `${INK}90`, lineWidth: 4 }).stroke(path);
    Object.assign(this.pen, { strokeStyle: color, lineWidth: 1.75 }).stroke(path);
  }

  /** A label that would cover another is left out. Lower ids go first, so that the choice doesn't flicker. */
  private drawLabels(frame: Frame, lag: number, screen: Projector): void {
    const { pen } = this;
    const taken: { left: number; right: number; y: number }[] = [];
    frame.types.forEach((population, index) => {
      const { labels, ids, sizes } = population;
      const look = this.looks.types[index];
      if (!labels || !ids || !look.visible || look.shape === "link") return;
      Object.assign(pen, { font: "500 12px Inter, sans-serif", textBaseline: "middle", lineWidth: 3 });
      Object.assign(pen, { fillStyle: "#eef1f5", strokeStyle: INK });
      const place = places(frame, population, look.cell ? 0 : lag, screen.surface.wrap);
      for (const row of [...ids.keys()].sort((a, b) => ids[a] - ids[b])) {
        if (taken.length >= MOST_LABELS) return;
        if (!labels[row] || !screen.sees(place(row))) continue;
        const { x, y } = screen;
        if (x < 0 || y < 0 || x > screen.width || y > screen.height) continue;
        const left = x + (screen.diameter(clampSize(sizes?.[row] ?? look.size)) * look.icon.spread) / 2 + 3;
        const right = left + pen.measureText(labels[row]).width;
        if (taken.some((other) => Math.abs(other.y - y) < LABEL_HEIGHT_PX && other.left < right && x < other.right))
          continue;
        taken.push({ left: x, right, y });
        pen.strokeText(labels[row], left, y);
        pen.fillText(labels[row], left, y);
      }
    });
  }
}

function addCircle(path: Path2D, { x, y }: Projector, radius: number): void {
  path.moveTo(x + radius, y);
  path.arc(x, y, radius, 0, 2 * Math.PI);
}

/** Joins two places the short way round. A long line bends with the globe. */
function addLine(path: Path2D, screen: Projector, from: Place, to: Place): void {
  const { board, wrap } = screen.surface;
  let [dx, dy] = [to.x - from.x, to.y - from.y];
  if (!board) dx = shortWay(dx, 360);
  else if (wrap) [dx, dy] = [shortWay(dx, board[2]), shortWay(dy, board[3])];
  const pieces = board ? 1 : Math.ceil(Math.hypot(dx, dy) / 2) || 1;
  // A line across a torus's edge leaves on one side and comes in on the other.
  const crosses = wrap && Math.hypot(from.x + dx - to.x, from.y + dy - to.y) > 1e-6;
  for (const start of crosses ? [from, { x: to.x - dx, y: to.y - dy }] : [from]) {
    let penDown = false;
    for (let piece = 0; piece <= pieces; piece++) {
      const share = piece / pieces;
      const seen = screen.sees({
        x: start.x + share * dx,
        y: start.y + share * dy,
        alt: from.alt + share * (to.alt - from.alt),
      });
      if (seen && penDown) path.lineTo(screen.x, screen.y);
      else if (seen) path.moveTo(screen.x, screen.y);
      penDown = seen;
    }
  }
}
