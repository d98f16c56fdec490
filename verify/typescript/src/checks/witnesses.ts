// Check 16.
import { type Bytes, equal, utf8 } from "../encodings/bytes.js";
import { digits } from "../encodings/id.js";
import { skew, within } from "../encodings/time.js";
import { maxCosignatureAge } from "../limits.js";
import { attempt, demand, Fault, refreshAdvice } from "../reasons.js";
import { verifyRaw } from "../signatures/primitive.js";
import { type Cosigned, provesState, timeCosigned } from "../unsigned/cosigned.js";
import type { Policy } from "../witnesses/policy.js";
import { meets, type Witness } from "../witnesses/quorum.js";
import type { Clock } from "./heads.js";
import type { History } from "./journal.js";
import type { Opener } from "./open.js";
import { stands } from "./revocation.js";

/** What the counted witnesses say of the newest head's log. */
export interface Testimony {
  readonly by: string[];
  readonly noLaterThan: number;
  readonly earliest: number;
  /** Whether the recent witnesses alone miss the quorum. */
  readonly stale: boolean;
}

/** A witness, and the latest time at which it cosigned. */
interface Cosigner {
  readonly witness: Witness;
  readonly time: number;
}

/** The checkpoint as witnesses see it. */
interface Note {
  readonly origin: string;
  readonly text: Bytes;
}

export async function checkWitnesses(
  open: Opener,
  history: History,
  policy: Policy,
  { now, allowStale }: Clock,
): Promise<Testimony> {
  const isQuorum = (some: readonly Cosigner[]): boolean =>
    meets(
      policy.quorum,
      some.map(({ witness }) => witness),
    );
  const all = await findCosigners(open, history, policy, now);
  const who = all.length > 0 ? `only ${namesOf(all).join(", ")}` : "none of the policy's witnesses";
  demand(isQuorum(all), "witness_missing", `${who} cosigned the newest head, so the quorum is not met`);
  const recent = all.filter(({ time }) => now < time + maxCosignatureAge + skew);
  const stale = !isQuorum(recent);
  demand(!stale || allowStale, "head_stale", `too few witnesses cosigned within the last day: ${refreshAdvice}`);

  const counted = stale ? all : recent;
  const times = counted.map(({ time }) => time);
  const quorate = times.filter((limit) => isQuorum(counted.filter(({ time }) => time <= limit)));
  return { by: namesOf(counted), noLaterThan: Math.min(...quorate), earliest: Math.min(...times), stale };
}

/** Names each public key once. */
function namesOf(cosigners: readonly Cosigner[]): string[] {
  return cosigners
    .map(({ witness }) => witness)
    .filter(({ key }, i, all) => all.findIndex((other) => equal(other.key.public, key.public)) === i)
    .map(({ name }) => name);
}

/** Returns the witnesses that have cosigned, in the policy's order. */
async function findCosigners(open: Opener, history: History, policy: Policy, now: number): Promise<Cosigner[]> {
  const note = noteOf(history);
  const fitting: Cosigned[] = [];
  for (const line of open.contents.cosigned) if (await fits(line, note, open, history, policy)) fitting.push(line);
  const cosignatures = fitting.flatMap((line) => line.cosignatures);

  const cosigners: Cosigner[] = [];
  for (const witness of policy.witnesses) {
    let latest = 0;
    for (const { signature } of cosignatures) {
      const time = await timeCosigned(witness.key, signature, note.text);
      if (time !== undefined && time <= now + skew) latest = Math.max(latest, time);
    }
    if (latest >= 1) cosigners.push({ witness, time: latest });
  }
  return cosigners;
}

function noteOf({ newest: { checkpoint }, journal }: History): Note {
  const restore = journal.restores.at(-1);
  const origin = checkpoint.origin + (restore ? `/${digits(restore.id).slice(0, 16)}` : "");
  return { origin, text: utf8(origin + checkpoint.text.slice(checkpoint.origin.length)) };
}

async function fits(line: Cosigned, note: Note, open: Opener, history: History, { logs }: Policy): Promise<boolean> {
  if (!(await provesState(line, history.newest))) return false;
  const log = await attempt(() => open.certificate(line.signer));
  return (
    !(log instanceof Fault) &&
    log.role === "log" &&
    log.key.scheme === "ed25519" &&
    log.principal === note.origin &&
    within(history.newest.time, log) &&
    (await stands(history.journal, log)) &&
    (await verifyRaw(log.key, line.signature, note.text)) &&
    (logs.length === 0 ||
      logs.some((key) => key.name === note.origin && equal(key.public, log.key.public.subarray(-32))))
  );
}
