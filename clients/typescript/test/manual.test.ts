import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { approve, asked, refunds } from "./people.js";

test("the manual shows each example as it is tested", () => {
  const examples = join(process.env.SOURCE ?? "", "examples");
  const manual = readFileSync(join(examples, "../../../docs/typescript.md"), "utf8");
  const shown = [...manual.matchAll(/^```(?:ts|yaml)\n(.*?)^```$/gms)].map(([, code]) => code);
  const tested = readdirSync(examples).map((name) => readFileSync(join(examples, name), "utf8"));
  assert.deepEqual(shown.sort(), tested.sort());
});

test("the first example waits, and refunds once however often it is started", async () => {
  const start = async () => (await promisify(execFile)(process.execPath, ["examples/first.js"])).stdout;
  const [first] = await Promise.all([start(), asked("ord_7").then(approve)]);
  assert.match(first, /repeated: false, reply: 'Refunded 25.00 for ord_7.'/);
  assert.match(await start(), /repeated: true, reply: 'Refunded 25.00 for ord_7.'/);
  assert.equal(refunds("ord_7"), 1);
});
