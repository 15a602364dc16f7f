// Numbers as the page spells them.

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./view.js").Amount} Amount */

/** @param {number} fraction */
export function percent(fraction) {
  return fraction > 1e-9 && fraction < 0.0005 ? "<0.1%" : `${Math.abs(100 * fraction).toFixed(1)}%`;
}

/** @param {number} change of a share */
export function signedPercent(change) {
  if (Math.abs(change) < 0.0005) return "0.0%";
  return `${change > 0 ? "+" : "−"}${percent(Math.abs(change))}`;
}

/** @param {number} nanoseconds */
export function describeTime(nanoseconds) {
  const seconds = nanoseconds / 1e9;
  if (seconds >= 7200) return `${(seconds / 3600).toFixed(1)} h`;
  if (seconds >= 120) return `${(seconds / 60).toFixed(1)} min`;
  return seconds >= 1 ? `${seconds.toFixed(2)} s` : `${(seconds * 1000).toFixed(1)} ms`;
}

/** @param {number} milliseconds since the Unix epoch */
export function describeMoment(milliseconds) {
  return new Date(milliseconds).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
}

/**
 * @param {number} nanoseconds
 * @param {View} view
 */
export function describeWeight(nanoseconds, { profile }) {
  if (profile.waiting) return describeTime(nanoseconds);
  const count = Math.round(nanoseconds / profile.period);
  const samples = `${count.toLocaleString("en")} sample${count === 1 ? "" : "s"}`;
  return profile.duration ? `${samples}, ${describeTime(nanoseconds)}` : samples;
}

/**
 * How the share grew, in a comparison.
 * @param {Amount} amount
 */
export function changeOf({ weight, before }) {
  return weight - 2 * before;
}

/**
 * @param {Amount} amount
 * @param {View} view
 */
export function describeShare(amount, view) {
  const { weight, before } = amount;
  if (view.profile.comparison) {
    return `${percent(before)} → ${percent(weight - before)} (${signedPercent(changeOf(amount))})`;
  }
  return `${percent(weight / (view.time.after || 1))} (${describeWeight(weight, view)})`;
}
