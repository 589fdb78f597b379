// Starts the system's own Chromium and Firefox, and opens pages in them.

/** @import { Browser } from "puppeteer-core" */
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";
import { Reader } from "./reader.js";

/** @typedef {{ hash?: string, width?: number, height?: number, hasTouch?: boolean }} Visit */

export const BROWSERS = /** @type {const} */ (["chromium", "firefox"]);

/**
 * @param {string} variable
 * @param {string[]} names
 */
function executable(variable, names) {
  const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((directory) => names.map((name) => join(directory, name)));
  const path = process.env[variable] ?? onPath.find(existsSync);
  if (!path) throw new Error(`There is no ${names[0]} on PATH. Install it, or set ${variable} to its path.`);
  return path;
}

/**
 * Both prefer dark colours, so that a test can tell that the page follows them.
 * @param {typeof BROWSERS[number]} name
 */
export function launch(name) {
  const timeout = 120_000;
  if (name === "firefox") {
    const extraPrefsFirefox = { "layout.css.prefers-color-scheme.content-override": 0 };
    return puppeteer.launch({ browser: "firefox", executablePath: executable("FIREFOX", ["firefox-esr", "firefox"]), extraPrefsFirefox, timeout });
  }
  // Chromium refuses to start its sandbox as root.
  const args = ["--disable-gpu", "--disable-quic", "--blink-settings=preferredColorScheme=0", ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])];
  return puppeteer.launch({ executablePath: executable("CHROMIUM", ["chromium"]), args, pipe: true, timeout });
}

/**
 * Opens `file` for `use`, and fails if the page logs or throws anything, or asks for another file.
 * @param {Browser} browser
 * @param {string} file
 * @param {(reader: Reader) => Promise<void>} use
 * @param {Visit} options
 */
export async function visit(browser, file, use, { hash = "", width = 1280, height = 900, hasTouch = false } = {}) {
  const url = pathToFileURL(file).href;
  const page = await browser.newPage();
  /** @type {string[]} */
  const faults = [];
  page.setDefaultTimeout(120_000);
  page.on("pageerror", (error) => faults.push(String(error instanceof Error ? error.stack : error)));
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || request.url().startsWith("data:") || faults.push(`asked for ${request.url()}`));
  const check = () => {
    if (faults.length > 0) throw new Error(faults.join("\n"));
  };
  try {
    await page.setViewport({ width, height, hasTouch });
    await page.goto(url + hash);
    check();
    await use(new Reader(page)).finally(check);
  } finally {
    await page.close();
  }
}
