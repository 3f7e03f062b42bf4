/* Keys that work anywhere on the page, the list of all keys, and the theme. */
import { address, change } from "./address.js";
import { factList } from "./feedback.js";
import { showDialog } from "./filters.js";

/** @type {[string, string][]} */
const KEY_HELP = [
  ["1 to 9", "Choose a view"],
  ["/", "Search the flame graph, or filter the rows"],
  ["f", "Filter every view"],
  ["i", "Invert the flame graph or the call tree"],
  ["g", "Go to the flame graph or the table, for the keys below"],
  ["Arrows", "Move among boxes or rows, and open or close a branch"],
  ["Enter", "Zoom to the box, or open the row's function"],
  ["d", "Show the box's callers, callees and source"],
  ["n", "Zoom to the next match"],
  ["h", "Expand the hot path"],
  ["Shift+Arrows, Ctrl+A", "Select rows"],
  ["Ctrl+C", "Copy them for a spreadsheet"],
  ["Escape", "Zoom out, or close the function"],
  ["t", "Switch between light and dark"],
];

export function showKeys() {
  showDialog("Keys", factList(KEY_HELP));
}

/* A report may be opened where storage is forbidden. */
function chosenTheme() {
  try {
    return localStorage.getItem("theme");
  } catch {
    return null;
  }
}

/** @param {string | null} theme or null for the system's */
export function applyTheme(theme = chosenTheme()) {
  document.documentElement.dataset.theme =
    theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  dispatchEvent(new Event("hashchange"));
}

export function switchTheme() {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  applyTheme(theme);
  try {
    localStorage.setItem("theme", theme);
  } catch {
    /* It then lasts as long as the page. */
  }
}

/** @param {string} selector */
function firstOf(selector) {
  return /** @type {HTMLElement | null} */ (document.querySelector(selector));
}

/** @param {KeyboardEvent} event */
export function pressAnywhere(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || firstOf("dialog")) return;
  if (target.matches("input, select")) return;
  /** @type {Record<string, (() => unknown) | undefined>} */
  const acts = {
    "/": () => firstOf(".search")?.focus(),
    "?": showKeys,
    g: () => firstOf(".flame, .grid")?.focus(),
    i: () => change({ inverted: address().inverted ? "" : "1", zoom: "" }),
    t: switchTheme,
    Escape: () => change(address().function ? { function: "" } : { zoom: "" }),
  };
  const control = /^\w$/.test(event.key) ? firstOf(`button[data-key="${event.key}"]`) : null;
  if (control || acts[event.key]) event.preventDefault();
  control?.click();
  acts[event.key]?.();
}
