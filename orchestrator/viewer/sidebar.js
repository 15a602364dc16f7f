// The lists that choose samples, and the legend.
import { button, byId, element, refill, swatch } from "./dom.js";
import { KINDS, Palette } from "./kinds.js";
import { showLatencies } from "./latency.js";
import { FILTERS } from "./state.js";
import { describeTime, percent, signedPercent } from "./words.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./view.js").Amount} Amount */
/** @typedef {import("./state.js").State} State */

/** A list shows the busiest choices, and the one that is made. */
const CHOICES_MAX = 1000;
const LEGEND_PACKAGES = 3;

/** @param {Iterable<Amount>} amounts */
function sumOf(amounts) {
  const sum = { weight: 0, before: 0 };
  for (const { weight, before } of amounts) {
    sum.weight += weight;
    sum.before += before;
  }
  return sum;
}

/**
 * @param {Map<string, Amount>} choices
 * @param {string} chosen
 */
function listed(choices, chosen) {
  const shown = new Map([...choices].filter(([name]) => name).slice(0, CHOICES_MAX));
  if (chosen) shown.set(chosen, choices.get(chosen) ?? sumOf([]));
  return [...shown];
}

/**
 * @param {View} view
 * @param {Amount} whole
 * @param {{name: string, amount: Amount, chosen: boolean, choose: () => void}} choice
 */
function choiceRow(view, whole, { name, amount, chosen, choose }) {
  const share = (amount.weight - amount.before) / (whole.weight - whole.before || 1);
  const change = signedPercent(share - amount.before / (whole.before || 1));
  const time = view.profile.duration || view.profile.waiting ? describeTime(amount.weight) : "";
  const figures = view.profile.comparison ? [change, percent(share)] : [time, percent(share)];
  const row = button(
    choose,
    element("span.name", name),
    ...figures.map((text) => element("span.figure", text)),
  );
  row.title = name;
  row.ariaPressed = String(chosen);
  row.style.setProperty("--share", `${100 * share}%`);
  return row;
}

/**
 * @param {View} view
 * @param {State} state
 * @param {string} label
 * @param {string[]} dependents the keys of the state that a new choice unsets
 */
function showList(view, state, label, dependents) {
  const choices = view.choices(label);
  const whole = sumOf(choices.values());
  const chosen = state.get(label);
  const cleared = Object.fromEntries(dependents.map((key) => [key, ""]));
  /** @type {[string, Amount][]} */
  const all = [["", whole], ...listed(choices, chosen)];
  const rows = all.map(([name, amount]) =>
    choiceRow(view, whole, {
      name: name || `All ${label}s`,
      amount,
      chosen: name === chosen,
      choose: () => state.set({ ...cleared, [label]: name }),
    }),
  );
  refill(byId(`${label}s`), rows);
  byId(`${label}s-section`).hidden = rows.length === 1;
}

/**
 * @param {View} view
 * @param {State} state
 */
function showFilters(view, state) {
  const rows = [...FILTERS]
    .filter(
      ([label]) => state.get(label) || view.profile.owners.some(({ labels }) => labels.has(label)),
    )
    .map(([label, title]) => {
      const choices = view.choices(label);
      const whole = sumOf(choices.values()).weight || 1;
      const select = document.createElement("select");
      select.name = label;
      select.add(new Option("All", ""));
      for (const [name, { weight }] of listed(choices, state.get(label))) {
        select.add(
          new Option(view.profile.comparison ? name : `${name} (${percent(weight / whole)})`, name),
        );
      }
      select.value = state.get(label);
      select.classList.toggle("set", select.value !== "");
      select.addEventListener("change", () => state.set({ [label]: select.value }));
      return element("label", element("span", title), select);
    });
  refill(byId("filters"), rows);
  byId("filters-section").hidden = rows.length === 0;
}

/**
 * @param {View} view
 * @param {State} state
 */
export function showSidebar(view, state) {
  showList(view, state, "wait", ["zoom"]);
  showLatencies(view.profile, state.get("wait"));
  showList(view, state, "service", ["zoom", ...FILTERS.keys()]);
  showFilters(view, state);
}

/** @param {View} view */
export function showLegend(view) {
  const palette = new Palette();
  if (view.profile.comparison) {
    const steps = ["Gone", "Halved", "Same share", "Doubled", "New"];
    const entries = steps.map((label, at) =>
      element("li", swatch(palette.ofChange(at / 2 - 1)), label),
    );
    byId("legend").replaceChildren(...entries);
    return;
  }
  const { weights } = view.functions.total;
  const packages = view
    .packages()
    .filter(({ members }) => members.some(({ index }) => weights[index] > 0));
  const entries = [...KINDS].flatMap(([kind, { label }]) => {
    const own = packages.filter((entry) => entry.kind === kind);
    if (own.length === 0) return [];
    const swatches = own.slice(0, LEGEND_PACKAGES).map(({ name, members }) => {
      const made = swatch(palette.ofPackage(kind, members[0].rank));
      made.title = name;
      return made;
    });
    const share = own.reduce((sum, { self }) => sum + self, 0) / (view.time.after || 1);
    return [element("li", ...swatches, `${label} `, element("span.figure", percent(share)))];
  });
  byId("legend").replaceChildren(...entries);
}
