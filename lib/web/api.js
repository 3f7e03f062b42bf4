/* Where views come from: the server that sent the page, or the page itself if it is a report. */
import { queryOf } from "./address.js";
import { decodeTable } from "./table.js";

/** @typedef {import("./address.js").Settings} Settings */
/** @typedef {import("./table.js").Table} Table */

/**
 * @typedef {object} Embedded
 * @property {{name: string, help: string, event?: string}[]} views with the only event that each can show
 * @property {boolean} [local] served by profctl open
 * @property {string} [title] this and the rest only in a report
 * @property {string} [filter]
 * @property {Settings} [first]
 * @property {{key: Settings, packed?: string, table?: Table, error?: string}[]} [answers]
 */

/** @type {Embedded} */
export const embedded = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const offline = Boolean(embedded.answers);

const KEPT_VIEWS = 16;
const TOLERATED_CLOCK_ERROR_MS = 5000;
const OFFLINE_KEYS = ["view", "event", "phase", "root", "by", "column", "inverted"];

/** @type {Map<string, Table>} */
const keptViews = new Map();
let clockError = 0;

/*
 * A token goes in a header and never in a cookie, which a browser would also send to other ports and for other
 * sites. The daemon's is kept only as long as the tab; that of profctl open dies with the command.
 */
function tokenStore() {
  return embedded.local ? localStorage : sessionStorage;
}

/** @param {string | null} token */
export function keepToken(token) {
  if (token) tokenStore().setItem("token", token);
  else tokenStore().removeItem("token");
}

export function hasToken() {
  return Boolean(tokenStore().getItem("token"));
}

/** The time there, in milliseconds. A browser's clock may be minutes off, and history is named by the daemon's. */
export function serverNow() {
  return Date.now() + clockError;
}

/** @typedef {{body?: object, signal?: AbortSignal, token?: string}} Sending */

/**
 * Rejects with the server's own words.
 * @param {string} method
 * @param {string} path after /v1/
 * @param {Sending} options
 */
export async function send(method, path, { body, signal, token } = {}) {
  const headers = { Authorization: `Bearer ${token ?? tokenStore().getItem("token")}` };
  const reply = await fetch(`v1/${path}`, { method, headers, signal, body: JSON.stringify(body) }).catch(
    () => {
      throw new Error(`cannot reach ${embedded.local ? "profctl open" : "profd"}; check that it still runs`);
    },
  );
  const ahead = Date.parse(reply.headers.get("Date") ?? "") - Date.now();
  if (path === "sessions") clockError = Math.abs(ahead) > TOLERATED_CLOCK_ERROR_MS ? ahead : 0;
  if (reply.ok) return reply;
  if (reply.status === 401 && token === undefined) dispatchEvent(new Event("signedout"));
  const answer = await reply.json().catch(() => null);
  throw new Error(answer?.error ?? `the server answered HTTP ${reply.status}`);
}

/**
 * The same for a reply in JSON.
 * @param {string} method
 * @param {string} path
 * @param {Sending} [options]
 */
export async function request(method, path, options) {
  return (await send(method, path, options)).json();
}

/** @param {string | undefined} view */
export function eventOfView(view) {
  return embedded.views.find(({ name }) => name === view)?.event;
}

/** @param {string} packed zlib's format, in base64 */
async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  /* Debian's TypeScript is older than this class. */
  const inflater = new /** @type {any} */ (window).DecompressionStream("deflate");
  return decodeTable(await new Response(new Blob([bytes]).stream().pipeThrough(inflater)).json());
}

/** @param {Settings} wanted */
async function findOffline(wanted) {
  const isUsual = wanted.event === embedded.first?.event || eventOfView(wanted.view);
  const key = { ...wanted, event: isUsual ? "" : wanted.event };
  /** @type {(a: Settings, b: Settings) => boolean} */
  const same = (a, b) => OFFLINE_KEYS.every((name) => (a[name] || "") === (b[name] || ""));
  const answer = embedded.answers?.find((each) => same(each.key, key));
  if (answer?.packed)
    return Object.assign(answer, { table: answer.table ?? (await unpack(answer.packed)) }).table;
  throw new Error(
    answer?.error ?? "this report does not hold that; 'profctl open' on the recording shows all",
  );
}

/** @param {string} source "history", "diff", "session:ID" or "file:NUMBER" */
export function pathOfSource(source) {
  const [, kind, name] = /^(session|file):(.*)$/s.exec(source) ?? [];
  return kind ? `${kind}s/${encodeURIComponent(name)}` : encodeURIComponent(source);
}

/**
 * @param {Settings} wanted its `source`, its `view`, and the view's options
 * @param {AbortSignal} [signal]
 * @returns {Promise<Table>}
 */
export async function fetchView({ source = "", ...wanted }, signal) {
  if (offline) return findOffline(wanted);
  const { view = "", ...options } = wanted;
  const query = queryOf({ ...options, format: "typed" });
  const path = `${pathOfSource(source)}/views/${encodeURIComponent(view)}?${query}`;
  const table = keptViews.get(path) ?? decodeTable(await request("GET", path, { signal }));
  keptViews.delete(path);
  keptViews.set(path, table);
  if (keptViews.size > KEPT_VIEWS) keptViews.delete(keptViews.keys().next().value);
  return table;
}

export function forgetViews() {
  keptViews.clear();
}
