// Checks all that the user gave. Nothing here touches the page.
import { parseMoment } from "../encodings/time.js";
import { Contents } from "../files/contents.js";
import { InputError, type Report, verifier } from "../index.js";
import { readDigest } from "../verify.js";
import type { Given, Role } from "./given.js";

/** The page's fields, as they were typed. */
export interface Form {
  readonly root: string;
  readonly digests: string;
  readonly time: string;
  readonly allowStale: boolean;
}

/** What every packet is checked against. */
export interface Request {
  readonly root: string;
  readonly others: readonly Given[];
  readonly digests: readonly string[];
  readonly at: Date;
  /** Whether the user chose the time. */
  readonly dated: boolean;
  readonly allowStale: boolean;
}

export interface Result {
  readonly packet: Given;
  readonly request: Request;
  readonly report: Report;
}

/** Returns a result for each packet. If anything cannot be read, no packet has one. */
export async function examine(files: readonly Given[], form: Form): Promise<Result[]> {
  const dated = form.time.trim() !== "";
  const request: Request = {
    root: readDigest(form.root, "the fingerprint"),
    others: files.filter(({ role }) => role !== "packet"),
    digests: form.digests.match(/[^\s,]+/g) ?? [],
    at: dated ? readTime(form.time) : new Date(),
    dated,
    allowStale: form.allowStale,
  };
  const [policy, another] = withRole(files, "policy");
  if (policy && another) {
    throw new InputError("bad_input", `${policy.name} and ${another.name} are both witness policies: remove one`);
  }
  const journals = withRole(files, "journal").map(({ bytes }) => bytes);
  const artifacts = [
    ...withRole(files, "artifact").map(({ digest }) => digest),
    ...request.digests.map((text) => readDigest(text.replace(/^.+@/, ""), `the digest ${text}`)),
  ];

  const results: Result[] = [];
  try {
    const verify = await verifier({
      root: request.root,
      journal: journals.length > 0 ? journals : undefined,
      artifact: artifacts.length > 0 ? artifacts : undefined,
      witnessPolicy: policy?.bytes,
      allowStale: request.allowStale,
      at: request.at,
    });
    for (const packet of withRole(files, "packet"))
      results.push({ packet, request, report: await verify(packet.bytes) });
  } catch (error) {
    await blameUnreadable([...withRole(files, "packet"), ...withRole(files, "journal")]);
    throw error;
  }
  return results;
}

export function withRole(files: readonly Given[], role: Role): Given[] {
  return files.filter((file) => file.role === role);
}

/** The library knows no file's name, so this finds the one that it could not read. */
async function blameUnreadable(evidence: readonly Given[]): Promise<void> {
  for (const { name, bytes } of evidence) {
    await Contents.read(bytes, name).catch((error: unknown) => {
      if (!(error instanceof InputError) || error.reason !== "bad_input") throw error;
      const advice = "it is cut short or is another kind of file, so get a new copy or remove it";
      throw new InputError("bad_input", `${name} holds no Countersign evidence: ${advice}`);
    });
  }
}

/** Takes what the command line does, and a time in UTC with a space before it or without its seconds. */
function readTime(typed: string): Date {
  const text = typed.trim();
  const [, date, minute, second = ":00"] = /^(\S{10})[ T](\d\d:\d\d)(:\d\d)?(?: UTC)?$/.exec(text) ?? [];
  const time = parseMoment(date && minute ? `${date}T${minute}${second}Z` : text);
  if (!time) throw new InputError("bad_input", `${text} is no date: write one such as 2027-01-04, or 2027-01-04 10:00`);
  return time;
}
