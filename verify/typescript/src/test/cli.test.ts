import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { caseNamed, folder, read } from "./suite.js";

const cli = fileURLToPath(new URL("../cli.js", import.meta.url));
const plain = caseNamed("plain");
const pinned = ["--root", plain.root, "--at", plain.at];

function run(args: string[], input: Uint8Array = new Uint8Array()) {
  return spawnSync(process.execPath, [cli, ...args], { cwd: folder, input, encoding: "utf8" });
}

/** Returns the exit code, and each line's reason or else its verdict. */
function outcome(args: string[], input?: Uint8Array): unknown[] {
  const { status, stdout } = run([...args, "--json"], input);
  const lines = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line) as { reason?: string; verdict?: string });
  return [status, ...lines.map(({ reason, verdict }) => reason ?? verdict)];
}

test("several packets give a line each, and the gravest exit code", () => {
  const packets = [caseNamed("unobserved").packet, caseNamed("no-head").packet, "-"];
  const args = [...packets, "--root", plain.root.slice(7).toUpperCase(), "--at=2027-01-04T11:01:10.5+01:00"];
  assert.deepEqual(outcome(args, read(plain.packet)), [5, "outcome_unobserved", "journal_missing", "valid"]);
});

test("--artifact and --allow-stale", () => {
  const { packet, artifact = "" } = caseNamed("artifact");
  const later = [packet, "--root", plain.root, "--at", "2030-01-01"];
  assert.deepEqual(outcome([...later, "--artifact", artifact, "--allow-stale"]), [0, "valid"]);
  assert.deepEqual(outcome([...later, "--artifact", artifact, "--allow-stale=false"]), [5, "head_stale"]);
  assert.deepEqual(outcome([...later, "--artifact", packet]), [1, "artifact_mismatch"]);
});

test("--digest stands for a file", () => {
  const { packet, artifact = "" } = caseNamed("artifact");
  const digest = `sha256:${createHash("sha256").update(read(artifact)).digest("hex")}`;
  assert.deepEqual(outcome([packet, ...pinned, "--digest", digest]), [0, "valid"]);
  assert.deepEqual(outcome([packet, ...pinned, "--digest", plain.root]), [1, "artifact_mismatch"]);
  assert.deepEqual(outcome([packet, ...pinned, "--digest", plain.root, "--artifact", artifact]), [2, "bad_input"]);
});

test("the text names the witnesses beside the verdict, or says that none was checked", () => {
  const { packet, witnessPolicy = "", root, at } = caseNamed("witness-two");
  const args = [packet, "--root", root, "--at", at];
  const witnessed = [...args, "--witness-policy", witnessPolicy];
  assert.match(run(witnessed).stdout, /^ {2}log witnessed by \S+, \S+, no later than \S+Z$/m);
  assert.match(run([packet, ...witnessed]).stdout, /: valid; .*; log witnessed by /);
  assert.match(run(args).stdout, /^ {2}no witness was checked$/m);
  assert.match(run([packet, ...args]).stdout, /: valid; .*; no witness was checked$/m);
});

test("wrong usage is exit code 2, with no verdict", () => {
  for (const more of [
    ["absent.jsonl"],
    ["--bogus"],
    ["--at", "2027-02-30"],
    ["--state", ""],
    ["--journal", "README.md"],
    ["--witness-policy", ""],
    ["--witness-policy", "README.md"],
  ]) {
    assert.deepEqual(outcome([plain.packet, ...pinned, ...more]), [2, "bad_input"], more.join(" "));
  }
});

test("--state catches a return to an older journal, and a damaged one is kept", (t) => {
  const dir = mkdtempSync(join(tmpdir(), "countersign-"));
  t.after(() => rmSync(dir, { recursive: true }));
  const state = join(dir, "state.json");
  const { packet, journal = "", root, at } = caseNamed("revoked-later");
  const args = [packet, "--root", root, "--at", at, "--state", state];
  assert.deepEqual(outcome([...args, "--journal", journal]), [0, "valid"]);
  assert.deepEqual(outcome(args), [5, "journal_rolled_back"]);
  assert.deepEqual(readdirSync(dir), ["state.json"]);

  writeFileSync(state, "notes");
  assert.deepEqual(outcome(args), [2, "bad_input"]);
  assert.equal(readFileSync(state, "utf8"), "notes");
});

test("hostile text cannot drive the terminal", () => {
  const args = [caseNamed("hostile-text").packet, ...pinned];
  for (const { stdout, stderr } of [run(args), run([...args, "--json"]), run(["\x1b[2J", ...pinned])]) {
    assert.match(stdout + stderr, /\\u001b/);
    assert.doesNotMatch(stdout + stderr, /(?!\n)\p{C}/u);
  }
});
