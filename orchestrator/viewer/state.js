// All that the user has chosen lives in the URL's fragment, so Back undoes and a link restores it.

/** The labels that can be filtered by, with their titles. Services have a list of their own. */
export const FILTERS = new Map([
  ["namespace", "Namespace"],
  ["pod", "Pod"],
  ["container", "Container"],
  ["image", "Image"],
  ["unit", "Unit"],
  ["process", "Process"],
  ["pid", "PID"],
  ["thread", "Thread"],
]);

/** @typedef {Record<string, string>} Changes an empty text unsets */

export class State {
  /** @param {() => void} changed */
  constructor(changed) {
    this.changed = changed;
    this.values = new URLSearchParams(location.hash.slice(1));
    addEventListener("hashchange", () => {
      this.values = new URLSearchParams(location.hash.slice(1));
      changed();
    });
  }

  /** @param {string} key */
  get(key) {
    return this.values.get(key) ?? "";
  }

  /**
   * @param {Changes} changes
   * @param {boolean} undoable false for each key press of a search, which would flood the history
   */
  set(changes, undoable = true) {
    const earlier = this.values.toString();
    for (const [key, value] of Object.entries(changes)) {
      if (value) this.values.set(key, value);
      else this.values.delete(key);
    }
    if (this.values.toString() === earlier) return;
    this.changed();
    history[undoable ? "pushState" : "replaceState"](null, "", `#${this.values}`);
  }

  /**
   * A text that changes whenever one of these does.
   * @param {string[]} keys
   */
  digest(keys) {
    return JSON.stringify(keys.map((key) => this.get(key)));
  }
}
