// Makes pages with the real command, and opens them in Chromium.

/** @import { Browser, BrowserContextOptions, Page } from "playwright-core" */
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const folder = mkdtempSync(join(tmpdir(), "heapsift-page-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

/** @returns {string} its path */
function buildCommand() {
  const output = execFileSync("cargo", ["build", "-q", "-p", "heapsift", "--features", "cli", "--bin", "heapsift", "--message-format=json"], {
    cwd: import.meta.dirname, encoding: "utf8", maxBuffer: Infinity, stdio: ["ignore", "pipe", "inherit"],
  });
  return output.trim().split("\n").map((line) => JSON.parse(line)).findLast((message) => message.executable).executable;
}

const command = process.env.HEAPSIFT ?? buildCommand();
let files = 0;

/** @param {string} extension */
function newFile(extension) {
  return join(folder, `${files++}.${extension}`);
}

/**
 * @param {"report" | "diff"} verb
 * @param {object[]} profiles
 * @param {string} extension
 */
export function made(verb, profiles, extension) {
  const inputs = profiles.map((profile) => {
    const input = newFile("json");
    writeFileSync(input, JSON.stringify(profile));
    return input;
  });
  const output = newFile(extension);
  execFileSync(command, [verb, ...inputs, "-o", output], { stdio: ["ignore", "ignore", "inherit"] });
  return output;
}

/** @param {object} profile */
export function textReport(profile) {
  return readFileSync(made("report", [profile], "txt"), "utf8");
}

export function launch() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("There is no chromium on PATH. Install it, or set CHROMIUM to its path.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * Opens `file` for `use`, and fails if the page logs or throws anything, or asks for another file.
 * @param {Browser} browser
 * @param {string} file
 * @param {(page: Page) => Promise<void>} use
 * @param {BrowserContextOptions} options
 */
export async function visit(browser, file, use, options = {}) {
  const url = pathToFileURL(file).href;
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, offline: true, ...options });
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => request.url() === url || faults.push(`asked for ${request.url()}`));
  const check = () => {
    if (faults.length > 0) throw new Error(faults.join("\n"));
  };
  try {
    await page.goto(url);
    check();
    await use(page);
    check();
  } finally {
    await page.close();
  }
}

/**
 * The text of each element, with runs of space as one.
 * @param {Page} page
 * @param {string} selector
 */
export async function texts(page, selector) {
  return (await page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
}

/**
 * The name and figure of each box of the flame graph, top to bottom and left to right.
 * @param {Page} page
 * @param {string} filter a further selector
 */
export function boxes(page, filter = "") {
  return page.locator(`.box${filter}`).evaluateAll((all) => all.map((box) => box.ariaLabel));
}
