// The build joins these modules into one, this file last, by dropping their import lines. So each
// import takes one line, top-level names are distinct, and only this file runs imports as it loads.
import { Graph } from "./graph.js";
import { byId, showBreadcrumb, showFacts, showLegend, Tooltip } from "./panels.js";
import { readProfile } from "./profile.js";
import { Bar } from "./tree.js";

async function openViewer() {
  const profile = await readProfile(byId("profile").textContent ?? "");
  const root = Bar.root(profile);
  const canvas = /** @type {HTMLCanvasElement} */ (byId("graph"));
  const scroller = byId("scroller");
  const graph = new Graph(canvas, byId("extent"), scroller, root);
  const tooltip = new Tooltip(root.total);

  /** @param {Bar} bar */
  function zoom(bar) {
    tooltip.hide();
    showBreadcrumb(bar, zoom);
    graph.zoom(bar);
  }

  canvas.addEventListener("click", (event) => {
    const bar = graph.barUnder(event);
    if (bar) zoom(bar);
  });
  canvas.addEventListener("mousemove", (event) => {
    const bar = graph.barUnder(event);
    canvas.style.cursor = bar ? "pointer" : "";
    if (bar) tooltip.show(bar, event);
    else tooltip.hide();
  });
  canvas.addEventListener("mouseleave", () => tooltip.hide());
  scroller.addEventListener("scroll", () => {
    tooltip.hide();
    graph.draw();
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") zoom(root);
  });
  addEventListener("resize", () => {
    graph.layOut();
    graph.draw();
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    showLegend(profile);
    graph.draw();
  });

  showFacts(root);
  showLegend(profile);
  zoom(root);
}

openViewer().catch((error) => {
  byId("facts").textContent = `This page is damaged (${error.message}). Copy or record it again.`;
});
