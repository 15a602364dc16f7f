// The samples that the filters leave, and their stacks with or without the runtime's frames.
import { Kind } from "./kinds.js";
import { FILTERS } from "./state.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./profile.js").Owner} Owner */
/** @typedef {import("./state.js").State} State */

/**
 * An amount of time. In a comparison it is the sum of its shares of the two profiles, of which
 * `before` is the first, so that what is in only one of them has a width too.
 * @typedef {{weight: number, before: number}} Amount
 */

const LABELS = ["service", "wait", ...FILTERS.keys()];
/** The keys of the state that a view depends on. */
export const VIEW_KEYS = [...LABELS, "from", "to", "hide"];

/** Amounts by index. */
export class Tally {
  /** @param {number} size */
  constructor(size) {
    this.weights = new Float64Array(size);
    this.befores = new Float64Array(size);
  }

  /**
   * @param {number} index
   * @param {View} view
   * @param {number} sample
   */
  add(index, view, sample) {
    this.weights[index] += view.weights[sample];
    this.befores[index] += view.befores[sample];
  }

  /**
   * @param {number} index
   * @returns {Amount}
   */
  at(index) {
    return { weight: this.weights[index], before: this.befores[index] };
  }
}

/** @type {WeakMap<Profile, import("./profile.js").Stacks>} */
const leanStacks = new WeakMap();

/** @param {Profile} profile */
function withoutRuntime(profile) {
  const known = leanStacks.get(profile);
  if (known) return known;
  const { frames, starts } = profile.stacks;
  const hidden = Uint8Array.from(profile.routineOf, (at) => Number(profile.routines[at].runtime));
  const lean = { frames: new Uint32Array(frames.length), starts: new Uint32Array(starts.length) };
  for (let sample = 0, used = 0; sample + 1 < starts.length; sample++) {
    for (let at = starts[sample]; at < starts[sample + 1]; at++) {
      if (!hidden[frames[at]]) lean.frames[used++] = frames[at];
    }
    lean.starts[sample + 1] = used;
  }
  leanStacks.set(profile, lean);
  return lean;
}

export class View {
  /**
   * @param {Profile} profile
   * @param {State} state
   */
  constructor(profile, state) {
    const { owners, ownerOf, weights } = profile;
    this.profile = profile;
    this.stacks = state.get("hide") ? withoutRuntime(profile) : profile.stacks;
    this.from = Number(state.get("from")) || 0;
    this.to = Number(state.get("to")) || Infinity;
    this.wanted = LABELS.map((label) => [label, state.get(label)]).filter(([, value]) => value);

    this.ownerWeights = new Float64Array(owners.length);
    weights.forEach((weight, sample) => (this.ownerWeights[ownerOf[sample]] += weight));
    const kept = owners.map((owner) => this.keeps(owner));
    const samples = new Uint32Array(weights.length);
    let count = 0;
    for (let at = 0; at < weights.length; at++) if (kept[ownerOf[at]]) samples[count++] = at;
    this.samples = samples.subarray(0, count);

    /** In nanoseconds. A profile that is no comparison has only `after`. */
    this.time = { before: 0, after: 0 };
    owners.forEach((owner, index) => {
      if (kept[index]) this.time[owner.before ? "before" : "after"] += this.ownerWeights[index];
    });
    this.weights = profile.comparison ? new Float64Array(weights.length) : weights;
    this.befores = new Float64Array(weights.length);
    for (const sample of profile.comparison ? this.samples : []) {
      const { before } = owners[ownerOf[sample]];
      this.weights[sample] = weights[sample] / (this.time[before ? "before" : "after"] || 1);
      if (before) this.befores[sample] = this.weights[sample];
    }
    this.functions = this.addUpFunctions();
  }

  /**
   * @param {Owner} owner
   * @param {string} ignored a label or "window", for the control that chooses it
   */
  keeps({ labels, window }, ignored = "") {
    const middle = window && ignored !== "window" ? (window.start + window.end) / 2 : NaN;
    if (middle < this.from || middle > this.to) return false;
    return this.wanted.every(([label, value]) => label === ignored || labels.get(label) === value);
  }

  /**
   * The time under each choice of one control, given all the others. Most first.
   * @param {string} control
   * @param {(owner: Owner) => string | undefined} choiceOf
   */
  choices(control, choiceOf = (owner) => owner.labels.get(control)) {
    /** @type {Map<string, Amount>} */
    const amounts = new Map();
    this.profile.owners.forEach((owner, index) => {
      if (!this.keeps(owner, control)) return;
      const choice = choiceOf(owner) ?? "";
      const amount = amounts.get(choice) ?? { weight: 0, before: 0 };
      amount.weight += this.ownerWeights[index];
      if (owner.before) amount.before += this.ownerWeights[index];
      amounts.set(choice, amount);
    });
    return new Map([...amounts].sort((a, b) => b[1].weight - a[1].weight));
  }

  /** A function that recurs counts once in a stack's total. */
  addUpFunctions() {
    const { routines, routineOf } = this.profile;
    const { frames, starts } = this.stacks;
    const self = new Tally(routines.length);
    const total = new Tally(routines.length);
    const lastSample = new Int32Array(routines.length).fill(-1);
    for (const sample of this.samples) {
      const end = starts[sample + 1];
      if (starts[sample] < end) self.add(routineOf[frames[starts[sample]]], this, sample);
      for (let at = starts[sample]; at < end; at++) {
        const routine = routineOf[frames[at]];
        if (lastSample[routine] !== sample) total.add(routine, this, sample);
        lastSample[routine] = sample;
      }
    }
    return { self, total };
  }

  /** @param {number} routine */
  neighboursOf(routine) {
    const { routines, routineOf } = this.profile;
    const { frames, starts } = this.stacks;
    const [callees, callers] = [-1, 1].map((step) => {
      const tally = new Tally(routines.length);
      const lastSample = new Int32Array(routines.length).fill(-1);
      for (const sample of this.samples) {
        const [start, end] = [
          starts[sample] + Number(step < 0),
          starts[sample + 1] - Number(step > 0),
        ];
        for (let at = start; at < end; at++) {
          if (routineOf[frames[at]] !== routine) continue;
          const neighbour = routineOf[frames[at + step]];
          if (lastSample[neighbour] !== sample) tally.add(neighbour, this, sample);
          lastSample[neighbour] = sample;
        }
      }
      return tally;
    });
    return { callers, callees };
  }

  /**
   * The routines whose names hold the text, in any letter case, and the stacks that have one.
   * @param {string} text
   */
  search(text) {
    const { routines, routineOf } = this.profile;
    const { frames, starts } = this.stacks;
    const wanted = text.toLowerCase();
    const matches = routines.map(({ name }) => name.toLowerCase().includes(wanted));
    const byFrame = Uint8Array.from(routineOf, (routine) => Number(matches[routine]));
    const found = new Tally(1);
    for (const sample of this.samples) {
      let at = starts[sample];
      while (at < starts[sample + 1] && !byFrame[frames[at]]) at++;
      if (at < starts[sample + 1]) found.add(0, this, sample);
    }
    return { matches, amount: found.at(0) };
  }

  /** Each kind's packages, the hottest first, with the time spent in their own code. */
  packages() {
    /** @type {Map<string, {kind: number, name: string, self: number, members: import("./profile.js").Routine[]}>} */
    const found = new Map();
    for (const routine of this.profile.routines) {
      const { index, kind } = routine;
      if (kind === Kind.PROCESS || kind === Kind.WAIT) continue;
      const key = `${kind} ${routine.package}`;
      const entry = found.get(key) ?? { kind, name: routine.package, self: 0, members: [] };
      entry.self += this.functions.self.weights[index];
      entry.members.push(routine);
      found.set(key, entry);
    }
    return [...found.values()].sort((a, b) => b.self - a.self);
  }
}
