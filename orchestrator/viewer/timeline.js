// CPU over time, for a profile that was made from an agent's history. Dragging picks a range.
import { byId, freshContext } from "./dom.js";
import { Palette } from "./kinds.js";
import { describeMoment } from "./words.js";

const AXIS_HEIGHT = 16;
const TICK_SPACING = 110;
const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const TICK_STEPS = [1 / 60, 1 / 12, 0.25, 1, 2, 5, 10, 15, 30, 60, 180, 360, 720, 1440].map(
  (n) => n * MINUTE,
);

export class Timeline {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {import("./state.js").State} state
   */
  constructor(profile, state) {
    this.state = state;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
    const windows = new Map(
      profile.owners.flatMap(({ window }) => (window ? [[window.start, window]] : [])),
    );
    this.windows = [...windows.values()].sort((a, b) => a.start - b.start);
    this.start = this.windows[0]?.start ?? 0;
    this.end = this.windows.reduce((latest, { end }) => Math.max(latest, end), 0);
    /** @type {import("./view.js").View | null} */
    this.view = null;
    /** The CPUs in use, or the threads that wait, at each column of pixels. */
    this.levels = new Float64Array(0);
    /** @type {[number, number] | null} */
    this.drag = null;
    this.shown = this.windows.length > 1 && !profile.comparison;
    byId("timeline-section").hidden = !this.shown;
    this.listen();
  }

  listen() {
    const { canvas } = this;
    /** @param {PointerEvent} event */
    const timeAt = ({ offsetX }) =>
      this.start + ((this.end - this.start) * offsetX) / canvas.clientWidth;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.drag = [timeAt(event), timeAt(event)];
    });
    canvas.addEventListener("pointermove", (event) => {
      const level = this.levels[Math.floor(event.offsetX)] ?? 0;
      canvas.title = `${describeMoment(timeAt(event))}: ${level.toFixed(2)}`;
      if (!this.drag) return;
      this.drag[1] = timeAt(event);
      this.draw();
    });
    canvas.addEventListener("pointerup", () => {
      const { drag } = this;
      this.drag = null;
      if (drag) this.pick(Math.min(...drag), Math.max(...drag));
    });
    canvas.addEventListener("keydown", (event) => {
      if (event.key === "ArrowLeft" || event.key === "ArrowRight") {
        this.nudge(event.key === "ArrowLeft" ? -1 : 1, event.shiftKey);
      }
    });
    byId("whole-range").addEventListener("click", () => this.state.set({ from: "", to: "" }));
  }

  /**
   * Chooses the windows that a stretch of time touches.
   * @param {number} from
   * @param {number} to
   */
  pick(from, to) {
    const touched = this.windows.filter(({ start, end }) => end > from && start <= to);
    const last = touched.at(-1);
    if (last) this.state.set({ from: String(touched[0].start), to: String(last.end) });
    this.draw();
  }

  /**
   * @param {number} way
   * @param {boolean} stretch whether only the end moves
   */
  nudge(way, stretch) {
    const { windows, view } = this;
    if (!view?.from) return this.pick(this.start, this.start);
    const first = windows.findIndex(({ start }) => start >= view.from) + (stretch ? 0 : way);
    const last = windows.findLastIndex(({ end }) => end <= view.to) + way;
    if (windows[first] && windows[last] && first <= last)
      this.pick(windows[first].start, windows[last].start);
  }

  /** @param {number} time */
  xOf(time) {
    return (this.canvas.clientWidth * (time - this.start)) / (this.end - this.start);
  }

  /** @param {import("./view.js").View} view */
  show(view) {
    if (!this.shown || (view === this.view && this.levels.length === this.canvas.clientWidth))
      return this.draw();
    this.view = view;
    this.levels = new Float64Array(this.canvas.clientWidth);
    const amounts = view.choices("window", ({ window }) =>
      window ? `${window.start} ${window.end}` : "",
    );
    for (const [window, { weight }] of amounts) {
      const [start, end] = window.split(" ").map(Number);
      const left = Math.round(this.xOf(start));
      const right = Math.round(this.xOf(end));
      for (let x = left; x < Math.max(right, left + 1); x++)
        this.levels[x] += weight / 1e6 / (end - start);
    }
    const [from, to] = [view.from || this.start, Math.min(view.to, this.end)];
    const unit = view.profile.waiting ? "Waiting threads" : "CPUs in use";
    byId("timeline-title").textContent = `${unit}, at most ${Math.max(...this.levels).toFixed(2)}`;
    byId("range").textContent = `${describeMoment(from)} – ${describeMoment(to)}`;
    byId("whole-range").hidden = !view.from;
    this.draw();
  }

  draw() {
    if (!this.view) return;
    const context = freshContext(this.canvas);
    const palette = new Palette();
    const floor = this.canvas.clientHeight - AXIS_HEIGHT;
    const range = this.drag ?? [this.view.from, this.view.to];
    const [left, right] = [Math.min(...range), Math.max(...range)].map((time) => this.xOf(time));
    const peak = Math.max(...this.levels) || 1;
    context.fillStyle = palette.accent;
    this.levels.forEach((level, x) => {
      context.globalAlpha = x + 0.5 >= left && x + 0.5 <= right ? 0.7 : 0.2;
      context.fillRect(x, floor, 1, (-(floor - 2) * level) / peak);
    });
    context.globalAlpha = 0.1;
    if (this.drag || this.view.from) context.fillRect(left, 0, right - left, floor);
    this.drawAxis(context, palette, floor);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Palette} palette
   * @param {number} floor
   */
  drawAxis(context, palette, floor) {
    const least = ((this.end - this.start) * TICK_SPACING) / this.canvas.clientWidth;
    const step = TICK_STEPS.find((length) => length >= least) ?? Math.ceil(least / DAY) * DAY;
    const zone = new Date(this.start).getTimezoneOffset() * MINUTE;
    context.globalAlpha = 0.65;
    context.fillStyle = palette.text;
    context.font = `11px ${palette.font}`;
    for (
      let time = Math.ceil((this.start - zone) / step) * step + zone;
      time < this.end;
      time += step
    ) {
      const label =
        (time - zone) % DAY === 0
          ? new Date(time).toLocaleDateString([], { month: "short", day: "numeric" })
          : new Date(time).toLocaleTimeString([], {
              timeStyle: step < MINUTE ? "medium" : "short",
            });
      context.fillRect(Math.round(this.xOf(time)), floor, 1, AXIS_HEIGHT - 4);
      if (this.xOf(time) + 4 + context.measureText(label).width > this.canvas.clientWidth) break;
      context.fillText(label, this.xOf(time) + 4, floor + AXIS_HEIGHT / 2 + 1);
    }
  }
}
