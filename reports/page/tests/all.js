// Runs every file of tests in one process, so that each browser starts only once.

import { readdirSync } from "node:fs";

const files = readdirSync(import.meta.dirname).filter((name) => name.endsWith(".test.js")).sort();
// They load as one module. Between separate imports, the runner may think that it is done, and close the browsers too early.
const imports = files.map((name) => `import ${JSON.stringify(import.meta.resolve(`./${name}`))};`);
await import(`data:text/javascript,${encodeURIComponent(imports.join("\n"))}`);
