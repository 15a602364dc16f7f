/**
 * One bar: the samples that share a path from the root. Callees are worked out only when they are
 * wide enough to draw, so the cost follows the screen, not the number of distinct paths.
 */
export class Bar {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {Bar | null} caller
   * @param {import("./profile.js").Frame | null} frame any of those it stands for; null at the root
   */
  constructor(profile, caller, frame) {
    this.profile = profile;
    this.caller = caller;
    this.frame = frame;
    /** @type {number} */
    this.depth = caller ? caller.depth + 1 : 0;
    this.name = frame ? frame.name : "All";
    /** @type {number[]} */
    this.samples = [];
    this.total = 0;
    /** @type {Bar[] | null} */
    this.knownCallees = null;
  }

  /** @param {import("./profile.js").Profile} profile */
  static root(profile) {
    const root = new Bar(profile, null, null);
    profile.weights.forEach((_, sample) => root.add(sample));
    return root;
  }

  /** @param {number} sample */
  add(sample) {
    this.samples.push(sample);
    this.total += this.profile.weights[sample];
  }

  /** Widest first. */
  get callees() {
    if (this.knownCallees) return this.knownCallees;
    const { frames, stacks, starts } = this.profile;
    /** @type {Map<number, Bar>} */
    const byGroup = new Map();
    for (const sample of this.samples) {
      const at = starts[sample] + this.depth;
      if (at >= starts[sample + 1]) continue;
      const frame = frames[stacks[at]];
      let callee = byGroup.get(frame.group);
      if (!callee) byGroup.set(frame.group, (callee = new Bar(this.profile, this, frame)));
      callee.add(sample);
    }
    this.knownCallees = [...byGroup.values()].sort((a, b) => b.total - a.total);
    return this.knownCallees;
  }

  get self() {
    return this.callees.reduce((left, callee) => left - callee.total, this.total);
  }

  /** The bars from the root to this one. */
  get path() {
    /** @type {Bar[]} */
    const path = [this];
    for (let bar = this.caller; bar; bar = bar.caller) path.push(bar);
    return path.reverse();
  }

  /** A bar gathers a function's lines. This is the frame of the one with the most time. */
  get hottestFrame() {
    if (!this.frame) return null;
    const { frames, stacks, starts, weights } = this.profile;
    /** @type {Map<string, number>} */
    const byLine = new Map();
    let hottest = this.frame;
    let most = 0;
    for (const sample of this.samples) {
      const frame = frames[stacks[starts[sample] + this.depth - 1]];
      const key = `${frame.file}:${frame.line} ${frame.note}`;
      const weight = (byLine.get(key) ?? 0) + weights[sample];
      byLine.set(key, weight);
      if (weight > most) [hottest, most] = [frame, weight];
    }
    return hottest;
  }
}
