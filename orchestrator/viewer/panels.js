// What tells about the profile and its bars: the heading, breadcrumb, tooltip and details.
import { button, byId, element, refill } from "./dom.js";
import { Kind, KINDS } from "./kinds.js";
import { describeMoment, describeShare, describeTime, describeWeight } from "./words.js";

/** @typedef {import("./tree.js").Bar} Bar */

/** By `enum frame_tier`. */
const TIERS = ["", "interpreted", "baseline", "optimised"];
const TOOLTIP_GAP = 14;
const CRUMBS_MAX = 200;

/** @param {import("./view.js").View} view */
export function showFacts(view) {
  const { comparison, duration, facts, period, start, waiting } = view.profile;
  const { before, after } = view.time;
  const measure = waiting ? "waiting" : (facts.get("measure") ?? "CPU");
  const parts = [];
  if (comparison) {
    parts.push(`${facts.get("before") ?? "Before"} → ${facts.get("after") ?? "after"}`);
    if (duration) parts.push(`${describeTime(before)} → ${describeTime(after)} of ${measure}`);
  } else if (after === 0) {
    parts.push("No samples");
  } else if (duration || waiting) {
    const rate = waiting ? "" : ` at ${Math.round(1e9 / period)} Hz`;
    const span = duration && !view.from ? ` in ${describeTime(duration)}` : "";
    parts.push(`${describeWeight(after, view)} of ${measure}${span}${rate}`);
  } else {
    parts.push(describeWeight(after, view));
  }
  const origin = [facts.get("hostname"), start && !comparison && describeMoment(start / 1e6)];
  byId("facts").textContent = [...parts, ...origin].filter(Boolean).join(" · ");
  document.title = ["stackweave", ...origin].filter(Boolean).join(" · ");
  byId("notice").textContent = facts.get("estimate") ?? "";
}

/**
 * @param {Bar} focus
 * @param {(bar: Bar) => void} zoom
 */
export function showBreadcrumb(focus, zoom) {
  const { path } = focus;
  const skipped = path.splice(1, path.length - CRUMBS_MAX).length;
  const crumbs = path.flatMap((bar, index) => [
    index === 1 && skipped ? "› … ›" : index ? "›" : "",
    button(() => zoom(bar), bar.name),
  ]);
  refill(byId("breadcrumb"), crumbs);
  byId("breadcrumb").scrollLeft = byId("breadcrumb").scrollWidth;
}

/**
 * @param {Bar} bar
 * @param {boolean} pinned
 */
function describeBar(bar, pinned) {
  const { view } = bar.tree;
  const facts = [
    ["Name", bar.name],
    ["Self", describeShare(bar.self, view)],
    ["Total", describeShare(bar, view)],
    ["StackHash", pinned ? bar.stackHash : ""],
  ];
  const frame = bar.hottestFrame;
  if (frame) {
    const kind = KINDS.get(bar.routine?.kind ?? Kind.MARKER)?.label;
    const traits = [kind, TIERS[frame.tier], frame.inlined && "inlined"];
    facts.push(
      ["Kind", traits.filter(Boolean).join(", ")],
      ["File", frame.file && frame.line ? `${frame.file}:${frame.line}` : frame.file],
      ["Module", frame.module],
      ["Note", frame.note],
    );
  }
  return facts
    .filter(([, value]) => value)
    .map(([label, value]) =>
      element(`div.${label.toLowerCase()}`, element("dt", label), element("dd", value)),
    );
}

/** @param {Bar | null} bar */
export function showDetails(bar) {
  byId("details").hidden = !bar;
  if (bar) byId("details-list").replaceChildren(...describeBar(bar, true));
}

export class Tooltip {
  constructor() {
    this.panel = byId("tooltip");
    /** @type {import("./graph.js").Box | null} */
    this.box = null;
  }

  hide() {
    this.panel.hidden = true;
  }

  /**
   * @param {import("./graph.js").Box} box
   * @param {MouseEvent} pointer
   */
  show(box, { clientX, clientY }) {
    const { panel } = this;
    if (box !== this.box) {
      const advice = "Frames too narrow to draw. Zoom in, or reach them with the arrow keys.";
      panel.replaceChildren(...(box.crowd ? [advice] : describeBar(box.bar, false)));
    }
    this.box = box;
    panel.hidden = false;
    const below = clientY + TOOLTIP_GAP;
    const fits = below + panel.offsetHeight <= innerHeight;
    const left = Math.min(clientX + TOOLTIP_GAP, innerWidth - panel.offsetWidth - TOOLTIP_GAP);
    panel.style.left = `${Math.max(0, left)}px`;
    panel.style.top = `${Math.max(0, fits ? below : clientY - TOOLTIP_GAP - panel.offsetHeight)}px`;
  }
}
