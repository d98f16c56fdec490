import { parseArgs } from "node:util";
import { parseMoment } from "../encodings/time.js";
import { InputError } from "../reasons.js";

export const usage = `Check Countersign evidence, offline, against a pinned fingerprint

Usage:
  countersign-verify PACKET… --root FINGERPRINT [flags]

A PACKET of - is standard input.

Flags:
  --root fingerprint      the root to trust, which must come from its owner and not with the evidence
  --journal file          a file from journal export, with later revocations
  --artifact file         a file that the action must have published; give it again for more
  --digest sha256:HEX     the digest that it must have published, of something that has no file, such as an image
  --at time               use this in place of the clock
  --allow-stale           accept an expired head, and give the verdict as of its date
  --state file            a file that remembers the newest head, to catch an older or different journal
  --witness-policy file   a file that says which witnesses must have cosigned the log
  --json                  print the result, or the error, as JSON
  -h, --help              print this

Exit codes: 0 valid, 1 invalid, 2 unreadable input, 4 unconfirmed, 5 incomplete.
`;

const options = {
  root: { type: "string" },
  journal: { type: "string" },
  artifact: { type: "string", multiple: true },
  digest: { type: "string" },
  at: { type: "string" },
  state: { type: "string" },
  "witness-policy": { type: "string" },
  "allow-stale": { type: "boolean" },
  json: { type: "boolean" },
  help: { type: "boolean", short: "h" },
} as const;

/** Rewrites --json=true and --json=false, which the Go command takes, as parseArgs takes them. */
function respell(args: readonly string[]): string[] {
  return args.map((arg) =>
    arg.replace(/^--(allow-stale|json)=true$/, "--$1").replace(/^--(allow-stale|json)=false$/, "--no-$1"),
  );
}

/** Says whether an error should be printed as JSON, even if it is in the arguments themselves. */
export function wantsJson(args: readonly string[]): boolean {
  return parseArgs({ args: respell(args), options, allowNegative: true, strict: false }).values.json === true;
}

export function readArguments(args: readonly string[]) {
  const {
    values,
    positionals: packets,
    tokens,
  } = parseArgs({
    args: respell(args),
    options,
    allowNegative: true,
    allowPositionals: true,
    tokens: true,
  });
  if (values.help) return "help";
  // Neither an unset variable in a script nor a second value may switch a check off.
  const given = new Map<string, string>();
  for (const token of tokens) {
    if (token.kind !== "option") continue;
    const { name, rawName, value } = token;
    if (value?.trim() === "") throw new InputError("bad_input", `--${name} is empty`);
    if (name !== "artifact" && given.has(name) && (value !== undefined || given.get(name) !== rawName)) {
      throw new InputError("bad_input", `--${name} is given twice, and takes one value`);
    }
    given.set(name, rawName);
  }
  if (values.artifact && values.digest) throw new InputError("bad_input", "give --artifact or --digest, not both");
  if (packets.length === 0) throw new InputError("bad_input", "name a packet to verify: see --help");
  if (values.root === undefined)
    throw new InputError("bad_input", "give --root, the fingerprint that the root's owner gave you");
  const inputs = [...packets, values.journal, ...(values.artifact ?? []), values["witness-policy"]];
  if (inputs.filter((path) => path === "-").length > 1) {
    throw new InputError("bad_input", "standard input can stand for only one file");
  }
  return { ...values, packets, root: values.root, at: values.at === undefined ? undefined : readTime(values.at) };
}

function readTime(text: string): Date {
  const time = parseMoment(text);
  if (!time) {
    throw new InputError(
      "bad_input",
      `--at ${text}: give a date such as 2027-01-04, or a time such as 2027-01-04T10:00:00Z`,
    );
  }
  return time;
}
