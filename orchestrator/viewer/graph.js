import { byId, freshContext } from "./dom.js";
import { Kind, Palette } from "./kinds.js";
import { changeOf } from "./words.js";

/** @typedef {import("./tree.js").Bar} Bar */

/**
 * If `crowd` is set, it stands for those children of `bar` that are too narrow to draw.
 * @typedef {{bar: Bar, x: number, width: number, crowd?: boolean}} Box
 */

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 1.5;
const NARROWEST_LABEL = 30;
const LABEL_INSET = 5;
const DIMMED = 0.18;
const ANCESTOR = 0.42;

/** Draws the rows that are in view on a canvas that stays put while its extent scrolls. */
export class Graph {
  constructor() {
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("graph"));
    this.extent = byId("extent");
    this.scroller = byId("scroller");
    /**
     * The bar that fills the width.
     * @type {Bar | null}
     */
    this.focus = null;
    /**
     * The bar that the arrow keys have reached.
     * @type {Bar | null}
     */
    this.cursor = null;
    /**
     * By routine, whether it matches the search.
     * @type {boolean[] | null}
     */
    this.matches = null;
    /** @type {Box[][]} */
    this.rows = [];
  }

  /**
   * @param {Bar} focus
   * @param {boolean[] | null} matches
   */
  show(focus, matches) {
    const moved = focus !== this.focus;
    this.focus = focus;
    this.matches = matches;
    if (moved) this.cursor = null;
    this.layOut(focus);
    if (moved) this.reveal(focus);
    this.draw();
  }

  /** @param {Bar} bar */
  reveal(bar) {
    const top = bar.depth * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    if (top < scrollTop || top > scrollTop + clientHeight - 4 * ROW_HEIGHT) {
      this.scroller.scrollTop = top - clientHeight / 4;
    }
  }

  /** @param {Bar} focus */
  layOut(focus) {
    const width = this.extent.clientWidth;
    const scale = width / (focus.weight || 1);
    this.rows = focus.path.map((bar) => [{ bar, x: 0, width }]);
    for (let above = this.rows[focus.depth]; ;) {
      /** @type {Box[]} */
      const row = [];
      for (const { bar, x: left, crowd } of above) {
        if (crowd) continue;
        let x = left;
        for (const child of bar.children) {
          const span = child.weight * scale;
          if (span < NARROWEST_BOX) break;
          row.push({ bar: child, x, width: span });
          x += span;
        }
        const rest = left + (bar.weight - bar.ended.weight) * scale - x;
        if (rest >= NARROWEST_BOX) row.push({ bar, x, width: rest, crowd: true });
      }
      if (row.length === 0) break;
      this.rows.push((above = row));
    }
    const height = (this.rows.length + 1) * ROW_HEIGHT;
    this.extent.style.height = `${height}px`;
    this.canvas.style.height = `${Math.min(height, this.scroller.clientHeight)}px`;
  }

  draw() {
    const context = freshContext(this.canvas);
    const palette = new Palette();
    const { scrollTop } = this.scroller;
    context.font = `12px ${palette.font}`;
    const first = Math.floor(scrollTop / ROW_HEIGHT);
    const end = Math.ceil((scrollTop + this.canvas.clientHeight) / ROW_HEIGHT);
    this.rows.slice(first, end).forEach((row, index) => {
      const y = (first + index) * ROW_HEIGHT - scrollTop;
      for (const box of row) this.drawBox(context, palette, box, y);
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Palette} palette
   * @param {Box} box
   * @param {number} y
   */
  drawBox(context, palette, { bar, x, width, crowd }, y) {
    const painted = width - Math.min(1, width / 4);
    if (crowd) {
      context.globalAlpha = 1;
      context.fillStyle = palette.rule;
      for (let at = 0; at < painted; at += 3) context.fillRect(x + at, y, 1, ROW_HEIGHT - 1);
      return;
    }
    const passed = bar.depth < (this.focus?.depth ?? 0);
    const matched = bar.routine && this.matches?.[bar.routine.index];
    const opacity = this.matches ? (matched ? 1 : DIMMED) : passed ? ANCESTOR : 1;
    context.globalAlpha = opacity;
    context.fillStyle = colourOfBar(bar, palette);
    context.fillRect(x, y, painted, ROW_HEIGHT - 1);
    if (width >= NARROWEST_LABEL) {
      context.globalAlpha = Math.sqrt(opacity);
      context.fillStyle = opacity < 1 ? palette.text : palette.label;
      const label = fitLabel(context, bar.name, width - 2 * LABEL_INSET);
      context.fillText(label, x + LABEL_INSET, y + ROW_HEIGHT / 2);
    }
    if (bar === this.cursor) {
      context.globalAlpha = 1;
      context.strokeStyle = palette.text;
      context.lineWidth = 2;
      context.strokeRect(x + 1, y + 1, painted - 2, ROW_HEIGHT - 3);
    }
  }

  /** @param {MouseEvent} event */
  boxUnder(event) {
    const { left, top } = this.extent.getBoundingClientRect();
    const x = event.clientX - left;
    const row = this.rows[Math.floor((event.clientY - top) / ROW_HEIGHT)];
    return row?.find((box) => x >= box.x && x < box.x + box.width) ?? null;
  }

  /**
   * Moves the cursor for an arrow key. Sideways it passes every sibling, however narrow.
   * @param {string} key
   */
  step(key) {
    const from = this.cursor ?? this.focus;
    if (!from || !this.focus) return;
    const way = key === "ArrowLeft" ? -1 : 1;
    const siblings = from.depth > this.focus.depth ? (from.parent?.children ?? []) : [];
    const row = this.rows[from.depth]?.filter((box) => !box.crowd).map((box) => box.bar) ?? [];
    /** @param {Bar[]} bars */
    const beside = (bars) => (bars.includes(from) ? bars[bars.indexOf(from) + way] : undefined);
    if (key === "ArrowUp") this.cursor = from.parent ?? from;
    else if (key !== "ArrowDown") this.cursor = beside(siblings) ?? beside(row) ?? from;
    else this.cursor = this.focus.path[from.depth + 1] ?? from.children[0] ?? from;
    this.reveal(this.cursor);
    this.draw();
  }
}

/**
 * @param {Bar} bar
 * @param {Palette} palette
 */
function colourOfBar(bar, palette) {
  if (!bar.tree.view.profile.comparison) {
    return palette.ofPackage(bar.routine?.kind ?? Kind.PROCESS, bar.routine?.rank ?? 0);
  }
  return palette.ofChange(changeOf(bar) / (Math.max(bar.before, bar.weight - bar.before) || 1));
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 */
function fitLabel(context, text, room) {
  let label = text;
  let length = text.length;
  for (let { width } = context.measureText(label); width > room && length > 0;) {
    length = Math.min(length - 1, Math.floor((length * room) / width));
    label = `${text.slice(0, length)}…`;
    width = context.measureText(label).width;
  }
  return label;
}
