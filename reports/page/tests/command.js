// Makes pages and text reports with the real command.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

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

/** @param {object} profile */
export function saved(profile) {
  const file = newFile("json");
  writeFileSync(file, JSON.stringify(profile));
  return file;
}

/**
 * @param {"report" | "diff" | "merge"} verb
 * @param {object[]} profiles
 * @param {string} extension
 * @param {string[]} options
 */
export function made(verb, profiles, extension, options = []) {
  const output = newFile(extension);
  execFileSync(command, [verb, ...profiles.map(saved), ...options, "-o", output], { stdio: ["ignore", "ignore", "inherit"] });
  return output;
}

/** @param {object} profile */
export function textReport(profile) {
  return readFileSync(made("report", [profile], "txt"), "utf8");
}
