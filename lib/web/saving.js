/* Saves what is being looked at: as a report to pass on, or as the recording itself. */
import { pick, queryOf } from "./address.js";
import { pathOfSource, send } from "./api.js";
import { el, picker } from "./dom.js";
import { sentenceOf, toast } from "./feedback.js";

const KEEP_BLOB_MS = 60000;

/**
 * @param {string} path after /v1/
 * @param {string} name
 */
async function download(path, name) {
  toast(`Preparing ${name}…`);
  try {
    const href = URL.createObjectURL(await (await send("GET", path)).blob());
    el("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_BLOB_MS);
  } catch (error) {
    toast(sentenceOf(error), true);
  }
}

/** @param {import("./address.js").Settings} wanted the source and the filter */
export function savePicker({ source = "", ...options }) {
  const [path, stem] = [pathOfSource(source), source.replace(/^session:/, "").replace(/^file:.*/, "report")];
  /** @type {import("./dom.js").Choice[]} */
  const choices = [
    ["", "Save…"],
    ["html", "A report, as it is filtered (.html)"],
  ];
  if (!source.startsWith("file:")) choices.push(["profd", "The recording (.profd)"]);
  const menu = picker("Save", choices, "", (kind) => {
    menu.value = "";
    if (kind === "html")
      download(`${path}/views/summary?${queryOf({ ...options, format: "html" })}`, `${stem}.html`);
    else download(`${path}/file?${queryOf(pick(options, ["since", "until"]))}`, `${stem}.profd`);
  });
  menu.classList.add("save");
  return menu;
}
