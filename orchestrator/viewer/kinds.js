// Kinds of frame and of sample, and their colours.

/** Those of `enum frame_kind`, and below 0 the viewer's own. */
export const Kind = {
  GO: -3,
  WAIT: -2,
  PROCESS: -1,
  MARKER: 0,
  KERNEL: 1,
  NATIVE: 2,
  JAVA: 3,
  PYTHON: 4,
  RUBY: 5,
  PHP: 6,
  JAVASCRIPT: 7,
};

/** In the legend's order. */
export const KINDS = new Map([
  [Kind.JAVA, { label: "Java", hue: 138, saturation: 46 }],
  [Kind.PYTHON, { label: "Python", hue: 216, saturation: 84 }],
  [Kind.JAVASCRIPT, { label: "JavaScript", hue: 82, saturation: 56 }],
  [Kind.RUBY, { label: "Ruby", hue: 326, saturation: 68 }],
  [Kind.PHP, { label: "PHP", hue: 266, saturation: 68 }],
  [Kind.GO, { label: "Go", hue: 182, saturation: 54 }],
  [Kind.NATIVE, { label: "Native", hue: 38, saturation: 88 }],
  [Kind.KERNEL, { label: "Kernel", hue: 8, saturation: 80 }],
  [Kind.MARKER, { label: "Missing frames", hue: 300, saturation: 14 }],
  [Kind.WAIT, { label: "Wait", hue: 200, saturation: 30 }],
  [Kind.PROCESS, { label: "Process", hue: 220, saturation: 14 }],
]);

/** By `enum sample_kind`, of which the first is on CPU. */
export const WAITS = ["", "Run queue", "Disk", "Network", "Lock", "Sleep", "Other"];

/** Steps of hue and lightness for a kind's packages, hottest first. Neighbours differ most. */
const SHADES = [
  [0, 0],
  [7, 8],
  [-7, -5],
  [-6, 7],
  [6, -6],
  [0, 11],
  [-9, 2],
  [9, 2],
  [0, -8],
];
const GROWTH_HUE = 6;
const SHRINKAGE_HUE = 212;

/** The colours of the present theme. */
export class Palette {
  constructor() {
    const style = getComputedStyle(document.body);
    this.lightness = Number(style.getPropertyValue("--bar-lightness"));
    this.strength = Number(style.getPropertyValue("--bar-saturation"));
    this.neutral = Number(style.getPropertyValue("--bar-neutral"));
    this.text = style.color;
    this.label = style.getPropertyValue("--bar-label");
    this.accent = style.getPropertyValue("--accent");
    this.rule = style.getPropertyValue("--rule");
    this.font = style.fontFamily;
  }

  /**
   * @param {number} kind
   * @param {number} rank of the package among those of its kind
   */
  ofPackage(kind, rank) {
    const { hue, saturation } = KINDS.get(kind) ?? { hue: 0, saturation: 0 };
    const [turn, lift] = SHADES[rank % SHADES.length];
    const lightness = kind === Kind.PROCESS ? this.neutral : this.lightness + lift;
    return `hsl(${hue + turn} ${saturation * this.strength}% ${lightness}%)`;
  }

  /** @param {number} change from -1, gone, to 1, new */
  ofChange(change) {
    const amount = Math.abs(change);
    const lightness = this.neutral + (this.lightness - 6 - this.neutral) * amount;
    const saturation = 90 * Math.sqrt(amount) * this.strength;
    return `hsl(${change > 0 ? GROWTH_HUE : SHRINKAGE_HUE} ${saturation}% ${lightness}%)`;
  }
}
