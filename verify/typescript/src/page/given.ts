// Tells what a dropped file is from what it holds.
import { idOf } from "../encodings/id.js";
import { Contents } from "../files/contents.js";
import { asUtf8 } from "../files/text.js";
import { maxPolicyBytes } from "../limits.js";
import { InputError } from "../reasons.js";
import type { Kind } from "../statements/kinds.js";

export type Role = "packet" | "journal" | "policy" | "artifact";

export interface Given {
  readonly name: string;
  readonly bytes: Uint8Array;
  readonly digest: string;
  /** The user may change it. */
  role: Role;
  /** The first line that is not JSON, in a file that holds evidence. */
  readonly damagedLine: number | undefined;
  readonly hasRoot: boolean;
}

/** The statements about one action, which no journal holds. */
const ofAnAction: Kind[] = [
  "action",
  "decision",
  "grant",
  "claim",
  "probe-request",
  "observation",
  "manifest",
  "receipt",
];
const ofAJournal: Kind[] = ["head", "root", "certificate"];

/** Gives every file a role, so that none goes unchecked. One that is nothing else must be what the action published. */
export async function identify(name: string, bytes: Uint8Array<ArrayBuffer>): Promise<Given> {
  const opening = new TextDecoder().decode(asUtf8(bytes.subarray(0, maxPolicyBytes)));
  const contents = /in-toto|urn:countersign:/.test(opening) ? await evidenceIn(bytes) : undefined;
  return {
    name,
    bytes,
    digest: await idOf(bytes),
    role: roleOf(name, opening, contents),
    damagedLine: contents?.damagedLine,
    hasRoot: holds(contents, ["root"]),
  };
}

function roleOf(name: string, opening: string, contents: Contents | undefined): Role {
  if (holds(contents, ofAnAction)) return "packet";
  if (holds(contents, ofAJournal) || contents?.holdsLog) return "journal";
  if (/^[ \t]*(witness[ \t]+\S+[ \t]+[^\s+]+\+[0-9a-f]{8}\+|quorum[ \t]+\w+[ \t\r]*$)/m.test(opening)) return "policy";
  // A packet that was cut within its first line has only its name to show for it.
  return !contents && name.endsWith(".intoto.jsonl") ? "packet" : "artifact";
}

function holds(contents: Contents | undefined, kinds: Kind[]): boolean {
  return kinds.some((kind) => contents?.ofKind(kind).length);
}

async function evidenceIn(bytes: Uint8Array): Promise<Contents | undefined> {
  try {
    return await Contents.read(bytes, "the file");
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}
