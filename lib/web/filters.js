/* The filter: what it is now, and a form for the rest of it. Its names are those of profctl's options. */
import { address, change } from "./address.js";
import { embedded, offline } from "./api.js";
import { button, div, el, form, picker, span, textInput } from "./dom.js";
import { printable } from "./format.js";

/** Each with its title and an example. */
const TYPED_FILTERS = [
  ["focus", "Only stacks with", "^parse_|lex$"],
  ["ignore", "No stacks with", "epoll_wait"],
  ["module", "Sampled in module", "libc.so.6"],
  ["comm", "Process name", "postgres"],
  ["pid", "Process id", "4242"],
  ["thread", "Thread name", "worker-*"],
  ["tid", "Thread id", "4250"],
  ["unit", "systemd unit", "nginx"],
  ["container", "Container", "3f9a"],
  ["host", "Host of a merged file", "db1"],
  ["event", "Event, or a kind of it", "waits:lock"],
  ["from", "From", "1.5s, or a mark"],
  ["to", "To", "2s, or a mark"],
];
const SWITCHED_FILTERS = [
  ["just-my-code", "Just my code"],
  ["no-inline", "Fold inlined functions"],
];

export const FILTER_KEYS = ["phase", ...[...TYPED_FILTERS, ...SWITCHED_FILTERS].map(([key]) => key)];

function openFilterForm() {
  const now = address();
  const texts = TYPED_FILTERS.map(([key, title, placeholder]) =>
    textInput(title, { name: key, placeholder, value: now[key] }),
  );
  const switches = SWITCHED_FILTERS.map(([key]) =>
    el("input", { type: "checkbox", name: key, checked: Boolean(now[key]) }),
  );
  const apply = () => {
    dialog.close();
    change({
      ...Object.fromEntries(texts.map((input) => [input.name, input.value.trim()])),
      ...Object.fromEntries(switches.map((input) => [input.name, input.checked ? "1" : ""])),
    });
  };
  const dialog = showDialog(
    "Filter every view",
    form(
      "fields",
      apply,
      ...texts.map((input, i) => el("label", {}, span("", TYPED_FILTERS[i][1]), input)),
      ...switches.map((input, i) => el("label", {}, span("", SWITCHED_FILTERS[i][1]), input)),
      div("actions", el("button", { class: "primary" }, "Apply")),
    ),
  );
}

/**
 * @param {string} heading
 * @param {Node} contents
 */
export function showDialog(heading, contents) {
  const close = button("×", () => dialog.close(), { class: "close", "aria-label": "Close" });
  const dialog = el("dialog", { "aria-label": heading }, el("h2", {}, heading), contents, close);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {string} text
 * @param {string[]} keys what its button clears
 */
function chip(text, keys) {
  const clear = () => change(Object.fromEntries(keys.map((key) => [key, ""])));
  const label = printable(text);
  return span(
    "chip",
    el("span", { title: label }, label),
    button("×", clear, { "aria-label": `Remove ${label}` }),
  );
}

/**
 * @param {string[]} events those that the source has
 * @param {string} shown the one that is shown unless the address names another
 */
export function filterControls(events, shown) {
  const now = address();
  const named = FILTER_KEYS.filter((key) => now[key] && !["event", "from", "to"].includes(key));
  const isSwitch = (/** @type {string} */ key) => SWITCHED_FILTERS.some(([each]) => each === key);
  const choices = [...new Set([...events, now.event ?? shown])];
  const choose = (/** @type {string} */ event) => change({ event, zoom: "" });
  return [
    events.length > 0 &&
      choices.length > 1 &&
      picker(
        "Event",
        choices.map((event) => [event, event]),
        now.event ?? shown,
        choose,
      ),
    !offline && button("Filter…", openFilterForm, { title: "f", "data-key": "f" }),
    embedded.filter && span("chip fixed", printable(embedded.filter)),
    (now.from || now.to) && chip(`${now.from ?? "start"} to ${now.to ?? "end"}`, ["from", "to"]),
    ...named.map((key) => chip(isSwitch(key) ? key : `${key} ${now[key]}`, [key])),
  ];
}
