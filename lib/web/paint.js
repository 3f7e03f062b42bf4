/* Paints the part of a flame graph that is in sight. The work follows the pixels, and not the boxes. */
import { lastPart } from "./format.js";

/** @typedef {import("./boxes.js").Boxes} Boxes */

/**
 * @typedef {object} Scene
 * @property {Boxes} boxes
 * @property {number} root the box that fills the width
 * @property {number} cursor
 * @property {ReturnType<Boxes["search"]> | null} found
 */

/** @typedef {{depth: number, from: number, to: number, color: string}} Run slivers that touch */

export const BOX_HEIGHT = 19;
const LEAST_BOX_WIDTH = 2;
/** Colours in a family. A browser is slow to read a colour that it has not met lately. */
const TINTS = 12;
const LEAST_TEXT_WIDTH = 30;
const TEXT_MARGIN = 4;
const BOX_FONT = "12px system-ui, sans-serif";

/**
 * A kind has a family of colours, and a name has the same one of them in every picture.
 * @type {Record<string, {title: string, hue: number, spread: number, saturation: number}>}
 */
export const BOX_KINDS = {
  own: { title: "Program", hue: 16, spread: 28, saturation: 88 },
  inlined: { title: "Inlined", hue: 262, spread: 22, saturation: 62 },
  library: { title: "Library", hue: 128, spread: 40, saturation: 40 },
  kernel: { title: "Kernel", hue: 198, spread: 22, saturation: 70 },
  process: { title: "Process", hue: 220, spread: 0, saturation: 12 },
  missing: { title: "Unknown frames", hue: 0, spread: 0, saturation: 0 },
};

function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/**
 * @param {string} kind
 * @param {number} hash
 */
export function kindColor(kind, hash) {
  const { hue, spread, saturation } = BOX_KINDS[kind];
  const shade = 3 * (hash % 3) - 3;
  const tone = isDark()
    ? `${saturation * 0.68}% ${35 + shade}%`
    : `${saturation}% ${spread ? 74 + shade : 85}%`;
  return `hsl(${hue + ((hash % TINTS) / (TINTS - 1)) * spread} ${tone})`;
}

/** @param {number} change from -1, for gone, to 1, for new; 0 is within noise */
export function changeColor(change) {
  if (!change) return isDark() ? "hsl(220 8% 27%)" : "hsl(220 12% 88%)";
  const strength = Math.abs(change);
  const tone = isDark() ? `${38 + 30 * strength}% ${31 + 13 * strength}%` : `88% ${87 - 21 * strength}%`;
  return `hsl(${change > 0 ? 5 : 212} ${tone})`;
}

/** One pass over one scene. */
class Painter {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Scene} scene
   * @param {{width: number, height: number, top: number}} sight
   */
  constructor(context, scene, sight) {
    this.context = context;
    this.scene = scene;
    this.sight = sight;
    this.scale = sight.width / scene.boxes.widths[scene.root];
    this.ink = isDark() ? "#f1f3f6" : "#15181d";
    this.palette = Object.fromEntries(
      Object.keys(BOX_KINDS).map((kind) => [
        kind,
        Array.from({ length: TINTS }, (_, tint) => kindColor(kind, tint)),
      ]),
    );
    this.matchColor = isDark() ? "#b8329a" : "#f58ad9";
    this.sliverColor = isDark() ? "#4a505b" : "#c6cbd4";
    this.color = "";
    this.alpha = NaN;
    /** @type {Run[]} the latest in each row */
    this.runs = [];
    /** @type {Run[]} */
    this.allRuns = [];
  }

  /** @param {number} depth */
  topOf(depth) {
    return depth * BOX_HEIGHT - this.sight.top;
  }

  /** @param {number} depth */
  isInSight(depth) {
    return this.topOf(depth) > -BOX_HEIGHT && this.topOf(depth) < this.sight.height;
  }

  /** @param {number} box */
  leftOf(box) {
    const { boxes, root } = this.scene;
    return box <= root ? 0 : (boxes.starts[box] - boxes.starts[root]) * this.scale;
  }

  /** @param {number} box */
  widthOf(box) {
    return box <= this.scene.root ? this.sight.width : this.scene.boxes.widths[box] * this.scale;
  }

  /**
   * @param {number} box
   * @param {number} room
   */
  fitText(box, room) {
    /** @param {string} text */
    const widthOf = (text) => this.context.measureText(text).width;
    const { shown } = this.scene.boxes.label(box);
    if (shown.length * 4 < room && widthOf(shown) <= room) return shown;
    const short = this.scene.boxes.shortLabel(box);
    const last = lastPart(short);
    const whole = [short, last].find(
      (text) => text !== shown && text.length * 4 < room && widthOf(text) <= room,
    );
    if (whole) return whole;
    let length = Math.floor(room / 6.5);
    while (length > 0 && widthOf(`${last.slice(0, length)}…`) > room) length -= Math.ceil(length / 12);
    return length > 1 ? `${last.slice(0, length)}…` : "";
  }

  /** @param {number} box */
  colorOf(box) {
    const { boxes } = this.scene;
    const { kind, hash } = boxes.label(box);
    if (!boxes.compares) return this.palette[kind][hash % TINTS];
    const [before, after] = [boxes.before[box], boxes.after[box]];
    return changeColor(boxes.significant[box] ? (after - before) / Math.max(before, after) : 0);
  }

  /** @param {number} box */
  paintBox(box) {
    const { boxes, root, found } = this.scene;
    const left = this.leftOf(box);
    const width = this.widthOf(box);
    const x = Math.round(left);
    const y = this.topOf(boxes.depths[box]);
    const matches = found?.matches[box];
    const alpha = matches ? 1 : found ? 0.4 : box < root ? 0.55 : 1;
    this.dip(matches ? this.matchColor : this.colorOf(box), alpha);
    this.context.fillRect(x, y, Math.round(left + width) - x - Number(width >= 3), BOX_HEIGHT - 1);
    if (width < LEAST_TEXT_WIDTH) return;
    this.dip(this.ink, Math.min(1, alpha + 0.25));
    this.context.fillText(this.fitText(box, width - 2 * TEXT_MARGIN), x + TEXT_MARGIN, y + 13);
  }

  /**
   * Each setting of the context costs as much as a rectangle.
   * @param {string} color
   * @param {number} alpha
   */
  dip(color, alpha) {
    if (color !== this.color) this.context.fillStyle = this.color = color;
    if (alpha !== this.alpha) this.context.globalAlpha = this.alpha = alpha;
  }

  /** @param {string} color */
  paintRuns(color) {
    this.dip(color, 1);
    for (const { depth, from, to } of this.allRuns.filter((run) => run.color === color)) {
      this.context.fillRect(from, this.topOf(depth), to - from, BOX_HEIGHT - 1);
    }
  }

  /**
   * The narrowest boxes are drawn together. Returns whether it was the first in its column.
   * @param {number} box
   * @param {number} left
   */
  addSliver(box, left) {
    const depth = this.scene.boxes.depths[box];
    const x = left - (left % LEAST_BOX_WIDTH);
    const run = this.runs[depth];
    const color = this.scene.found?.matches[box] ? this.matchColor : this.sliverColor;
    if (run && x < run.to && (color === run.color || color === this.sliverColor)) return false;
    if (run && x === run.to && color === run.color) {
      run.to += LEAST_BOX_WIDTH;
    } else {
      this.runs[depth] = { depth, from: x, to: x + LEAST_BOX_WIDTH, color };
      if (this.isInSight(depth)) this.allRuns.push(this.runs[depth]);
    }
    return true;
  }

  /**
   * @param {number} root
   * @param {number} lastRow
   * @param {Uint8Array | undefined} leads slivers that must be followed, since they lead to a match
   */
  paintBelow(root, lastRow, leads) {
    const { widths, starts, depths, ends } = this.scene.boxes;
    const { scale } = this;
    for (let box = root; box < ends[root]; ) {
      const width = widths[box] * scale;
      let shows = width >= LEAST_BOX_WIDTH;
      if (shows && this.isInSight(depths[box])) this.paintBox(box);
      if (!shows && width > 0)
        shows = this.addSliver(box, (starts[box] - starts[root]) * scale) || leads?.[box] === 1;
      box = shows && depths[box] < lastRow ? box + 1 : ends[box];
    }
  }

  paintCursor() {
    const { boxes, cursor } = this.scene;
    this.dip(this.ink, 1);
    this.context.strokeStyle = this.ink;
    this.context.lineWidth = 1.5;
    this.context.strokeRect(
      this.leftOf(cursor) + 1,
      this.topOf(boxes.depths[cursor]) + 0.5,
      Math.max(this.widthOf(cursor) - 3, 1),
      BOX_HEIGHT - 2,
    );
  }

  paint() {
    const { boxes, root, found, cursor } = this.scene;
    const lastRow = Math.floor((this.sight.top + this.sight.height) / BOX_HEIGHT);
    for (let box = boxes.parents[root]; box >= 0; box = boxes.parents[box]) {
      if (this.isInSight(boxes.depths[box])) this.paintBox(box);
    }
    this.paintBelow(root, lastRow, found?.leads);
    this.paintRuns(this.sliverColor);
    this.paintRuns(this.matchColor);
    if (cursor > 0) this.paintCursor();
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 * @param {{width: number, height: number, top: number}} sight
 */
export function paintFlame(canvas, scene, sight) {
  const [width, height] = [sight.width, sight.height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) {
    Object.assign(canvas, { width, height });
    Object.assign(canvas.style, { width: `${sight.width}px`, height: `${sight.height}px` });
  }
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  if (context.font !== BOX_FONT) context.font = BOX_FONT;
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, sight.width, sight.height);
  new Painter(context, scene, sight).paint();
}
