import { asUtf8, withoutByteOrderMark } from "../files/text.js";
import { maxPolicyBytes, maxPolicyLines } from "../limits.js";
import { InputError } from "../reasons.js";
import { keyTypes, type NoteKey, readKey } from "./key.js";
import type { Member, Witness } from "./quorum.js";

export interface Policy {
  /** In the order of their lines. */
  readonly witnesses: readonly Witness[];
  readonly logs: readonly NoteKey[];
  readonly quorum: Member;
}

/** A line that has words. Each character of a word is one byte, so that names are compared byte for byte. */
interface Line {
  readonly number: number;
  readonly words: readonly string[];
}

export function checkPolicySize(size: number, what: string): void {
  if (size > maxPolicyBytes) throw new InputError("too_large", `${what} is larger than 1 MiB`);
}

export async function readPolicy(file: Uint8Array): Promise<Policy> {
  checkPolicySize(file.length, "the witness policy");
  const lines = linesOf(withoutByteOrderMark(asUtf8(file)));
  if (lines.length > maxPolicyLines) {
    throw new InputError("bad_input", `the witness policy has more than ${maxPolicyLines} lines`);
  }

  const names = new Map<string, Member>();
  const logs: NoteKey[] = [];
  let quorum: Member | undefined;
  for (const line of lines) {
    const [keyword, first = "", second = "", ...rest] = line.words;
    switch (keyword) {
      case "witness":
        expect(line, second && rest.length <= 1, "write witness NAME KEY [URL]");
        define(line, names, first, { name: decoded(first), key: await keyOf(line, second, "witness") });
        break;
      case "group": {
        expect(line, rest.length > 0, "write group NAME COUNT MEMBER…");
        const members = rest.map((name) => lookUp(line, names, name));
        define(line, names, first, { count: countOf(line, second, members.length), members });
        break;
      }
      case "quorum":
        expect(line, first && !second, "write quorum NAME");
        expect(line, !quorum, "there is a quorum already");
        quorum = lookUp(line, names, first);
        break;
      case "log":
        expect(line, first && rest.length === 0, "write log KEY [URL]");
        logs.push(await keyOf(line, first, "log"));
        break;
      default:
        expect(line, false, "begin it with witness, group, quorum or log");
    }
  }
  if (!quorum) throw new InputError("bad_input", "the witness policy has no quorum: add the line quorum NAME");
  return { witnesses: [...names.values()].filter((member) => "key" in member), logs, quorum };
}

function linesOf(text: Uint8Array): Line[] {
  return Array.from(text, (byte) => String.fromCharCode(byte))
    .join("")
    .split("\n")
    .map((line, i) => ({ number: i + 1, words: line.replace(/#.*/s, "").match(/[^ \t\r]+/g) ?? [] }))
    .filter(({ words }) => words.length > 0);
}

function decoded(word: string): string {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(word, (byte) => byte.charCodeAt(0)));
}

function expect({ number }: Line, condition: unknown, message: string): asserts condition {
  if (!condition) throw new InputError("bad_input", `line ${number} of the witness policy: ${message}`);
}

function define(line: Line, names: Map<string, Member>, name: string, member: Member): void {
  expect(line, name !== "none", "nothing may be named none");
  expect(line, !names.has(name), `${decoded(name)} is defined already`);
  names.set(name, member);
}

function lookUp(line: Line, names: ReadonlyMap<string, Member>, name: string): Member {
  const member = names.get(name);
  expect(line, member, `no earlier line defines ${decoded(name)}`);
  return member;
}

function countOf(line: Line, word: string, members: number): number {
  if (word === "any") return 1;
  if (word === "all") return members;
  const count = /^\d+$/.test(word) ? Number(word) : 0;
  expect(line, count >= 1 && count <= members, `the count must be any, all, or a number from 1 to ${members}`);
  return count;
}

async function keyOf(line: Line, word: string, holder: keyof typeof keyTypes): Promise<NoteKey> {
  const key = await readKey(word, holder);
  expect(line, key, `a ${holder}'s key is KEYNAME+ID+BYTES, of the type ${keyTypes[holder]} and with an ID that fits`);
  return key;
}
