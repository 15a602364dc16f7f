// Controls change the state, and each change of the state redraws what depends on it.
import { byId } from "./dom.js";
import { Graph } from "./graph.js";
import { showBreadcrumb, showDetails, showFacts, Tooltip } from "./panels.js";
import { showLegend, showSidebar } from "./sidebar.js";
import { State } from "./state.js";
import { FunctionTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { addressOf, Tree } from "./tree.js";
import { View, VIEW_KEYS } from "./view.js";
import { describeShare } from "./words.js";

const SYSTEM_IS_DARK = matchMedia("(prefers-color-scheme: dark)");
/** Keys that press a button, by its id. */
const SHORTCUTS = new Map([
  ["g", "show-graph"],
  ["f", "show-table"],
  ["i", "invert"],
  ["h", "hide"],
  ["t", "theme"],
  ["?", "show-help"],
]);

/**
 * Gives each package a shade, which stays whatever is filtered later.
 * @param {View} view
 */
function rankPackages(view) {
  const counts = new Map();
  for (const { kind, members } of view.packages()) {
    const rank = counts.get(kind) ?? 0;
    counts.set(kind, rank + 1);
    for (const routine of members) routine.rank = rank;
  }
}

export class Viewer {
  /** @param {import("./profile.js").Profile} profile */
  constructor(profile) {
    this.state = new State(() => this.update());
    this.view = new View(profile, this.state);
    this.viewDigest = this.state.digest(VIEW_KEYS);
    rankPackages(this.view);
    this.tree = new Tree(this.view, false);
    this.graph = new Graph();
    this.tooltip = new Tooltip();
    this.table = new FunctionTable(this.state);
    this.timeline = new Timeline(profile, this.state);
    this.searchBox = /** @type {HTMLInputElement} */ (byId("search"));
    /** @type {boolean[] | null} */
    this.matches = null;
    /**
     * What each part of the page was last made from.
     * @type {Map<string, string>}
     */
    this.made = new Map();
    this.listenToControls();
    this.listenToGraph();
    addEventListener("keydown", (event) => this.onKey(event));
    addEventListener("resize", () => this.update());
    SYSTEM_IS_DARK.addEventListener("change", () => this.update());
  }

  get theme() {
    return this.state.get("theme") || (SYSTEM_IS_DARK.matches ? "dark" : "light");
  }

  /**
   * Whether a part has to be made again: the view has changed, or what else it depends on.
   * @param {string} part
   */
  isStale(part, inputs = "") {
    const stale = this.made.get(part) !== this.viewDigest + inputs;
    this.made.set(part, this.viewDigest + inputs);
    return stale;
  }

  update() {
    const { state, theme } = this;
    if (state.digest(VIEW_KEYS) !== this.viewDigest) this.view = new View(this.view.profile, state);
    this.viewDigest = state.digest(VIEW_KEYS);
    const { view } = this;
    const inTable = state.get("tab") === "functions";
    document.documentElement.dataset.theme = theme;
    byId("graph-section").hidden = byId("invert").hidden = inTable;
    byId("table-section").hidden = !inTable;
    byId("show-graph").ariaPressed = String(!inTable);
    byId("show-table").ariaPressed = String(inTable);
    for (const key of ["invert", "hide"]) byId(key).ariaPressed = String(state.get(key) !== "");
    this.tooltip.hide();

    if (this.isStale("sidebar")) {
      showFacts(view);
      showSidebar(view, state);
    }
    if (this.isStale("legend", theme)) showLegend(view);
    if (this.isStale("search", state.get("search"))) this.search(state.get("search"));
    this.timeline.show(view);
    if (inTable) this.table.show(view, this.matches, theme);
    else this.showGraph();
  }

  /** @param {string} text */
  search(text) {
    const found = text ? this.view.search(text) : null;
    this.matches = found?.matches ?? null;
    this.searchBox.value = text;
    byId("matched").textContent = found ? `Matched ${describeShare(found.amount, this.view)}` : "";
  }

  showGraph() {
    const inverted = this.state.get("invert") !== "";
    if (this.tree.view !== this.view || this.tree.inverted !== inverted)
      this.tree = new Tree(this.view, inverted);
    const focus = this.tree.find(this.state.get("zoom"));
    if (focus !== this.graph.focus) {
      showBreadcrumb(focus, (bar) => this.zoom(bar));
      showDetails(focus.parent && focus);
    }
    this.graph.show(focus, this.matches);
  }

  /** @param {import("./tree.js").Bar} bar */
  zoom(bar) {
    this.state.set({ zoom: addressOf(bar.path) });
  }

  listenToControls() {
    const { state } = this;
    /** @type {Record<string, () => import("./state.js").Changes>} */
    const presses = {
      "show-graph": () => ({ tab: "" }),
      "show-table": () => ({ tab: "functions" }),
      invert: () => ({ invert: state.get("invert") ? "" : "1", zoom: "" }),
      hide: () => {
        const kept = this.graph.focus?.path.filter(({ routine }) => !routine?.runtime) ?? [];
        return { hide: state.get("hide") ? "" : "1", zoom: addressOf(kept) };
      },
      theme: () => ({ theme: this.theme === "dark" ? "light" : "dark" }),
    };
    for (const [id, changes] of Object.entries(presses)) {
      byId(id).addEventListener("click", () => state.set(changes()));
    }
    this.searchBox.addEventListener("input", () =>
      state.set({ search: this.searchBox.value }, false),
    );
    byId("show-help").addEventListener("click", () =>
      /** @type {HTMLDialogElement} */ (byId("help")).showModal(),
    );
    byId("unpin").addEventListener("click", () => {
      showDetails(null);
      this.update();
    });
  }

  listenToGraph() {
    const { graph, tooltip } = this;
    graph.canvas.addEventListener("click", (event) => {
      const bar = graph.boxUnder(event)?.bar;
      if (!bar) return;
      if (bar !== graph.focus) return this.zoom(bar);
      showDetails(bar);
      this.update();
    });
    graph.canvas.addEventListener("mousemove", (event) => {
      const box = graph.boxUnder(event);
      graph.canvas.style.cursor = box ? "pointer" : "";
      if (box) tooltip.show(box, event);
      else tooltip.hide();
    });
    graph.canvas.addEventListener("mouseleave", () => tooltip.hide());
    graph.scroller.addEventListener("scroll", () => {
      tooltip.hide();
      graph.draw();
    });
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || byId("help").hasAttribute("open")) return;
    if (target === this.searchBox) {
      if (key === "Escape") this.state.set({ search: "" }, false);
      if (key === "Escape" || key === "Enter") this.searchBox.blur();
    } else if (key === "/") {
      event.preventDefault();
      this.searchBox.select();
    } else if (key === "Escape") {
      this.state.set(byId("graph-section").hidden ? { function: "" } : { zoom: "" });
    } else if (!(target instanceof HTMLSelectElement)) {
      const shortcut = SHORTCUTS.get(key);
      if (shortcut) byId(shortcut).click();
      else if (!byId("graph-section").hidden && target !== this.timeline.canvas)
        this.onGraphKey(event);
    }
  }

  /** @param {KeyboardEvent} event */
  onGraphKey(event) {
    const { graph } = this;
    if (event.key.startsWith("Arrow")) {
      event.preventDefault();
      graph.canvas.focus({ preventScroll: true });
      graph.step(event.key);
      showDetails(graph.cursor);
      this.update();
    } else if (event.key === "Enter" && event.target === graph.canvas && graph.cursor) {
      this.zoom(graph.cursor);
    } else if (event.key === "Backspace" && graph.focus?.parent) {
      this.zoom(graph.focus.parent);
    }
  }
}
