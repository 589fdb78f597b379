// The reader's choice of light or dark. It is kept by the browser, so that a link doesn't pass it on.

import { button } from "./dom.js";

const THEME_KEY = "heapsift-theme";

/** @param {(storage: Storage) => string | null | void} use */
function inStorage(use) {
  try {
    return use(localStorage);
  } catch {
    // An embedding viewer may forbid it. The choice then lasts until a reload.
    return null;
  }
}

export function themeButton() {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const stored = inStorage((storage) => storage.getItem(THEME_KEY));
  if (stored) dataset.theme = stored;
  return button({ id: "theme" }, () => {
    const wasDark = dataset.theme ? dataset.theme === "dark" : systemIsDark.matches;
    const theme = (dataset.theme = wasDark ? "light" : "dark");
    // Choosing the system's own goes back to following it.
    inStorage((storage) => (wasDark === systemIsDark.matches ? storage.setItem(THEME_KEY, theme) : storage.removeItem(THEME_KEY)));
  }, "Light / dark");
}
