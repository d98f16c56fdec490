import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { fromBase64, fromLiberalBase64 } from "../encodings/base64.js";
import { hex, utf8 } from "../encodings/bytes.js";
import { canonical } from "../encodings/canonical.js";
import { parse } from "../encodings/json.js";
import { time } from "../encodings/schema.js";
import { linesOf } from "../files/lines.js";
import { InputError, State, verify } from "../index.js";
import { unmatched } from "../statements/match.js";
import { caseNamed, optionsOf, read, vectors } from "./suite.js";

const nested = (depth: number): string => "[".repeat(depth) + "]".repeat(depth);
const lines = (text: string) => linesOf(utf8(text), "the file");

test("the vectors of RFC 8785", { skip: !vectors && "COUNTERSIGN_VECTORS is not set" }, () => {
  const names = readdirSync(`${vectors}/jcs/input`);
  assert(names.length > 0);
  for (const name of names) {
    const parsed = parse(readFileSync(`${vectors}/jcs/input/${name}`));
    assert(parsed, name);
    assert.equal(canonical(parsed.value), readFileSync(`${vectors}/jcs/output/${name}`, "utf8"), name);
  }
});

test("JSON is refused where JSON.parse would take it", () => {
  const twice = [
    '{"a":1,"a":1}',
    '{"a":1,"\\u0061":2}',
    '[{"x":{"a":{"b":1},"a":2}}]',
    '{"__proto__":1,"__proto__":2}',
  ];
  const surrogates = ['"\\ud800"', '["\\uDC00\\uD800"]', '{"\\udfff":1}'];
  for (const text of [
    ...twice,
    ...surrogates,
    "",
    "1 2",
    "\uFEFF1",
    '{"a":1',
    '"a\\"',
    "[1,]",
    "[1}",
    nested(10_001),
  ]) {
    assert.equal(parse(utf8(text)), undefined, text.slice(0, 40));
  }
  for (const bad of ["22ff22", "22c0af22", "22eda08022"]) assert.equal(parse(Buffer.from(bad, "hex")), undefined, bad);
});

test("JSON that only looks wrong is read", () => {
  for (const text of [
    '{"a:":"b:\\"[","c":"\\\\"}',
    '"\\ud83d\\ude00"',
    '"\\\\ud800"',
    '{"a":{"a":1},"A":2}',
    '{"__proto__":1}',
  ]) {
    assert.deepEqual(parse(utf8(text))?.value, JSON.parse(text), text);
  }
  assert.equal(parse(utf8(nested(10_000)))?.depth, 10_000);
});

test("a file's lines", () => {
  const [a, b] = [{ a: 1 }, { b: 2 }];
  assert.deepEqual(lines('{"a":1}01"x"truenull[{"b":2},[{"c":3}]]'), [a, b]);
  assert.deepEqual(lines('{"a":1}\n{"c":3} junk\r\n\uFEFF{"b":2}\n{"cut":'), [a, b]);
  const utf16 = Buffer.from('\uFEFF{\r\n"a":1}', "utf16le");
  assert.deepEqual(linesOf(utf16, "the file"), [a]);
  assert.deepEqual(linesOf(utf16.swap16(), "the file"), [a]);
});

test("nesting breaks the limit unless a fault comes first", () => {
  for (const text of [nested(64), `x${nested(65)}`, `[1 ${nested(65)}]`]) assert.deepEqual(lines(text), []);
  for (const text of [nested(65), "[".repeat(1e6), `junk\n${'{"a":'.repeat(65)}`]) {
    assert.throws(() => lines(text), { reason: "too_large" });
  }
});

test("base64", () => {
  for (const text of ["+/8=", "+/8", "-_8", "+\r\n/8=\n==", "+/9"]) {
    assert.equal(hex(fromLiberalBase64(text) ?? utf8("")), "fbff", text);
    assert.equal(fromBase64(text) !== undefined, text === "+/8=", text);
  }
  for (const text of ["+_8", "A", "AA=A", "A A", "AAé", 5]) assert.equal(fromLiberalBase64(text), undefined);
});

test("times", () => {
  assert.equal(time.read("2028-02-29T00:00:00Z", "", {}), 1835395200);
  const bad = [
    "2027-02-29T00:00:00Z",
    "2016-12-31T23:59:60Z",
    "2027-01-01T24:00:00Z",
    "1970-01-01T00:00:00Z",
    "2027-01-01T00:00:00.0Z",
  ];
  for (const text of bad) {
    const findings = {};
    time.read(text, "", findings);
    assert("type" in findings, text);
  }
});

test("matching", () => {
  const matches = (value: string, rule: object): boolean =>
    !unmatched(new Map([["f", value]]), new Map([["f", { equals: [], pattern: "", min: "", max: "", ...rule }]]));
  const table: [string, object, boolean][] = [
    ["a/b", { pattern: "a*" }, false],
    ["a/b", { pattern: "x|a***" }, true],
    ["a/\n", { pattern: "*/*" }, true],
    ["", { pattern: "a|" }, true],
    ["ab", { pattern: "a." }, false],
    ["a".repeat(5000), { pattern: "*a".repeat(40) + "b" }, false],
    ["9007199254740993", { max: "9007199254740992" }, false],
    ["-0.50", { min: "-0.5", max: "-0" }, true],
    ["-0.51", { min: "-0.5" }, false],
    ["01", { min: "0" }, false],
    ["1", { max: "ten" }, false],
  ];
  for (const [value, rule, want] of table) assert.equal(matches(value, rule), want, JSON.stringify(rule));
});

test("a statement may have 64 distinct signatures, counted across its envelopes", async () => {
  const plain = caseNamed("plain");
  const packet = read(plain.packet).toString();
  const envelope = lines(packet).find((line) => line.payload);
  const withMore = (count: number) => {
    const copies = Array.from({ length: count }, (_, i) =>
      JSON.stringify({ ...envelope, signatures: [{ sig: btoa(`${i}`) }] }),
    );
    return verify(utf8([packet, ...copies, ...copies].join("\n")), optionsOf(plain));
  };
  assert.equal((await withMore(63)).verdict, "valid");
  await assert.rejects(withMore(64), { reason: "too_large" });
});

test("what cannot be read has no verdict", async () => {
  const plain = caseNamed("plain");
  await assert.rejects(verify(utf8('{"hello":1}'), optionsOf(plain)), InputError);
  for (const change of [{ root: "abc" }, { at: new Date(NaN) }, { journal: utf8("") }, { artifact: "" }]) {
    await assert.rejects(verify(read(plain.packet), { ...optionsOf(plain), ...change }), InputError);
  }
  for (const text of ["{}", "junk", '{"version":2,"heads":[]}']) assert.throws(() => new State(utf8(text)), InputError);
});
