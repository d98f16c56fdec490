// The 18 checks in order, and what each needs.
import { custodyOf } from "../custody.js";
import { formatTime } from "../encodings/time.js";
import { Contents } from "../files/contents.js";
import { attempt, Fault, gravest, verdictOf } from "../reasons.js";
import { type Check, type CheckName, describe, type Report } from "../report.js";
import type { Policy } from "../witnesses/policy.js";
import { checkArtifacts, checkManifest, checkProbe } from "./account.js";
import {
  checkAction,
  checkCertificates,
  checkClaim,
  checkEnforcement,
  checkEvidence,
  checkGrant,
} from "./authorization.js";
import type { Chain } from "./chain.js";
import { checkDecisions } from "./decisions.js";
import { checkJournalFile, findHeads, isCurrent } from "./heads.js";
import { checkInclusion, withNewestLog } from "./inclusion.js";
import { checkClaimsJournal, type History, readHistory } from "./journal.js";
import { Opener } from "./open.js";
import { checkOutcome } from "./outcome.js";
import { checkRevocation } from "./revocation.js";
import { checkRoot } from "./root.js";
import { checkSignatures } from "./signatures.js";
import type { State } from "./state.js";
import { checkWitnesses, type Testimony } from "./witnesses.js";

export interface Inputs {
  readonly pin: string;
  readonly now: number;
  readonly allowStale: boolean;
  readonly journals: readonly Contents[];
  readonly artifacts: readonly string[];
  readonly state: State | undefined;
  readonly policy: Policy | undefined;
}

export async function checkAll(packet: Contents, inputs: Inputs): Promise<Report> {
  const { pin, now, artifacts, state, policy } = inputs;
  const contents = Contents.join(packet, ...inputs.journals);
  const checks: Check[] = [];

  /**
   * Runs a check on what it needs, which is undefined if the check that gives it did not pass. A check that finds no
   * fault returns false if it had nothing to compare.
   */
  async function run<N, T>(name: CheckName, needs: N | undefined, check: (needs: N) => T | Promise<T>, wanted = true) {
    if (!wanted || needs === undefined) {
      checks.push({ name, status: wanted ? "blocked" : "not_run" });
      return undefined;
    }
    const value = await attempt(() => check(needs));
    if (value instanceof Fault) {
      checks.push({ name, status: "failed", reason: value.reason, message: value.message });
      return undefined;
    }
    checks.push({ name, status: value === false ? "not_run" : "passed" });
    return value;
  }

  const open = await run("root", pin, async () => new Opener(contents, await checkRoot(contents, pin)));
  const chain = await run("signatures", open, (open) => checkSignatures(open, packet));
  await run("certificates", chain, checkCertificates);
  await run("action", chain, checkAction);
  await run("evidence", chain, checkEvidence);
  await run("decisions", chain, checkDecisions);
  await run("grant", chain, checkGrant);
  await run("claim", chain, checkClaim);
  await run("probe", chain, checkProbe, !chain || chain.probe !== undefined);
  const accounted = await run("manifest", chain, (chain) => {
    checkManifest(chain);
    return chain;
  });
  await run("artifact", chain, (chain) => checkArtifacts(chain, artifacts), artifacts.length > 0);
  const history = await run("journal", open, (open) => checkJournal(open, chain, inputs));
  await run("state", history, (history) => state?.check(history), state !== undefined);
  const both = chain && history && { chain, history };
  await run("inclusion", both, ({ chain, history }) =>
    checkInclusion(chain, policy ? withNewestLog(history) : history, contents, inputs),
  );
  await run("revocation", both, ({ chain, history }) => checkRevocation(chain, history.journal));
  const testimony = await run(
    "witnesses",
    open && history && policy && { open, history, policy },
    ({ open, history, policy }) => checkWitnesses(open, history, policy, inputs),
    policy !== undefined,
  );
  await run("enforcement", chain, checkEnforcement);
  await run("outcome", accounted, checkOutcome);

  return {
    ...conclude(checks),
    ...(open && chain && { custody: custodyOf(open.roots, chain) }),
    ...(history && dating(history, testimony, now)),
    checks,
    ...(chain && { action: describe(chain) }),
  };
}

/** Check 12. The state learns from steps 2 to 8 whatever the others give, so they come first. */
async function checkJournal(open: Opener, chain: Chain | undefined, { journals, state }: Inputs): Promise<History> {
  const heads = await attempt(() => findHeads(open));
  const history = heads instanceof Fault ? heads : await attempt(() => readHistory(open, heads));
  if (!(heads instanceof Fault)) state?.remember(heads.newest, history);

  for (const journal of journals) await checkJournalFile(open, journal);
  if (history instanceof Fault) throw history;
  if (chain) checkClaimsJournal(chain, history);
  return history;
}

function dating(
  { newest }: History,
  testimony: Testimony | undefined,
  now: number,
): Pick<Report, "asOf" | "stale" | "witnessed"> {
  return {
    asOf: formatTime(Math.min(newest.time, testimony?.earliest ?? Infinity)),
    ...((!isCurrent(newest, now, false) || testimony?.stale) && { stale: true }),
    ...(testimony && { witnessed: { by: testimony.by, noLaterThan: formatTime(testimony.noLaterThan) } }),
  };
}

function conclude(checks: readonly Check[]): Pick<Report, "verdict" | "reason" | "message"> {
  const failed = checks.filter((check) => check.status === "failed");
  const verdict = gravest(failed.map(({ reason }) => verdictOf(reason)));
  const first = failed.find(({ reason }) => verdictOf(reason) === verdict);
  return first ? { verdict, reason: first.reason, message: first.message } : { verdict };
}
