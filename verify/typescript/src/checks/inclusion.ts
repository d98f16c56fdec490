// Check 14.
import { formatTime } from "../encodings/time.js";
import type { Contents } from "../files/contents.js";
import { clockAdvice, Fault, refreshAdvice } from "../reasons.js";
import { holds, type Leaf } from "../unsigned/proof.js";
import type { Chain } from "./chain.js";
import { type Clock, type Head, isCurrent } from "./heads.js";
import type { History } from "./journal.js";

/** Leaves only the heads of the log that the witnesses are asked about. */
export function withNewestLog(history: History): History {
  const { all, newest } = history;
  return { ...history, all: all.filter(({ checkpoint }) => checkpoint.text === newest.checkpoint.text) };
}

export async function checkInclusion(
  { claim, manifest, receipt }: Chain,
  history: History,
  contents: Contents,
  clock: Clock,
): Promise<void> {
  const leaves: Leaf[] = [claim, { kind: "manifest", id: manifest.id, index: receipt.index, time: receipt.time }];
  const faults = await Promise.all(leaves.map((leaf) => faultOf(leaf, history, contents, clock)));
  const fault = faults.find((found) => found?.reason === "proof_invalid") ?? faults.find(Boolean);
  if (fault) throw fault;
}

async function faultOf(
  leaf: Leaf,
  { all, trusted }: History,
  contents: Contents,
  { now, allowStale }: Clock,
): Promise<Fault | undefined> {
  let paired = false;
  const proving: Head[] = [];
  for (const proof of contents.proofsAt(leaf.index)) {
    for (const head of all.filter(({ checkpoint }) => checkpoint.size === proof.size)) {
      paired = true;
      if (await holds(proof, leaf, head.checkpoint.hash)) proving.push(head);
    }
  }

  const what = `that the ${leaf.kind} is in the log`;
  const good = proving.filter((head) => trusted.has(head));
  if (good.some((head) => isCurrent(head, now, allowStale))) return undefined;
  if (good[0]) {
    const [from, to] = [formatTime(good[0].time), formatTime(good[0].notAfter)];
    const advice = good[0].time > now ? clockAdvice : refreshAdvice;
    return new Fault("head_stale", `the proof ${what} is good only from ${from} to ${to}: ${advice}`);
  }
  if (proving[0]) return new Fault("head_revoked", `the proof ${what} rests on a key that is no longer trusted`);
  return paired
    ? new Fault("proof_invalid", `the proof ${what} is wrong`)
    : new Fault("proof_missing", `there is no proof ${what}`);
}
