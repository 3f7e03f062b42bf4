/* Making elements. Text only ever becomes text nodes, so no name can turn into markup. */

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined>} attributes
 * @param {...Child} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter((child) => child)));
}

/**
 * @param {string} className
 * @param {...Child} children
 */
export function div(className, ...children) {
  return el("div", { class: className }, ...children);
}

/**
 * @param {string} className
 * @param {...Child} children
 */
export function span(className, ...children) {
  return el("span", { class: className }, ...children);
}

/**
 * @param {Child} label
 * @param {(event: MouseEvent) => unknown} act
 * @param {Record<string, string | boolean | undefined>} attributes
 */
export function button(label, act, attributes = {}) {
  const element = el("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", act);
  return element;
}

/**
 * @param {string} label
 * @param {boolean} on
 * @param {(on: boolean) => unknown} act
 * @param {string} [title]
 */
export function toggle(label, on, act, title) {
  const element = button(
    label,
    () => {
      const next = element.getAttribute("aria-pressed") !== "true";
      element.setAttribute("aria-pressed", String(next));
      act(next);
    },
    { "aria-pressed": String(on), title },
  );
  return element;
}

/** @typedef {[value: string, label: string]} Choice */

/**
 * @param {string} label
 * @param {Choice[]} choices
 * @param {string} chosen
 * @param {(value: string) => unknown} act
 */
export function picker(label, choices, chosen, act) {
  const options = choices.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  const element = el("select", { "aria-label": label, title: label }, ...options);
  element.addEventListener("change", () => act(element.value));
  return element;
}

/**
 * Buttons of which one is on.
 * @param {string} label
 * @param {Choice[]} choices
 * @param {string} chosen
 * @param {(value: string) => unknown} act
 */
export function segments(label, choices, chosen, act) {
  const buttons = choices.map(([value, text]) =>
    button(text, () => act(value), { "aria-pressed": String(value === chosen) }),
  );
  return el("div", { class: "segments", role: "group", "aria-label": label }, ...buttons);
}

/**
 * @param {string} label
 * @param {Record<string, string | boolean | undefined>} attributes
 */
export function textInput(label, attributes = {}) {
  return el("input", { "aria-label": label, autocomplete: "off", spellcheck: "false", ...attributes });
}

/**
 * @param {string} className
 * @param {() => unknown} submit
 * @param {...Child} children
 */
export function form(className, submit, ...children) {
  const element = el("form", { class: className }, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}

/**
 * Fills it again, and gives the keyboard to the twin of the control that had it.
 * @param {Element} element
 * @param {...Child} children
 */
export function refill(element, ...children) {
  /** @param {Element} control */
  const name = (control) => control.getAttribute("aria-label") ?? control.textContent;
  const active = document.activeElement;
  const focused = active && element.contains(active) ? name(active) : null;
  fill(element, ...children);
  const controls = /** @type {HTMLElement[]} */ ([...element.querySelectorAll("a, button, select, input")]);
  if (focused) controls.find((control) => name(control) === focused)?.focus();
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}
