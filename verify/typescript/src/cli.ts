#!/usr/bin/env node
import { readArguments, usage, wantsJson } from "./cli/arguments.js";
import { digestsOf, naming, openState, readEvidence, readPolicyFile } from "./cli/files.js";
import { formatReport } from "./cli/text.js";
import { exitCodes, InputError, type Report, verifier } from "./index.js";
import { gravest } from "./reasons.js";
import { visible } from "./visible.js";

const exitBadInput = 2;

function printJson(value: object): void {
  process.stdout.write(visible(JSON.stringify(value)) + "\n");
}

async function run(argv: string[]): Promise<number> {
  const args = readArguments(argv);
  if (args === "help") {
    process.stdout.write(usage);
    return 0;
  }
  const stateFile = args.state === undefined ? undefined : await openState(args.state);
  const verify = await verifier({
    root: args.root,
    journal: args.journal === undefined ? undefined : await readEvidence(args.journal),
    artifact: args.artifact ? await digestsOf(args.artifact) : args.digest,
    at: args.at,
    allowStale: args["allow-stale"],
    state: stateFile?.state,
    witnessPolicy: args["witness-policy"] === undefined ? undefined : await readPolicyFile(args["witness-policy"]),
  });

  // Nothing is printed until the end, so that no verdict comes before an error.
  const reports: ({ packet: string } & Report)[] = [];
  for (const packet of args.packets) {
    const bytes = await readEvidence(packet);
    reports.push({ packet, ...(await naming(packet, () => verify(bytes))) });
  }
  await stateFile?.save();

  for (const report of reports) {
    if (args.json) printJson(report);
    else process.stdout.write(formatReport(report.packet, report, reports.length > 1));
  }
  return exitCodes[gravest(reports.map(({ verdict }) => verdict))];
}

// A reader that leaves early, as head does, changes no verdict.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") process.exit(exitBadInput);
});

const argv = process.argv.slice(2);
try {
  process.exitCode = await run(argv);
} catch (error) {
  const message = error instanceof Error ? error.message : String(error);
  if (wantsJson(argv)) printJson({ reason: error instanceof InputError ? error.reason : "bad_input", message });
  process.stderr.write(`countersign-verify: ${visible(message)}\n`);
  process.exitCode = exitBadInput;
}
