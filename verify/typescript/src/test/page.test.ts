// What the page makes of the files that it is given. page_test.go drives it in browsers.
import assert from "node:assert/strict";
import { test } from "node:test";
import { nextStep } from "../page/advice.js";
import { examine, type Form } from "../page/examine.js";
import { type Given, identify } from "../page/given.js";
import { caseNamed, cases, read } from "./suite.js";

const given = (name: string, bytes: Uint8Array = read(name)) => identify(name, new Uint8Array(bytes));

/** Checks a case, with other files or other fields. */
async function check(name: string, form: Partial<Form> = {}, files?: Given[]) {
  const c = caseNamed(name);
  const own = [c.witnessPolicy, c.artifact, c.journal, c.packet].filter((file) => file !== undefined);
  const fields = { root: c.root, digests: "", time: c.at, allowStale: c.allowStale ?? false, ...form };
  const [result] = await examine(files ?? (await Promise.all(own.map((file) => given(file)))), fields);
  assert(result, `${name} has no packet`);
  return { ...result.report, next: nextStep(result).text };
}

test("each file of the suite is known by what it holds, whatever its name", async () => {
  const roles = new Map<string | undefined, string>();
  for (const c of cases.filter(({ exit }) => exit !== 2)) {
    roles.set(c.packet, "packet").set(c.journal, "journal").set(c.artifact, "artifact").set(c.witnessPolicy, "policy");
  }
  for (const [file, role] of roles) if (file) assert.equal((await given("download", read(file))).role, role, file);
});

test("each result has its own next step", async () => {
  const steps: [name: string, form: Partial<Form>, next: RegExp][] = [
    ["plain", {}, /the action that you meant/],
    ["grant-signed-by-a-stranger", {}, /was altered/],
    ["wrong-pin", {}, /Compare the fingerprint/],
    ["root-dropped", {}, /lacks its root/],
    ["revoked-for-all-time", {}, /withdrew/],
    ["two-journals", {}, /two histories/],
    ["actor-approves", {}, /own rules/],
    ["rejected", {}, /recorded as failed/],
    ["artifact-rebuilt", {}, /did not publish artifact-rebuilt/],
    ["head-expired", {}, /^Ask the organization for a fresh journal.*accept old evidence/],
    ["a-year-on-without-fresh-proofs", {}, /you added .* was not made for this packet/],
    ["a-year-on-with-a-fresh-journal", { time: "2040-01-01" }, /you added .* is out of date too/],
    ["witness-stale", {}, /witnesses last saw/],
    ["plain", { time: "2020-01-01" }, /You asked about 1 January 2020, 00:00:00 UTC/],
  ];
  for (const [name, form, next] of steps) assert.match((await check(name, form)).next, next, name);
});

test("a clock that is behind is named", async (t) => {
  t.mock.timers.enable({ apis: ["Date"], now: Date.UTC(2020, 0) });
  const { next, message } = await check("plain", { time: "" });
  assert.match(next, /clock says 1 January 2020/);
  assert.match(message ?? "", /check the clock$/);
});

test("a packet that is cut anywhere is called cut short", async () => {
  const { packet } = caseNamed("plain");
  const whole = read(packet);
  const step = Math.floor(whole.length / 23);
  for (let end = 0; end < whole.length - step; end += step) {
    const file = { ...(await given(packet, whole.subarray(0, end))), role: "packet" as const };
    const said = await check("plain", {}, [file]).then(({ next }) => next, String);
    assert.match(said, /cut short/, `at ${end}`);
  }
});

test("no journal is passed over for another", async () => {
  const { packet, journal = "" } = caseNamed("revoked-for-all-time");
  const older = { ...(await given(packet)), role: "journal" as const };
  const headless = { ...older, bytes: read(caseNamed("no-head").packet) };
  const [own, newer] = [await given(packet), await given(journal)];
  assert.equal((await check("revoked-for-all-time", {}, [own, older])).verdict, "valid");
  assert.equal((await check("revoked-for-all-time", {}, [own, older, newer])).reason, "revoked");
  assert.equal((await check("revoked-for-all-time", {}, [newer, older, own])).reason, "revoked");
  assert.equal((await check("revoked-for-all-time", {}, [own, older, headless])).reason, "journal_missing");
});

test("every digest counts, and an image's name may come with it", async () => {
  const { packet, artifact = "" } = caseNamed("artifact");
  const files = [await given(packet)];
  const image = `registry.example.com/app:v1@${(await given(artifact)).digest}`;
  assert.equal((await check("artifact", { digests: image }, files)).verdict, "valid");
  assert.equal(
    (await check("artifact", { digests: `${image}, ${"0".repeat(64)}` }, files)).reason,
    "artifact_mismatch",
  );
});

test("what cannot be used stops every verdict", async () => {
  for (const time of ["2027-02-30", "4/1/2027", "2027-01-04 10"])
    await assert.rejects(check("plain", { time }), /is no date/);
  await assert.rejects(check("plain", { digests: "app:latest" }), /64 hex digits/);
  const { packet, witnessPolicy = "" } = caseNamed("witness-two");
  const files = await Promise.all([packet, witnessPolicy, witnessPolicy].map((file) => given(file)));
  await assert.rejects(check("witness-two", {}, files), /both witness policies/);
});
