// What the reader has chosen to see. It lives in the address, after the `#`, and nowhere else.

/** @typedef {Record<string, string | string[] | null>} Change the new values of some keys; `null` removes one */

/**
 * How a view was reached. The reader "arrives" by a link or an address, and must then be shown its target.
 * @typedef {"arrived" | "returned" | "adjusted"} Way
 */

/** Marks an entry of the history that the page has shown before. */
const SEEN = "seen";

class View {
  #values = new URLSearchParams(location.hash.slice(1));
  /** @type {string | null} the control whose keystrokes made the last change */
  #typedInto = null;
  /** @type {(way: Way) => void} */
  #show = () => {};

  /** @param {string} key */
  get(key) {
    return this.#values.get(key);
  }

  /** @param {string} key */
  all(key) {
    return this.#values.getAll(key);
  }

  /**
   * What was typed into a search box, ready to be looked for in lower-case text.
   * @param {string} key
   */
  query(key) {
    return (this.get(key) ?? "").trim().toLowerCase();
  }

  /**
   * @template {string} Value
   * @param {string} key
   * @param {readonly Value[]} allowed
   * @param {Value} otherwise
   */
  oneOf(key, allowed, otherwise = allowed[0]) {
    return allowed.find((value) => value === this.get(key)) ?? otherwise;
  }

  /**
   * The address of this view with `change` made.
   * @param {Change} change
   */
  address(change) {
    const values = new URLSearchParams(this.#values);
    for (const [key, value] of Object.entries(change)) {
      values.delete(key);
      for (const one of [value ?? []].flat()) values.append(key, one);
    }
    // These two are safe in a fragment, and Rust's paths are full of them.
    return `#${String(values).replaceAll("%3A", ":").replaceAll("%2F", "/")}`;
  }

  /**
   * @param {Change} change
   * @param {Way} way
   */
  change(change, way = "adjusted") {
    this.#typedInto = null;
    this.#move(change, false, way);
  }

  /**
   * A run of keystrokes in one control is one step of the history.
   * @param {string} control
   * @param {Change} change
   */
  adjust(control, change) {
    const continues = this.#typedInto === control;
    this.#typedInto = control;
    this.#move(change, continues, "adjusted");
  }

  /** @param {(way: Way) => void} show is called now, and after each change */
  watch(show) {
    this.#show = show;
    const follow = () => {
      const isNew = history.state !== SEEN;
      this.#values = new URLSearchParams(location.hash.slice(1));
      this.#typedInto = null;
      if (isNew) remember(location.href, true);
      show(isNew ? "arrived" : "returned");
    };
    addEventListener("popstate", follow);
    follow();
  }

  /**
   * @param {Change} change
   * @param {boolean} replaces
   * @param {Way} way
   */
  #move(change, replaces, way) {
    const address = this.address(change);
    remember(address, replaces || address === this.address({}));
    this.#values = new URLSearchParams(address.slice(1));
    this.#show(way);
  }
}

/**
 * @param {string} address
 * @param {boolean} replaces
 */
function remember(address, replaces) {
  try {
    history[replaces ? "replaceState" : "pushState"](SEEN, "", address);
  } catch {
    // An embedding viewer may forbid it, and browsers limit its rate. The page still works.
  }
}

export const view = new View();

/**
 * Wraps `work`, so that it runs again only when its arguments change.
 * @template {unknown[]} Inputs
 * @template Result
 * @param {(...inputs: Inputs) => Result} work
 * @returns {(...inputs: Inputs) => Result}
 */
export function onChange(work) {
  /** @type {{ inputs: Inputs, result: Result } | undefined} */
  let last;
  return (...inputs) => {
    if (!last || last.inputs.some((input, at) => input !== inputs[at])) last = { inputs, result: work(...inputs) };
    return last.result;
  };
}
