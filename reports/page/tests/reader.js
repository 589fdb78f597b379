// Uses a page as a person does: with the browser's own pointer and keys.

/** @import { KeyInput, Page } from "puppeteer-core" */

export class Reader {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
  }

  /**
   * The text of each element, with runs of space as one.
   * @param {string} selector
   */
  texts(selector) {
    return this.page.evaluate((wanted) => [...document.querySelectorAll(wanted)].map((element) =>
      (element instanceof HTMLElement ? element.innerText : element.textContent ?? "").replace(/\s+/g, " ").trim()), selector);
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.texts(selector)).join(" ");
  }

  /**
   * The name and figure of each box of the flame graph, top to bottom and left to right.
   * @param {string} filter a further selector
   */
  boxes(filter = "") {
    return this.page.evaluate((wanted) => [...document.querySelectorAll(wanted)].map((box) => box.ariaLabel), `.box${filter}`);
  }

  siteNames() {
    return this.texts("#sites .toggle");
  }

  /** The name of what has the focus, or `null` if nothing has. */
  focused() {
    return this.page.evaluate(() => {
      const element = document.activeElement;
      return element === document.body || !element?.checkVisibility() ? null : element.ariaLabel ?? element.textContent;
    });
  }

  hash() {
    return this.page.evaluate(() => location.hash);
  }

  /** What is shown, with the state of each control. */
  view() {
    return this.page.evaluate(() => ({
      text: document.querySelector("main")?.innerText,
      inputs: [...document.querySelectorAll("input")].map((input) => (input.type === "radio" ? input.checked : input.value)),
      chosen: [...document.querySelectorAll("select")].map((select) => select.value),
      marked: [...document.querySelectorAll(".match, [aria-current], [aria-sort$=scending]")].map((it) => `${it.textContent} ${it.ariaSort}`),
    }));
  }

  /**
   * The first element that has this text, or whose label starts with it.
   * @param {string} selector
   * @param {string} [name]
   */
  async find(selector, name) {
    return await this.page.evaluateHandle((wanted, text) => {
      const isNamed = (/** @type {Element} */ it) => !text || it.textContent === text || it.ariaLabel?.startsWith(text);
      const found = [...document.querySelectorAll(wanted)].find((it) => isNamed(it) && it.checkVisibility());
      if (!found) throw new Error(`The page shows no ${wanted} ${text}`);
      return /** @type {HTMLElement} */ (found);
    }, selector, name ?? "");
  }

  /**
   * @param {string} selector
   * @param {string} [name]
   */
  async click(selector, name) {
    await (await this.find(selector, name)).click();
  }

  /**
   * Puts the focus on an element, and presses Enter.
   * @param {string} selector
   * @param {string} [name]
   */
  async enter(selector, name) {
    await (await this.find(selector, name)).focus();
    await this.press("Enter");
  }

  /** @param {string} title */
  tab(title) {
    return this.click("nav a", title);
  }

  /** @param {...string} labels of radio buttons */
  async choose(...labels) {
    for (const label of labels) await this.click(".choice label", label);
  }

  /** @param {...KeyInput} keys */
  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /**
   * Types over what the search box has.
   * @param {string} text
   */
  async search(text) {
    await this.page.evaluate(() => {
      const box = /** @type {HTMLInputElement} */ (document.querySelector("input[type=search]"));
      box.focus();
      box.select();
    });
    await this.page.keyboard.type(text);
  }

  /**
   * Where the timeline has this share of the time that it shows.
   * @param {number} share
   */
  async #onTimeline(share) {
    const { x, y } = await this.page.$eval(".plot line.grid", (axis, part) => {
      const { left, width, top } = axis.getBoundingClientRect();
      return { x: left + part * width, y: top - 40 };
    }, share);
    return /** @type {[number, number]} */ ([Math.round(x), Math.round(y)]);
  }

  /**
   * Drags the mouse across the timeline.
   * @param {number} from a share of its width
   * @param {number} to
   */
  async drag(from, to) {
    const { mouse } = this.page;
    await mouse.move(...await this.#onTimeline(from));
    await mouse.down();
    await mouse.move(...await this.#onTimeline(to), { steps: 3 });
    await mouse.up();
  }

  /**
   * Puts a finger on the timeline, moves it through the other places, and lifts it.
   * @param {...number} shares of its width
   */
  async touch(...shares) {
    const [first, ...others] = await Promise.all(shares.map((share) => this.#onTimeline(share)));
    // The browser may deliver a touch after the command has returned.
    const watch = await this.page.evaluateHandle(() => ({
      lifted: new Promise((done) => ["pointerup", "pointercancel"].forEach((type) => addEventListener(type, () => setTimeout(done), { once: true }))),
    }));
    const finger = await this.page.touchscreen.touchStart(...first);
    for (const place of others) await finger.move(...place);
    await finger.end();
    await watch.evaluate(({ lifted }) => lifted);
  }

  /** @param {...KeyInput} keys */
  async pressWithShift(...keys) {
    await this.page.keyboard.down("Shift");
    await this.press(...keys);
    await this.page.keyboard.up("Shift");
  }

  /** @param {number} steps through the history; -1 is Back */
  async go(steps) {
    await this.page.evaluate((delta) => new Promise((done) => {
      addEventListener("popstate", () => done(null), { once: true });
      history.go(delta);
    }), steps);
  }

  /**
   * Puts another hash in the address of the open page.
   * @param {string} hash
   */
  async paste(hash) {
    await this.page.evaluate((address) => new Promise((done) => {
      addEventListener("hashchange", () => done(null), { once: true });
      location.hash = address;
    }), hash);
  }

  /**
   * Whether the first such element lies within the window.
   * @param {string} selector
   */
  async isInSight(selector) {
    return (await this.find(selector)).evaluate((element) => {
      const { top, bottom } = element.getBoundingClientRect();
      return top >= 0 && bottom <= innerHeight;
    });
  }
}
