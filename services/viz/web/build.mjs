// Builds the page, with all that it loads, into the Python package.

import { cp, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const OUT = "../dgsim_viz/static";
const CESIUM = "node_modules/@cesium/engine";
const WORKERS = [
  "createVerticesFromHeightmap",
  "decodeDraco",
  "incrementallyBuildTerrainPicker",
  "transferTypedArrayTest",
];
// The scene's clock stands at J2000, so one table of the Earth's orientation is enough.
const ASSETS = [
  "Assets/Textures/NaturalEarthII",
  "Assets/IAU2006_XYS/IAU2006_XYS_9.json",
  "ThirdParty/draco_decoder.wasm",
];
const LICENSES = [
  `${CESIUM}/LICENSE.md`,
  "node_modules/uplot/LICENSE",
  "node_modules/@fontsource-variable/inter/LICENSE",
];

/** Cesium marks the argument checks that its own release builds leave out. */
const withoutDebugChecks = {
  name: "cesium-release",
  setup(bundler) {
    bundler.onLoad({ filter: /@cesium.engine.Source.*\.js$/ }, async ({ path }) => ({
      contents: (await readFile(path, "utf8")).replace(/\/\/>>includeStart\(.debug.[\s\S]*?\/\/>>includeEnd.*/g, ""),
    }));
  },
};

const shared = { bundle: true, minify: true, splitting: true, format: "esm", target: "es2022", logLevel: "warning" };

await rm(OUT, { recursive: true, force: true });
await build({
  ...shared,
  entryPoints: ["src/main.ts", "src/style.css"],
  outdir: OUT,
  loader: { ".glsl": "text", ".woff2": "file" },
  plugins: [withoutDebugChecks],
});
await build({
  ...shared,
  entryPoints: WORKERS.map((name) => `${CESIUM}/Build/Workers/${name}.js`),
  outdir: `${OUT}/cesium/Workers`,
  external: ["fs", "path"],
});
for (const asset of ASSETS) await cp(`${CESIUM}/Source/${asset}`, `${OUT}/cesium/${asset}`, { recursive: true });
const licenses = await Promise.all(LICENSES.map(async (path) => `${path}\n\n${await readFile(path, "utf8")}`));
await writeFile(`${OUT}/licenses.txt`, licenses.join("\n\n"));
await cp("src/icon.svg", `${OUT}/icon.svg`);
// Last, as its presence says that the build is whole.
await cp("src/index.html", `${OUT}/index.html`);
