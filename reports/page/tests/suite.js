// Runs each test once in each browser. A browser that is missing fails its tests.

/** @import { Browser } from "puppeteer-core" */
/** @import { Visit } from "./browsers.js" */
/** @import { Reader } from "./reader.js" */
import { after, test } from "node:test";
import { BROWSERS, launch, visit } from "./browsers.js";
import { made } from "./command.js";

/** @typedef {(reader: Reader) => Promise<void>} Use */

/**
 * @typedef {object} Pages
 * @property {(file: string, use: Use, options?: Visit) => Promise<void>} open
 * @property {(profile: object, use: Use, options?: Visit) => Promise<void>} report
 * @property {(old: object, changed: object, use: Use, options?: Visit) => Promise<void>} diff
 */

/** @type {Map<string, Promise<Browser>>} */
const launched = new Map();
after(() => Promise.allSettled([...launched.values()].map(async (browser) => (await browser).close())));

/**
 * @param {string} name
 * @param {(pages: Pages) => Promise<void>} body
 */
export function inBrowsers(name, body) {
  for (const kind of BROWSERS) {
    test(`${kind}: ${name}`, async () => {
      const starting = launched.get(kind) ?? launch(kind);
      launched.set(kind, starting);
      const browser = await starting;
      /** @type {Pages["open"]} */
      const open = (file, use, options) => visit(browser, file, use, options);
      await body({
        open,
        report: (profile, use, options) => open(made("report", [profile], "html"), use, options),
        diff: (old, changed, use, options) => open(made("diff", [old, changed], "html"), use, options),
      });
    });
  }
}
