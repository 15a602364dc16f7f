/** The kind of the frame that stands for a process. The others are those of `enum frame_kind`. */
export const PROCESS = -1;

/** In the legend's order. */
export const KINDS = new Map([
  [PROCESS, { label: "Process", hue: 220, saturation: 12 }],
  [2, { label: "Native", hue: 40, saturation: 88 }],
  [1, { label: "Kernel", hue: 14, saturation: 82 }],
  [3, { label: "Java", hue: 125, saturation: 48 }],
  [4, { label: "Python", hue: 208, saturation: 78 }],
  [5, { label: "Ruby", hue: 335, saturation: 70 }],
  [6, { label: "PHP", hue: 262, saturation: 65 }],
  [7, { label: "JavaScript", hue: 172, saturation: 55 }],
  [0, { label: "Missing frames", hue: 300, saturation: 22 }],
]);

/**
 * Returns what colours a bar in the present theme. The kind sets the hue; the module shades it.
 * @returns {(kind: number, module: string) => string}
 */
export function currentPalette() {
  const style = getComputedStyle(document.body);
  const lightness = Number(style.getPropertyValue("--bar-lightness"));
  const strength = Number(style.getPropertyValue("--bar-saturation"));
  return (kind, module) => {
    const { hue, saturation } = KINDS.get(kind) ?? { hue: 0, saturation: 0 };
    let hash = 0;
    for (let i = 0; i < module.length; i++) hash = (hash * 31 + module.charCodeAt(i)) % 1009;
    const shade = ((hash + 4) % 9) - 4;
    return `hsl(${hue + shade} ${saturation * strength}% ${lightness + 1.5 * shade}%)`;
  };
}
