// Makes dist/verify.html: one file, whose policy lets it run its own script and style and load nothing.
import { createHash } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = new URL("../../", import.meta.url);

/** Bundles without minifying, so that an assessor can read what the page does. */
async function bundle(entry: string): Promise<string> {
  const { outputFiles } = await build({
    absWorkingDir: fileURLToPath(root),
    entryPoints: [entry],
    bundle: true,
    target: "es2022",
    write: false,
  });
  return outputFiles.map(({ text }) => text).join("");
}

const source = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const script = await bundle("src/page/main.ts");
const style = await bundle("src/page/style.css");
const policy = [
  "default-src 'none'",
  `script-src ${source(script)}`,
  `style-src ${source(style)}`,
  "base-uri 'none'",
  "form-action 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const template = await readFile(new URL("src/page/index.html", root), "utf8");
const page = template
  .replace("<!-- policy -->", () => `<meta http-equiv="Content-Security-Policy" content="${policy}">`)
  .replace("<!-- style -->", () => `<style>${style}</style>`)
  .replace("<!-- script -->", () => `<script>${script}</script>`);
await writeFile(new URL("dist/verify.html", root), page);
