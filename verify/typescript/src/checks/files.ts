// The set of files that an action publishes.
import { maxFileName, maxFiles } from "../limits.js";
import type { Chain } from "./chain.js";

export interface Listed {
  name: string;
  size: number;
  digest: string;
}

/** Returns the set, or nothing if the tool takes none or the list breaks a rule. */
export function listed({ tool, action }: Chain): Listed[] {
  const lines = (action.fields.get("artifacts") ?? "").split("\n");
  if (!tool.files || lines.pop() !== "" || lines.length > maxFiles) return [];
  const files: Listed[] = [];
  const taken = new Set<string>();
  let last = "";
  for (const line of lines) {
    const [, name = "", size = "", digest = ""] = /^(.+) (0|[1-9]\d*) (sha256:[0-9a-f]{64})$/.exec(line) ?? [];
    const folded = name.toLowerCase();
    const segments = folded.split("/");
    if (name.length > maxFileName || !name.split("/").every(isSegment) || !Number.isSafeInteger(+size)) return [];
    if (folded < last || segments.some((_, i) => taken.has(segments.slice(0, i + 1).join("/")))) return [];
    taken.add(folded);
    last = folded;
    files.push({ name, size: +size, digest });
  }
  return files;
}

function isSegment(text: string): boolean {
  return /^[\w.][\w.+~@= -]*$/.test(text) && !/[. ]$/.test(text);
}
