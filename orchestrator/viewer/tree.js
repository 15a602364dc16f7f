// The call tree. Children are worked out only when they are wide enough to draw, so the cost follows
// the screen, not the number of distinct paths. A bar's samples are a stretch of one shared array,
// which is rearranged within that stretch to give each child a stretch of its own.

/** @typedef {import("./profile.js").Routine} Routine */

const FNV_OFFSET = 0xcbf29ce484222325n;
const FNV_PRIME = 0x100000001b3n;

export class Tree {
  /**
   * @param {import("./view.js").View} view
   * @param {boolean} inverted
   */
  constructor(view, inverted) {
    this.view = view;
    this.inverted = inverted;
    this.order = view.samples.slice();
    this.spare = new Uint32Array(this.order.length);
    this.slots = new Uint32Array(this.order.length);
    /** By routine, its place among the children being worked out, counted from 1. */
    this.slotOf = new Uint32Array(view.profile.routines.length);
    this.root = new Bar(this, null, null);
    for (const sample of this.order) this.root.add(sample);
  }

  /**
   * The frame of a sample at this distance from the root, or -1 if its stack has ended.
   * @param {number} sample
   * @param {number} depth
   */
  frameAt(sample, depth) {
    const { frames, starts } = this.view.stacks;
    const start = starts[sample];
    const end = starts[sample + 1];
    if (depth > end - start) return -1;
    return frames[this.inverted ? start + depth - 1 : end - depth];
  }

  /** @param {Bar} bar */
  split(bar) {
    const { order, spare, slots, slotOf } = this;
    const { routines, routineOf } = this.view.profile;
    const end = bar.start + bar.count;
    // The first takes the samples whose stacks end here.
    const parts = [new Bar(this, bar, null)];
    for (let at = bar.start; at < end; at++) {
      const frame = this.frameAt(order[at], bar.depth + 1);
      let slot = 0;
      if (frame >= 0) {
        const routine = routineOf[frame];
        slot = slotOf[routine] ||= parts.push(new Bar(this, bar, routines[routine])) - 1;
      }
      slots[at] = slot;
      parts[slot].add(order[at]);
    }
    let next = bar.start;
    for (const part of parts) {
      part.start = next += part.count;
      if (part.routine) slotOf[part.routine.index] = 0;
    }
    for (let at = end - 1; at >= bar.start; at--) spare[--parts[slots[at]].start] = order[at];
    for (let at = bar.start; at < end; at++) order[at] = spare[at];
    const [ended, ...children] = parts;
    return { ended, children: children.sort((a, b) => b.weight - a.weight) };
  }

  /**
   * The bar that an address leads to, or the last one on the way that is there.
   * @param {string} address
   */
  find(address) {
    let bar = this.root;
    for (const step of address.split(".")) {
      const hash = parseInt(step, 36);
      const child = bar.children.find(({ routine }) => routine?.hash === hash);
      if (!child) break;
      bar = child;
    }
    return bar;
  }
}

/** The samples that share a path from the root. */
export class Bar {
  depth = 0;

  /**
   * @param {Tree} tree
   * @param {Bar | null} parent
   * @param {Routine | null} routine null at the root
   */
  constructor(tree, parent, routine) {
    this.tree = tree;
    this.parent = parent;
    this.routine = routine;
    if (parent) this.depth = parent.depth + 1;
    this.start = 0;
    this.count = 0;
    this.weight = 0;
    this.before = 0;
    /** @type {{ended: Bar, children: Bar[]} | null} */
    this.parts = null;
  }

  /** @param {number} sample */
  add(sample) {
    this.count++;
    this.weight += this.tree.view.weights[sample];
    this.before += this.tree.view.befores[sample];
  }

  get name() {
    return this.routine?.name ?? "All";
  }

  get samples() {
    return this.tree.order.subarray(this.start, this.start + this.count);
  }

  /**
   * Widest first.
   * @returns {Bar[]}
   */
  get children() {
    return (this.parts ??= this.tree.split(this)).children;
  }

  /**
   * The samples that go to no child.
   * @returns {Bar}
   */
  get ended() {
    return (this.parts ??= this.tree.split(this)).ended;
  }

  /** @returns {import("./view.js").Amount} */
  get self() {
    if (!this.tree.inverted) return this.ended;
    return this.depth === 1 ? this : { weight: 0, before: 0 };
  }

  /** The bars from the root to this one. */
  get path() {
    /** @type {Bar[]} */
    const path = [this];
    for (let bar = this.parent; bar; bar = bar.parent) path.push(bar);
    return path.reverse();
  }

  /**
   * The keys that the samples have, and the time of each.
   * @param {number} size
   * @param {(sample: number) => number} keyOf
   */
  addUpBy(size, keyOf) {
    const { weights } = this.tree.view;
    const sums = new Float64Array(size);
    const keys = [];
    for (const sample of this.samples) {
      const key = keyOf(sample);
      if (sums[key] === 0) keys.push(key);
      sums[key] += weights[sample] || Number.MIN_VALUE;
    }
    return { keys, sums };
  }

  /** A bar gathers a function's lines. This is a frame of the one with the most time. */
  get hottestFrame() {
    if (!this.routine) return null;
    const { frames } = this.tree.view.profile;
    const { keys, sums } = this.addUpBy(frames.length, (at) => this.tree.frameAt(at, this.depth));
    /** @type {Map<string, number>} */
    const byLine = new Map();
    let hottest = null;
    let most = 0;
    for (const key of keys) {
      const frame = frames[key];
      const place = `${frame.file}:${frame.line} ${frame.note}`;
      const weight = (byLine.get(place) ?? 0) + sums[key];
      byLine.set(place, weight);
      if (weight > most) [hottest, most] = [frame, weight];
    }
    return hottest;
  }

  /** The 64-bit FNV-1a of the hottest stack through the bar, its names joined by semicolons. */
  get stackHash() {
    const { stacks, stackOf, routines, routineOf } = this.tree.view.profile;
    const { keys, sums } = this.addUpBy(stackOf.length, (sample) => stackOf[sample]);
    if (keys.length === 0) return "";
    const hottest = keys.reduce((a, b) =>
      sums[b] > sums[a] || (sums[b] === sums[a] && b < a) ? b : a,
    );
    const frames = [...stacks.frames.subarray(stacks.starts[hottest], stacks.starts[hottest + 1])];
    const names = frames.reverse().map((frame) => routines[routineOf[frame]].name);
    let hash = FNV_OFFSET;
    for (const byte of new TextEncoder().encode(names.join(";"))) {
      hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * FNV_PRIME);
    }
    return hash.toString(16).padStart(16, "0");
  }
}

/**
 * Names a path in the URL, in a way that outlasts a change of filters.
 * @param {Bar[]} path
 */
export function addressOf(path) {
  return path.flatMap(({ routine }) => (routine ? [routine.hash.toString(36)] : [])).join(".");
}
