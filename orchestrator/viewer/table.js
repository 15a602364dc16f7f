// The table of functions, and the callers and callees of the chosen one.
import { button, byId, element, refill, swatch } from "./dom.js";
import { Kind, KINDS, Palette } from "./kinds.js";
import { changeOf, describeShare, percent, signedPercent } from "./words.js";

/** @typedef {import("./profile.js").Routine} Routine */
/** @typedef {import("./view.js").View} View */
/** @typedef {import("./view.js").Tally} Tally */

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(routine: Routine) => number | string} value
 * @property {(value: number) => string} [spell]
 */

/** Rows are added this many at a time, as the list is scrolled. */
const ROWS_AT_ONCE = 100;

/**
 * @param {View} view
 * @param {string} title
 * @param {Tally} tally
 * @returns {Column[]}
 */
function shareColumns(view, title, { weights, befores }) {
  const key = title.toLowerCase();
  if (!view.profile.comparison) {
    return [{ key, title, value: ({ index }) => weights[index] / view.time.after, spell: percent }];
  }
  return [
    { key, title, value: ({ index }) => weights[index] - befores[index], spell: percent },
    {
      key: `${key}-change`,
      title: "Change",
      value: ({ index }) => changeOf({ weight: weights[index], before: befores[index] }),
      spell: signedPercent,
    },
  ];
}

/** @type {Column} */
const NAME_COLUMN = { key: "name", title: "Function", value: ({ name }) => name };
/** @type {Column} */
const PACKAGE_COLUMN = {
  key: "package",
  title: "Package",
  value: (routine) => routine.package || (KINDS.get(routine.kind)?.label ?? ""),
};

/**
 * Numbers go from the greatest and texts from A, unless `reversed`.
 * @param {Routine[]} routines
 * @param {Column} column
 * @param {boolean} reversed
 */
function sortedBy(routines, column, reversed) {
  const way = Boolean(column.spell) === reversed ? 1 : -1;
  return routines
    .map((routine) => ({ routine, value: column.value(routine) }))
    .sort((a, b) => way * (Number(a.value > b.value) - Number(a.value < b.value)))
    .map(({ routine }) => routine);
}

export class FunctionTable {
  /** @param {import("./state.js").State} state */
  constructor(state) {
    this.state = state;
    this.digest = "";
    /** @type {View | null} */
    this.view = null;
  }

  /**
   * @param {View} view
   * @param {boolean[] | null} matches
   * @param {string} theme
   */
  show(view, matches, theme) {
    const digest = this.state.digest(["sort", "search"]) + theme;
    if (view !== this.view || digest !== this.digest) this.showFunctions(view, matches);
    this.view = view;
    this.digest = digest;
    this.showChosen(view);
  }

  /**
   * @param {View} view
   * @param {boolean[] | null} matches
   */
  showFunctions(view, matches) {
    const { self, total } = view.functions;
    const shares = [...shareColumns(view, "Self", self), ...shareColumns(view, "Total", total)];
    const columns = [...shares, NAME_COLUMN, PACKAGE_COLUMN];
    const sort = this.state.get("sort");
    const reversed = sort.startsWith("-");
    const usual = columns[view.profile.comparison ? 1 : 0];
    const chosen = columns.find(({ key }) => key === sort.slice(Number(reversed))) ?? usual;
    const headings = columns.map((column) => {
      const next = column === chosen && !reversed ? `-${column.key}` : column.key;
      const cell = element(
        `th.${column.spell ? "figure" : column.key}`,
        button(() => this.state.set({ sort: next }), column.title),
      );
      if (column === chosen)
        cell.ariaSort = Boolean(column.spell) === reversed ? "ascending" : "descending";
      return cell;
    });
    refill(byId("headings"), headings);
    const routines = view.profile.routines.filter(
      ({ index, kind }) =>
        total.weights[index] > 0 &&
        kind !== Kind.PROCESS &&
        kind !== Kind.WAIT &&
        (matches?.[index] ?? true),
    );
    this.fill("functions", sortedBy(routines, chosen, reversed), columns);
  }

  /** @param {View} view */
  showChosen(view) {
    const { routines } = view.profile;
    const hash = parseInt(this.state.get("function"), 36);
    const chosen = routines.find((routine) => routine.hash === hash);
    for (const row of byId("functions").querySelectorAll("tr")) {
      row.classList.toggle("chosen", row.dataset.index === String(chosen?.index));
    }
    byId("neighbours").hidden = !chosen;
    if (!chosen) return;
    byId("chosen-name").textContent = chosen.name;
    byId("chosen-self").textContent = describeShare(view.functions.self.at(chosen.index), view);
    byId("chosen-total").textContent = describeShare(view.functions.total.at(chosen.index), view);
    for (const [id, tally] of Object.entries(view.neighboursOf(chosen.index))) {
      const columns = [...shareColumns(view, "Total", tally), NAME_COLUMN];
      const present = routines.filter(({ index }) => tally.weights[index] > 0);
      this.fill(id, sortedBy(present, columns[0], false), columns);
    }
  }

  /**
   * @param {string} id of a table's body
   * @param {Routine[]} routines
   * @param {Column[]} columns
   */
  fill(id, routines, columns) {
    const body = byId(id);
    const list = /** @type {HTMLElement} */ (body.closest(".list"));
    const palette = new Palette();
    /** @param {number} start */
    const rowsFrom = (start) =>
      routines
        .slice(start, start + ROWS_AT_ONCE)
        .map((routine) => this.row(routine, columns, palette));
    refill(body, rowsFrom(0));
    list.scrollTop = 0;
    list.onscroll = () => {
      if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight)
        body.append(...rowsFrom(body.childElementCount));
    };
  }

  /**
   * @param {Routine} routine
   * @param {Column[]} columns
   * @param {Palette} palette
   */
  row(routine, columns, palette) {
    const cells = columns.map(({ key, value, spell }) => {
      const content = value(routine);
      if (key === "name") {
        return element(
          "td.name",
          element("button", swatch(palette.ofPackage(routine.kind, routine.rank)), routine.name),
        );
      }
      if (!spell || typeof content === "string") return element(`td.${key}`, String(content));
      const cell = element("td.figure", spell(content));
      if (spell === percent) cell.style.setProperty("--share", `${100 * content}%`);
      else if (spell(content) !== spell(0)) cell.classList.add(content > 0 ? "grew" : "shrank");
      return cell;
    });
    const row = element("tr", ...cells);
    row.title = routine.name;
    row.dataset.index = String(routine.index);
    row.addEventListener("click", () => this.state.set({ function: routine.hash.toString(36) }));
    return row;
  }
}
