// Chooses a graph's call tree: with every frame, or with each run of dependencies' frames as one.

/** @import { Ends, Paths, Place } from "./call-tree.js" */
import { CallTree, matchesPlace } from "./call-tree.js";
import { choice } from "./controls.js";
import { onChange, view } from "./view.js";

export class Folding {
  #source;
  #choice = choice("Frames", "frames", [["folded", "Folded"], ["all", "All frames"]]);
  /** The places that may be folded away, each with its index. */
  #foldable;
  #treeOf = onChange((/** @type {string | null} */ kept) => {
    const keptPlaces = new Set(kept?.split(" ").filter(Boolean).map(Number));
    return new CallTree(...this.#source, kept === null ? undefined : (place) => !keptPlaces.has(place));
  });

  /** @param {[Paths, string[], Ends]} source */
  constructor(...source) {
    this.#source = source;
    this.#foldable = [...source[0].places.entries()].filter(([, place]) => place.owner === "dependency");
    this.element = this.#foldable.length > 1 && this.#choice.element;
  }

  /**
   * A frame that the view searches for, lights or zooms to is never folded away.
   * @param {(place: Place, lit: string) => boolean} isLit
   */
  tree(isLit) {
    if (!this.element || this.#choice.value() === "all") return this.#treeOf(null);
    const [, strings] = this.#source;
    const [query, lit, zoom] = [view.query("search"), view.get("lit"), view.all("zoom").at(-1)];
    const kept = this.#foldable.filter(([, place]) =>
      strings[place.label] === zoom || (lit !== null && isLit(place, lit)) || (query && matchesPlace(place, strings, query)));
    return this.#treeOf(kept.map(([index]) => index).join(" "));
  }
}
