import { checkAll } from "./checks/all.js";
import type { State } from "./checks/state.js";
import { idOf, isId } from "./encodings/id.js";
import { Contents } from "./files/contents.js";
import { InputError } from "./reasons.js";
import type { Report } from "./report.js";
import { readPolicy } from "./witnesses/policy.js";

export interface Options {
  /** The fingerprint of the root to trust. It must come from the root's owner, and not with the evidence. */
  root: string;
  /** A file from `countersign journal export`, with later revocations. Or several. */
  journal?: Uint8Array | Uint8Array[] | undefined;
  /** A file that the action must have published: its bytes, or their SHA-256 in hex. Or several. */
  artifact?: Uint8Array | string | (Uint8Array | string)[] | undefined;
  /** The time to use in place of the clock. */
  at?: Date | undefined;
  /** Accept an expired head, and give the verdict as of its date. */
  allowStale?: boolean | undefined;
  /** The heads seen before. Verifying adds to it, and the caller saves it. */
  state?: State | undefined;
  /** A file that says which witnesses must have cosigned the log. Without one, no witness is checked. */
  witnessPolicy?: Uint8Array | undefined;
}

/** Verifies a packet. Bad evidence gives a report that says so, and input that cannot be read an {@link InputError}. */
export async function verify(packet: Uint8Array, options: Options): Promise<Report> {
  return (await verifier(options))(packet);
}

/** Returns a function that verifies many packets under the same options, which are read once. */
export async function verifier(options: Options): Promise<(packet: Uint8Array) => Promise<Report>> {
  const { root, journal, artifact, at, allowStale = false, state, witnessPolicy } = options;
  if (at && Number.isNaN(at.getTime())) throw new InputError("bad_input", "the time to verify at is not a real one");
  // A caller without types may pass an unset variable, which must not switch a check off.
  for (const [name, value] of Object.entries<unknown>({ journal, artifact, at, state, witnessPolicy })) {
    const empty = Array.isArray(value) ? value.length === 0 || !value.every(Boolean) : value !== undefined && !value;
    if (empty) throw new InputError("bad_input", `the option ${name} is empty`);
  }
  if (typeof allowStale !== "boolean") throw new InputError("bad_input", "the option allowStale must be true or false");
  if (witnessPolicy && !ArrayBuffer.isView(witnessPolicy)) {
    throw new InputError("bad_input", "the option witnessPolicy must be the bytes of a file");
  }
  const inputs = {
    pin: readDigest(root, "the root's fingerprint"),
    journals: await Promise.all([journal ?? []].flat().map((file) => Contents.read(file, "the journal"))),
    artifacts: await Promise.all([artifact ?? []].flat().map(artifactId)),
    allowStale,
    state,
    policy: witnessPolicy && (await readPolicy(witnessPolicy)),
  };
  return async (packet) => {
    const now = Math.floor((at ?? new Date()).getTime() / 1000);
    return checkAll(await Contents.read(packet, "the packet"), { ...inputs, now });
  };
}

async function artifactId(artifact: Uint8Array | string): Promise<string> {
  return typeof artifact === "string" ? readDigest(artifact, "the artifact's digest") : idOf(new Uint8Array(artifact));
}

/** Reads an id as a person may paste it. */
export function readDigest(text: string, what: string): string {
  const id = text
    .trim()
    .toLowerCase()
    .replace(/^(sha256:)?/, "sha256:");
  if (!isId(id)) throw new InputError("bad_input", `${what} must be 64 hex digits, with or without "sha256:"`);
  return id;
}
