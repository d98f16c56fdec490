import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { readPolicy } from "../witnesses/policy.js";
import { meets } from "../witnesses/quorum.js";

/** Writes a KEY whose public key is 32 times one byte. The byte 0xfb puts a + in its base64. */
function key(name: string, fill: number, type = 4): string {
  const bytes = Buffer.concat([Buffer.of(type), Buffer.alloc(32, fill)]);
  const id = createHash("sha256").update(`${name}\n`).update(bytes).digest("hex").slice(0, 8);
  return `${name}+${id}+${bytes.toString("base64")}`;
}

const [a, b] = [`witness a ${key("a.example", 0xfb)}`, `witness b ${key("b.example", 2)}`];
const read = (...lines: string[]) => readPolicy(Buffer.from(lines.join("\n")));

async function isMet(lines: string[], names: string[]): Promise<boolean> {
  const { quorum, witnesses } = await read(...lines);
  return meets(
    quorum,
    witnesses.filter(({ name }) => names.includes(name)),
  );
}

test("a policy reads the same however it was saved", async () => {
  const text = [
    `log ${key("log.example", 3, 1)} https://log.example`,
    "",
    `${a}\thttps://a.example # ours`,
    `  witness zoë ${key("z.example", 2)}#theirs`,
    "group both all a zoë",
    "quorum both",
  ].join("\n");
  const want = await read(text);
  assert.deepEqual(
    want.witnesses.map(({ name }) => name),
    ["a", "zoë"],
  );
  assert.equal(want.logs[0]?.name, "log.example");

  const windows = `\uFEFF${text.replaceAll("\n", "\r\n")}\r\n`;
  for (const file of [
    Buffer.from(windows),
    Buffer.from(`\uFEFF${windows}`),
    Buffer.from(windows, "utf16le"),
    Buffer.from(windows, "utf16le").swap16(),
  ]) {
    assert.deepEqual(await readPolicy(file), want);
  }
});

test("any other policy cannot be read", async () => {
  const groups = (count: number) => Array.from({ length: count }, (_, i) => `group g${i} any a`);
  await read(a, ...groups(254), "# a comment", "quorum a");
  for (const lines of [
    [],
    [a],
    ["quorum none"],
    ["quorum a", a],
    [a, "quorum a", "quorum a"],
    [a, "quorum a a"],
    [a, "Quorum a"],
    [a, "quorum\u00a0a"],
    [a, "\uFEFFquorum a"],
    [a, a, "quorum a"],
    [`${a} url more`, "quorum a"],
    [a, "group none any a", "quorum a"],
    [a, "group g all", "quorum a"],
    [a, "group g any g", "quorum a"],
    ...["0", "2", "+1", "1.0", "0x1"].map((count) => [a, `group g ${count} a`, "quorum g"]),
    [a, `log ${key("log.example", 3)}`, "quorum a"],
    [`witness a ${key("a.example", 1, 1)}`, "quorum a"],
    [`witness a ${key("", 1)}`, "quorum a"],
    [a.replace("a.example", "b.example"), "quorum a"],
    [a, ...groups(255), "quorum a"],
  ]) {
    await assert.rejects(read(...lines), { name: "InputError", reason: "bad_input" }, lines.join("; "));
  }
  await assert.rejects(read(a, "quorum a", "#".repeat(2 ** 20)), { reason: "too_large" });
});

test("one key under two names counts once, where the walk first passes it", async () => {
  const named = [a, b, `witness twin ${key("twin.example", 0xfb)}`];
  const two = [...named, "group g 2 a twin b", "quorum g"];
  assert.equal(await isMet(two, ["a", "twin"]), false);
  assert.equal(await isMet(two, ["twin", "b"]), false);
  assert.equal(await isMet(two, ["a", "b"]), true);
  // The first group is met by b, and the walk still passes a.
  assert.equal(await isMet([...named, "group g any b a", "group top all g twin", "quorum top"], ["b", "twin"]), false);
});

test("a group counts once", async () => {
  const named = [a, b, "group g any a b"];
  assert.equal(await isMet([...named, "group top 2 g g", "quorum top"], ["a", "b"]), false);
  assert.equal(await isMet([...named, "group top 1 g g", "quorum top"], ["b"]), true);
});
