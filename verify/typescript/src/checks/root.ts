// Check 1.
import { short } from "../encodings/id.js";
import type { Contents } from "../files/contents.js";
import type { Envelope } from "../files/envelope.js";
import { attempt, demand, Fault } from "../reasons.js";
import { signedByThreshold } from "../signatures/signed.js";
import { get, type Root, wellFormed } from "./open.js";

/** Returns every version of the pinned root, oldest first. */
export async function checkRoot(contents: Contents, pin: string): Promise<Root[]> {
  const pinned = contents.envelope(pin);
  const candidates = contents.ofKind("root");
  demand(
    candidates.length > 0,
    "root_mismatch",
    "the evidence holds no root at all, so it may be cut short or damaged",
  );
  demand(pinned?.payload.kind === "root", "root_mismatch", `the evidence is not from the root ${short(pin)}`);

  const lineage = [pinned];
  for (const envelope of lineage) {
    const { previous } = await wellFormed(envelope, "root");
    if (previous) lineage.push(get(contents, previous, "root"));
  }

  const roots: Root[] = [];
  for (let next = lineage.pop(); next;) {
    const root = await accept(next, roots.at(-1));
    roots.push(root);
    next = lineage.pop() ?? (await successorOf(root, candidates));
  }
  return roots;
}

async function accept(envelope: Envelope, predecessor: Root | undefined): Promise<Root> {
  const root = await wellFormed(envelope, "root");
  const what = `root ${short(root.id)}`;
  if (predecessor) {
    demand(
      await signedByThreshold(predecessor, envelope),
      "signature_invalid",
      `${what} lacks its predecessor's signatures`,
    );
  }
  demand(await signedByThreshold(root, envelope), "signature_invalid", `${what} lacks its own signatures`);
  demand(root.version === (predecessor?.version ?? 0) + 1, "link_mismatch", `${what} has the wrong version number`);
  demand(
    root.origin === (predecessor ?? root).origin,
    "link_mismatch",
    `${what} names another log than its predecessor`,
  );
  return root;
}

async function successorOf(newest: Root, candidates: readonly Envelope[]): Promise<Envelope | undefined> {
  const successors: Envelope[] = [];
  for (const envelope of candidates) {
    if (envelope.payload.header.previous !== newest.id || !(await signedByThreshold(newest, envelope))) continue;
    // One that cannot be read still counts, so that a rotation from a later release is not passed over.
    const root = await attempt(() => wellFormed(envelope, "root"));
    if (root instanceof Fault || (await signedByThreshold(root, envelope))) successors.push(envelope);
  }
  demand(successors.length <= 1, "root_forked", `version ${newest.version} of the root has two successors`);
  return successors[0];
}
