// Merges call paths by function, top-down or inverted. A box's children are made when first asked
// for, so that a large profile costs little more than what is drawn of it.

/** @typedef {"program" | "dependency" | "std" | "unknown"} Owner */
/** @typedef {{ name: number, label: number, location: number, owner: Owner }} Place indices of strings */
/** @typedef {{ parent: number[], place: number[], places: Place[] }} Paths step 0 is the root */
/** @typedef {{ home: number[], leaf: number[], call: (number | null)[] }} Ends by site: two steps, and a string */

/**
 * For each kind of figure, its value at each site. The first kind gives a box its width.
 * @typedef {ArrayLike<number>[]} Channels
 */

/**
 * @typedef {object} Box
 * @property {number} node a node of the tree that has the box's function; 0 for the root
 * @property {Box | null} parent
 * @property {number[]} sums one for each channel
 * @property {number[]} [sites] when inverted, those that it holds
 * @property {number[]} [reached] and the node that each of their paths has come to
 * @property {Box[]} [children] widest first
 */

/** @typedef {{ root: Box, childrenOf: (box: Box) => Box[] }} Boxes */

/**
 * Some of a graph's boxes.
 * @typedef {object} Found
 * @property {(box: Box) => boolean} matches
 * @property {number[]} sites those whose bytes are in them
 * @property {(site: number) => number} nodeOf the node at which one of those is in them
 */

/**
 * Whether its function or its file has `text`.
 * @param {Place} place
 * @param {string[]} strings
 * @param {string} text in lower case
 */
export function matchesPlace({ label, location }, strings, text) {
  return strings[label].toLowerCase().includes(text) || strings[location].toLowerCase().includes(text);
}

export class CallTree {
  #paths;
  #sites;
  /** By step of the paths. */
  #nodes;
  /** By site: the node of the function that answers for it. */
  #homes;

  /**
   * @param {Paths} paths
   * @param {string[]} strings
   * @param {Ends} sites
   * @param {(place: number) => boolean} [mayFold] whether a dependency's frame joins the dependency's frame that called it
   */
  constructor(paths, strings, sites, mayFold) {
    const { parent, place, places } = paths;
    this.#paths = paths;
    this.#sites = sites;
    this.strings = strings;
    // By node, parents first.
    this.parent = [0];
    this.label = [-1];
    /** @type {(Place | null)[]} `null` for a call into the standard library */
    this.place = [null];
    this.firstChild = [0];
    this.nextSibling = [0];

    /** @type {Map<number, number>} all nodes but first children, which are most of them */
    const known = new Map();
    /** @type {(above: number, label: number, at: Place | null) => number} */
    const child = (above, label, at) => {
      if (this.label[above] === label) return above;
      const first = this.firstChild[above];
      const key = above * strings.length + label;
      const found = first && (this.label[first] === label ? first : known.get(key));
      if (found) return found;
      const node = this.parent.push(above) - 1;
      this.label.push(label);
      this.place.push(at);
      this.firstChild.push(0);
      this.nextSibling.push(this.nextSibling[first]);
      if (first) {
        this.nextSibling[first] = node;
        known.set(key, node);
      } else {
        this.firstChild[above] = node;
      }
      return node;
    };
    const nodes = (this.#nodes = new Int32Array(parent.length));
    /** @type {Map<number, number>} by node, the longest run of frames that is folded into it */
    this.folded = new Map();
    /** @type {Set<string>} */
    this.foldedNames = new Set();
    const runs = new Int32Array(parent.length);
    const canFold = places.map(({ owner }, index) => owner === "dependency" && mayFold?.(index));
    for (let step = 1; step < parent.length; step++) {
      const [at, above] = [places[place[step]], nodes[parent[step]]];
      if (canFold[place[step]] && this.place[above]?.owner === "dependency" && this.label[above] !== at.label) {
        nodes[step] = above;
        runs[step] = runs[parent[step]] + 1;
        this.folded.set(above, Math.max(runs[step], this.folded.get(above) ?? 0));
        this.foldedNames.add(strings[at.label]);
      } else {
        nodes[step] = child(above, at.label, at);
      }
    }
    // The function that answers for a site has a box, even from within a run.
    const homes = (this.#homes = sites.home.map((step) => (runs[step] ? child(nodes[step], places[place[step]].label, places[place[step]]) : nodes[step])));
    /** By site: its innermost function that is shown. */
    this.innermost = sites.leaf.map((step, site) => (runs[sites.home[site]] ? homes[site] : nodes[step]));
    /** By site: that, or below it the call into hidden code that it made. */
    this.end = this.innermost.map((node, site) => {
      const call = sites.call[site];
      return call !== null && sites.leaf[site] === sites.home[site] ? child(node, call, null) : node;
    });
  }

  /** @param {Box} box */
  nameOf(box) {
    return box.node ? this.strings[this.label[box.node]] : "all";
  }

  /**
   * @param {Box} box
   * @returns {Owner}
   */
  ownerOf(box) {
    return this.place[box.node]?.owner ?? "std";
  }

  /**
   * @param {number[]} sites
   * @param {Channels} channels
   * @returns {Boxes}
   */
  topDown(sites, channels) {
    const inclusive = channels.map((values) => {
      const sums = new Float64Array(this.parent.length);
      for (const site of sites) sums[this.end[site]] += values[site];
      for (let node = sums.length - 1; node > 0; node--) sums[this.parent[node]] += sums[node];
      return sums;
    });
    /** @type {(node: number, parent: Box | null) => Box} */
    const boxOf = (node, parent) => ({ node, parent, sums: inclusive.map((sums) => sums[node]) });
    return this.#lazily(boxOf(0, null), (box) => {
      const children = [];
      for (let node = this.firstChild[box.node]; node; node = this.nextSibling[node]) children.push(boxOf(node, box));
      return children;
    });
  }

  /**
   * Below the root are the functions that allocate, and below each its callers.
   * @param {number[]} sites
   * @param {Channels} channels
   * @returns {Boxes}
   */
  inverted(sites, channels) {
    /** @param {number[]} held */
    const sumsOf = (held) => channels.map((values) => held.reduce((sum, site) => sum + values[site], 0));
    return this.#lazily({ node: 0, parent: null, sums: sumsOf(sites), sites }, (box) => {
      /** @type {Map<number, { sites: number[], reached: number[] }>} */
      const callers = new Map();
      box.sites?.forEach((site, index) => {
        const node = box.reached ? this.parent[box.reached[index]] : this.innermost[site];
        if (!node) return;
        let caller = callers.get(this.label[node]);
        if (!caller) callers.set(this.label[node], (caller = { sites: [], reached: [] }));
        caller.sites.push(site);
        caller.reached.push(node);
      });
      return [...callers.values()].map((it) => ({ ...it, node: it.reached[0], parent: box, sums: sumsOf(it.sites) }));
    });
  }

  /**
   * @param {Box} root
   * @param {(box: Box) => Box[]} expand
   * @returns {Boxes}
   */
  #lazily(root, expand) {
    /** @type {(a: Box, b: Box) => number} */
    const order = (a, b) => b.sums[0] - a.sums[0] || this.label[a.node] - this.label[b.node];
    return { root, childrenOf: (box) => (box.children ??= expand(box).filter((it) => it.sums[0] > 0).sort(order)) };
  }

  /**
   * The boxes whose name or file holds `text`.
   * @param {string} text in lower case
   * @param {number[]} sites
   */
  search(text, sites) {
    const named = this.strings.map((string) => string.toLowerCase().includes(text));
    const { place, places } = this.#paths;
    const matching = places.map((it) => matchesPlace(it, this.strings, text));
    // A box has the lines of all its steps.
    const hasLine = new Uint8Array(this.parent.length);
    for (let step = 1; step < place.length; step++) if (matching[place[step]]) hasLine[this.#nodes[step]] = 1;
    return this.ofNodes((node) => hasLine[node] > 0 || named[this.label[node]], sites);
  }

  /**
   * The boxes of one function.
   * @param {string} name
   * @param {number[]} sites
   */
  ofFunction(name, sites) {
    const index = this.strings.indexOf(name);
    return this.ofNodes((node) => this.place[node]?.name === index, sites);
  }

  /**
   * @param {(node: number) => boolean} isWanted
   * @param {number[]} sites
   * @returns {Found}
   */
  ofNodes(isWanted, sites) {
    /** By node: the outermost wanted one at or above it, or 0. */
    const outermost = new Int32Array(this.parent.length);
    for (let node = 1; node < outermost.length; node++) outermost[node] = outermost[this.parent[node]] || (isWanted(node) ? node : 0);
    /** @param {number} site */
    const nodeOf = (site) => outermost[this.end[site]];
    return { matches: (box) => box.node > 0 && isWanted(box.node), sites: sites.filter(nodeOf), nodeOf };
  }

  /**
   * The boxes of the functions that answer for `sites`, on just those paths.
   * @param {number[]} sites
   * @returns {Found}
   */
  ofSites(sites) {
    /** @param {number} site */
    const nodeOf = (site) => this.#homes[site];
    const [own, homes] = [new Set(sites), new Set(sites.map(nodeOf))];
    /** @param {Box} box */
    const matches = ({ node, sites: held, reached }) =>
      held && reached ? held.some((site, at) => own.has(site) && reached[at] === nodeOf(site)) : homes.has(node);
    return { matches, sites, nodeOf };
  }

  /**
   * The names on the way from the root to `node`.
   * @param {number} node
   */
  namesTo(node) {
    const names = [];
    for (let at = node; at; at = this.parent[at]) names.push(this.strings[this.label[at]]);
    return names.reverse();
  }

  /**
   * The same in the inverted graph, on the path of `site`. A call into the standard library has no box there.
   * @param {number} site
   * @param {number} node
   */
  namesUpTo(site, node) {
    const names = this.namesTo(this.innermost[site]).reverse();
    return names.slice(0, Math.max(1, names.length + 1 - this.namesTo(node).length));
  }

  /**
   * Those of `among` that are in `box`, and by site the location of the line on which its path
   * leaves the box's function. For a call into the standard library that is the caller's line.
   * @param {Box} box
   * @param {number[]} among
   */
  passing(box, among) {
    const reached = box.reached && new Map(box.sites?.map((site, at) => [site, box.reached?.[at]]));
    const sites = reached ? among.filter((site) => reached.has(site)) : this.ofNodes((node) => node === box.node, among).sites;
    const { parent, place, places } = this.#paths;
    /** By step: the innermost one at or above it that has the box's function, and was not folded into it. */
    const own = new Int32Array(parent.length);
    /** @type {(step: number, node: number | undefined) => boolean} */
    const isAt = (step, node) => this.#nodes[step] === node && places[place[step]].label === this.label[node];
    for (let step = 1; !reached && step < own.length; step++) own[step] = isAt(step, box.node) ? step : own[parent[step]];
    /** @type {number[]} */
    const locations = new Array(this.end.length);
    for (const site of sites) {
      let step = this.#sites.leaf[site];
      if (reached) while (step && !isAt(step, reached.get(site))) step = parent[step];
      else step = own[step];
      step ||= this.#sites.home[site];
      locations[site] = places[place[step]].location;
    }
    return { sites, locations };
  }
}
