import { createHash, randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { readFile, realpath, rename, rm, writeFile } from "node:fs/promises";
import { checkFileSize } from "../files/lines.js";
import { InputError, State } from "../index.js";
import { checkPolicySize } from "../witnesses/policy.js";

function chunksOf(path: string): AsyncIterable<Buffer> {
  return path === "-" ? process.stdin : createReadStream(path);
}

/** Runs a step on a file, and names the file in any error. */
export async function naming<T>(path: string, step: () => Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    throw new InputError(error instanceof InputError ? error.reason : "bad_input", `${path}: ${error.message}`);
  }
}

/** Reads a packet or a journal. */
export function readEvidence(path: string): Promise<Uint8Array> {
  return readLimited(path, checkFileSize);
}

export function readPolicyFile(path: string): Promise<Uint8Array> {
  return readLimited(path, checkPolicySize);
}

/** Reads a file, and gives up as soon as it is too large. */
function readLimited(path: string, checkSize: (size: number, what: string) => void): Promise<Uint8Array> {
  return naming(path, async () => {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of chunksOf(path)) {
      checkSize((size += chunk.length), "the file");
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  });
}

/** Hashes one file after another, so that few are open at once. */
export async function digestsOf(paths: readonly string[]): Promise<string[]> {
  const digests = [];
  for (const path of paths) digests.push(await digestOf(path));
  return digests;
}

/** Hashes an artifact of any size. WebCrypto would need all of it in memory. */
function digestOf(path: string): Promise<string> {
  return naming(path, async () => {
    const hash = createHash("sha256");
    for await (const chunk of chunksOf(path)) hash.update(chunk);
    return hash.digest("hex");
  });
}

/** Loads a state, and returns it with a function that saves what it has learned since. */
export function openState(path: string): Promise<{ state: State; save: () => Promise<void> }> {
  return naming(path, async () => {
    const loaded = await readIfPresent(path);
    const state = new State(loaded);
    const save = async (): Promise<void> => {
      if (state.changed) await naming(path, () => replace(path, loaded, state.encode()));
    };
    return { state, save };
  });
}

async function readIfPresent(path: string): Promise<Buffer> {
  try {
    return await readFile(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return Buffer.alloc(0);
    throw error;
  }
}

/** Replaces a file whole or not at all. Node.js cannot lock one, so this looks for another writer just beforehand. */
async function replace(path: string, expected: Buffer, text: string): Promise<void> {
  const target = await realpath(path).catch(() => path);
  const temporary = `${target}.${randomUUID()}.tmp`;
  try {
    await writeFile(temporary, text, { flag: "wx", flush: true });
    if (!expected.equals(await readIfPresent(target))) throw new Error("another run changed it meanwhile: try again");
    await rename(temporary, target);
  } finally {
    await rm(temporary, { force: true });
  }
}
