// What surrounds the graph. Names come from profiled programs, so they are only ever set as text.
import { currentPalette, KINDS } from "./kinds.js";

/** By `enum frame_tier`. */
const TIERS = ["", "interpreted", "baseline", "optimised"];
const TOOLTIP_GAP = 14;

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {...(string | Node)} children
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {number} nanoseconds */
function describeTime(nanoseconds) {
  const seconds = nanoseconds / 1e9;
  return seconds >= 1 ? `${seconds.toFixed(2)} s` : `${(seconds * 1000).toFixed(1)} ms`;
}

/**
 * @param {number} weight
 * @param {import("./profile.js").Profile} profile
 */
function describeWeight(weight, profile) {
  const count = Math.round(weight / profile.period);
  return `${count.toLocaleString("en")} sample${count === 1 ? "" : "s"}, ${describeTime(weight)}`;
}

/** @param {import("./tree.js").Bar} root */
export function showFacts({ profile, total }) {
  const start = new Date(profile.start / 1e6).toLocaleString();
  const amount = total > 0 ? `${describeWeight(total, profile)} of CPU` : "No samples";
  const frequency = Math.round(1e9 / profile.period);
  const duration = describeTime(profile.duration);
  byId("facts").textContent = `${amount} in ${duration} at ${frequency} Hz · ${start}`;
  document.title = `stackweave · ${start}`;
}

/** @param {import("./profile.js").Profile} profile */
export function showLegend(profile) {
  const present = new Set(profile.frames.map((frame) => frame.kind));
  const colourOf = currentPalette();
  const entries = [...KINDS]
    .filter(([kind]) => present.has(kind))
    .map(([kind, { label }]) => {
      const swatch = element("span");
      swatch.style.background = colourOf(kind, "");
      return element("li", swatch, label);
    });
  byId("legend").replaceChildren(...entries);
}

/**
 * @param {import("./tree.js").Bar} focus
 * @param {(bar: import("./tree.js").Bar) => void} zoom
 */
export function showBreadcrumb(focus, zoom) {
  const breadcrumb = byId("breadcrumb");
  breadcrumb.replaceChildren();
  for (const bar of focus.path) {
    const crumb = element("button", bar.name);
    crumb.addEventListener("click", () => zoom(bar));
    breadcrumb.append(bar.caller ? "›" : "", crumb);
  }
  breadcrumb.scrollLeft = breadcrumb.scrollWidth;
}

/**
 * @param {import("./tree.js").Bar} bar
 * @param {number} whole
 */
function describeBar(bar, whole) {
  /** @param {number} weight */
  const share = (weight) =>
    `${((100 * weight) / (whole || 1)).toFixed(1)}% (${describeWeight(weight, bar.profile)})`;
  const facts = [
    ["Self", share(bar.self)],
    ["Total", share(bar.total)],
  ];
  const frame = bar.hottestFrame;
  if (frame) {
    const traits = [KINDS.get(frame.kind)?.label, TIERS[frame.tier], frame.inlined && "inlined"];
    facts.push(
      ["Kind", traits.filter(Boolean).join(", ")],
      ["File", frame.file && frame.line ? `${frame.file}:${frame.line}` : frame.file],
      ["Module", frame.module],
      ["Note", frame.note],
    );
  }
  const rows = facts
    .filter(([, value]) => value)
    .flatMap(([label, value]) => [element("dt", label), element("dd", value)]);
  return [element("strong", bar.name), element("dl", ...rows)];
}

export class Tooltip {
  /** @param {number} whole the weight that shares are of */
  constructor(whole) {
    this.whole = whole;
    this.box = byId("tooltip");
    /** @type {import("./tree.js").Bar | null} */
    this.bar = null;
  }

  hide() {
    this.box.hidden = true;
  }

  /**
   * @param {import("./tree.js").Bar} bar
   * @param {MouseEvent} pointer
   */
  show(bar, { clientX, clientY }) {
    const { box } = this;
    if (bar !== this.bar) box.replaceChildren(...describeBar(bar, this.whole));
    this.bar = bar;
    box.hidden = false;
    const below = clientY + TOOLTIP_GAP;
    const fits = below + box.offsetHeight <= innerHeight;
    const left = Math.min(clientX + TOOLTIP_GAP, innerWidth - box.offsetWidth - TOOLTIP_GAP);
    box.style.left = `${Math.max(0, left)}px`;
    box.style.top = `${Math.max(0, fits ? below : clientY - TOOLTIP_GAP - box.offsetHeight)}px`;
  }
}
