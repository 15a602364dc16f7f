import { currentPalette, PROCESS } from "./kinds.js";

/** @typedef {import("./tree.js").Bar} Bar */
/** @typedef {{bar: Bar, x: number, width: number}} Box */

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 0.5;
const NARROWEST_LABEL = 28;
const LABEL_INSET = 4;

/** Draws the rows that are in view on a canvas that stays put while its extent scrolls. */
export class Graph {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {HTMLElement} extent
   * @param {HTMLElement} scroller
   * @param {Bar} focus the bar that fills the width
   */
  constructor(canvas, extent, scroller, focus) {
    this.canvas = canvas;
    this.extent = extent;
    this.scroller = scroller;
    this.focus = focus;
    /** @type {Box[][]} */
    this.rows = [];
  }

  /** @param {Bar} bar */
  zoom(bar) {
    this.focus = bar;
    this.layOut();
    const top = bar.depth * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    if (top < scrollTop || top > scrollTop + clientHeight - 4 * ROW_HEIGHT) {
      this.scroller.scrollTop = top - clientHeight / 4;
    }
    this.draw();
  }

  layOut() {
    const width = this.extent.clientWidth;
    const scale = width / this.focus.total;
    this.rows = this.focus.path.map((bar) => [{ bar, x: 0, width }]);
    for (let above = this.rows[this.focus.depth]; ; ) {
      /** @type {Box[]} */
      const row = [];
      for (const { bar, x: left } of above) {
        let x = left;
        for (const callee of bar.callees) {
          const box = { bar: callee, x, width: callee.total * scale };
          if (box.width < NARROWEST_BOX) break;
          row.push(box);
          x += box.width;
        }
      }
      if (row.length === 0) break;
      this.rows.push((above = row));
    }
    const height = (this.rows.length + 1) * ROW_HEIGHT;
    this.extent.style.height = `${height}px`;
    this.canvas.style.height = `${Math.min(height, this.scroller.clientHeight)}px`;
  }

  draw() {
    const { canvas } = this;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const { color, fontFamily } = getComputedStyle(canvas);
    const colourOf = currentPalette();
    const { scrollTop } = this.scroller;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${fontFamily}`;
    context.textBaseline = "middle";

    const first = Math.floor(scrollTop / ROW_HEIGHT);
    const end = Math.ceil((scrollTop + canvas.clientHeight) / ROW_HEIGHT);
    for (const { bar, x, width } of this.rows.slice(first, end).flat()) {
      const y = bar.depth * ROW_HEIGHT - scrollTop;
      context.globalAlpha = bar.depth < this.focus.depth ? 0.55 : 1;
      context.fillStyle = colourOf(bar.frame?.kind ?? PROCESS, bar.frame?.module ?? "");
      context.fillRect(x, y, width - Math.min(1, width / 4), ROW_HEIGHT - 1);
      if (width < NARROWEST_LABEL) continue;
      context.fillStyle = color;
      const label = fitLabel(context, bar.name, width - 2 * LABEL_INSET);
      context.fillText(label, x + LABEL_INSET, y + ROW_HEIGHT / 2);
    }
  }

  /** @param {MouseEvent} event */
  barUnder(event) {
    const { left, top } = this.extent.getBoundingClientRect();
    const x = event.clientX - left;
    const row = this.rows[Math.floor((event.clientY - top) / ROW_HEIGHT)];
    return row?.find((box) => x >= box.x && x < box.x + box.width)?.bar ?? null;
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 */
function fitLabel(context, text, room) {
  let label = text;
  let length = text.length;
  for (let { width } = context.measureText(label); width > room && length > 0; ) {
    length = Math.min(length - 1, Math.floor((length * room) / width));
    label = `${text.slice(0, length)}…`;
    width = context.measureText(label).width;
  }
  return label;
}
