import js from "@eslint/js";
import globals from "globals";

const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment", "write"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["scripts/**"],
    rules: {
      "no-restricted-properties": ["error", ...MARKUP_SINKS.map((property) => ({ property, message: "Names must stay text." }))],
      // The page joins its modules by dropping each line that starts with `import`.
      "object-curly-newline": ["error", { ImportDeclaration: "never" }],
    },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
