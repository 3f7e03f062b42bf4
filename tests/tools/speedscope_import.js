// Usage: node speedscope_import.js PACKAGE FILE
// Reads FILE with the importer in speedscope's own bundle, and prints the profiles that it finds as JSON.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

// The bundle is a whole web page. This takes the place of the browser, and does nothing.
const nothing = new Proxy(function () {}, {
  get: (_, key) => (key === Symbol.toPrimitive ? () => "" : key === "then" ? undefined : nothing),
  set: () => true,
  apply: () => nothing,
  construct: () => nothing,
});

function loadImporter(packageFolder) {
  const folder = path.join(packageFolder, "dist", "release");
  const name = fs.readdirSync(folder).find((file) => /^speedscope-.*\.js$/.test(file));
  const source = fs.readFileSync(path.join(folder, name), "utf8");
  const wrapper = /async function (\w+)\(\w+,\w+\)\{return\(await \w+\)\.importProfileGroupFromText/;
  const page = { TextDecoder, TextEncoder, URL, console: nothing, setTimeout: nothing };

  for (const global of ["window", "self", "document", "navigator", "location", "localStorage", "matchMedia"])
    page[global] = nothing;
  // Take the importer out, and stop before the page is drawn.
  vm.runInNewContext(
    source.replace(wrapper, "globalThis.importText=$1;$&").replace("console.log(`speedscope v", "return;$&"),
    page
  );
  return page.importText;
}

function describe(profile) {
  const self = {};
  const total = {};

  profile.forEachFrame((frame) => {
    self[frame.name] = frame.getSelfWeight();
    total[frame.name] = frame.getTotalWeight();
  });
  return { name: profile.getName(), unit: profile.getWeightUnit(), weight: profile.getTotalWeight(), self, total };
}

const [packageFolder, file] = process.argv.slice(2);

loadImporter(packageFolder)(path.basename(file), fs.readFileSync(file, "utf8")).then((group) =>
  console.log(JSON.stringify(group.profiles.map(describe)))
);
