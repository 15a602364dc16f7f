// How long single waits lasted. The profile counts them by kind only, so no other filter applies.
import { byId, element } from "./dom.js";
import { WAITS } from "./kinds.js";

/** @param {number} bucket which holds lengths under 2^bucket microseconds */
function limitOf(bucket) {
  const microseconds = 2 ** bucket;
  if (microseconds >= 1e6) return `${Math.round(microseconds / 1e6)} s`;
  return microseconds >= 1e3 ? `${Math.round(microseconds / 1e3)} ms` : `${microseconds} µs`;
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {string} chosen a kind of wait, or empty for all
 */
export function showLatencies({ facts, comparison }, chosen) {
  const histograms = (chosen ? [chosen] : WAITS).flatMap((kind) => {
    const fact = facts.get(`latency_${kind.toLowerCase().replace(" ", "_")}`);
    return fact && !comparison ? [fact.split(",").map((count) => Number(count) || 0)] : [];
  });
  const length = Math.max(0, ...histograms.map((counts) => counts.length));
  const counts = Array.from({ length }, (_, at) =>
    histograms.reduce((sum, one) => sum + (one[at] ?? 0), 0),
  );
  const first = counts.findIndex((count) => count > 0);
  const most = Math.max(...counts);
  byId("latency-section").hidden = first < 0;
  if (first < 0) return;
  const bars = counts.slice(first).map((count, at) => {
    const bar = element("i");
    bar.style.setProperty("--share", `${count ? Math.max(3, (100 * count) / most) : 0}%`);
    bar.title = bar.ariaLabel = `Up to ${limitOf(first + at)}: ${count.toLocaleString("en")}`;
    bar.role = "img";
    return bar;
  });
  byId("latency").replaceChildren(...bars);
  byId("shortest").textContent = limitOf(first);
  byId("longest").textContent = limitOf(length - 1);
}
