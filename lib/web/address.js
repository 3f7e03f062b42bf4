/* The page's state lives in its address, after the #, so that links and Back work and no server sees it. */

/** @typedef {Record<string, string | undefined>} Settings */

/** @returns {Settings} */
export function address() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Settings} settings */
export function queryOf(settings) {
  const given = /** @type {[string, string][]} */ (Object.entries(settings).filter(([, value]) => value));
  return new URLSearchParams(given).toString().replace(/%3A/g, ":");
}

/**
 * @param {Settings} settings
 * @param {readonly string[]} keys
 * @returns {Settings}
 */
export function pick(settings, keys) {
  return Object.fromEntries(keys.map((key) => [key, settings[key]]));
}

/**
 * Goes to a whole new state. An empty value is an absent one.
 * @param {Settings} settings
 * @param {{replace?: boolean}} how `replace` leaves no step for Back, as when typing
 */
export function visit(settings, { replace } = {}) {
  const hash = `#${queryOf(settings)}`;
  if (hash === (location.hash || "#")) return;
  if (replace) history.replaceState(null, "", hash);
  else history.pushState(null, "", hash);
  dispatchEvent(new Event("hashchange"));
}

/**
 * Changes a part of the state.
 * @param {Settings} changes
 * @param {{replace?: boolean}} [how]
 */
export function change(changes, how) {
  visit({ ...address(), ...changes }, how);
}
