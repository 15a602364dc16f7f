// Names come from profiled programs, so they only ever enter the page through these, as text.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} spec a tag, then any classes after dots
 * @param {...(string | Node)} children
 */
export function element(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children);
  return made;
}

/**
 * @param {() => void} press
 * @param {...(string | Node)} children
 */
export function button(press, ...children) {
  const made = element("button", ...children);
  made.addEventListener("click", press);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("i.swatch");
  made.style.background = colour;
  return made;
}

/**
 * Replaces the children, and gives the keyboard's focus to the successor of the one that had it.
 * @param {HTMLElement} parent
 * @param {(string | Node)[]} children
 */
export function refill(parent, children) {
  const controls = () => [...parent.querySelectorAll("button, select")];
  const focused = controls().findIndex((control) => control === document.activeElement);
  parent.replaceChildren(...children);
  if (focused < 0) return;
  const successor = controls()[focused] ?? controls().at(-1);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * Clears a canvas, and sizes it to be sharp.
 * @param {HTMLCanvasElement} canvas
 */
export function freshContext(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  return context;
}
