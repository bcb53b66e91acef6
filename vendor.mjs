// Copies the files that the site serves out of node_modules, into static/vendor/.
import { cpSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";

const vendor = "static/vendor";
const katex = "node_modules/katex";

rmSync(vendor, { recursive: true, force: true });
mkdirSync(`${vendor}/katex`, { recursive: true });

cpSync(`${katex}/LICENSE`, `${vendor}/katex/LICENSE`);
cpSync(`${katex}/dist/katex.min.js`, `${vendor}/katex/katex.min.js`);
for (const font of readdirSync(`${katex}/dist/fonts`).filter((name) => name.endsWith(".woff2"))) {
  cpSync(`${katex}/dist/fonts/${font}`, `${vendor}/katex/fonts/${font}`);
}
// Every current browser reads WOFF2, so the two older formats are left out.
const olderFormats = /,url\([^)]+\.(woff|ttf)\) format\("\w+"\)/g;
const css = readFileSync(`${katex}/dist/katex.min.css`, "utf8");
writeFileSync(`${vendor}/katex/katex.min.css`, css.replace(olderFormats, ""));

for (const [name, script, licence] of [
  ["chart.js", "chart.umd.min.js", "LICENSE.md"],
  ["idiomorph", "idiomorph.min.js", "LICENSE"],
]) {
  cpSync(`node_modules/${name}/${licence}`, `${vendor}/${name}/${licence}`);
  const code = readFileSync(`node_modules/${name}/dist/${script}`, "utf8");
  writeFileSync(`${vendor}/${name}/${script}`, code.replace(/^\/\/# sourceMappingURL=.*$/m, ""));
}

for (const [family, styles] of [["inter", ["normal"]], ["source-serif-4", ["normal", "italic"]]]) {
  const from = `node_modules/@fontsource-variable/${family}`;
  cpSync(`${from}/LICENSE`, `${vendor}/${family}/LICENSE`);
  for (const style of styles) {
    cpSync(`${from}/files/${family}-latin-wght-${style}.woff2`, `${vendor}/${family}/${style}.woff2`);
  }
}
