// Check 2.
import { isId } from "../encodings/id.js";
import type { Contents } from "../files/contents.js";
import { attempt, demand, Fault } from "../reasons.js";
import { tool } from "../statements/binding.js";
import { type Chain, sameList } from "./chain.js";
import type { Certificate, Opener, Signed } from "./open.js";

type Sealed = Pick<Chain, "receipt" | "manifest">;

/** Opens every statement that the packet's receipt rests on. */
export async function checkSignatures(open: Opener, packet: Contents): Promise<Chain> {
  const { receipt, manifest } = await findReceipt(open, packet);
  const observation = manifest.observation ? await open.signed(manifest.observation, "observation") : undefined;
  const request = observation && (await open.signed(observation.request, "probe-request"));
  const claim = await open.signed((request ?? manifest).claim, "claim");
  const grant = await open.signed(claim.grant, "grant");
  const action = await open.signed(grant.action, "action");
  const binding = await open.binding(grant.binding);
  const decisions: Signed<"decision">[] = [];
  for (const id of grant.decisions) decisions.push(await open.signed(id, "decision"));
  const attesters = await openAttesters(open, grant);
  const claimant = await open.certificate(claim.claimant);

  const chain: Chain = {
    action,
    binding,
    tool: binding.tools.get(action.tool) ?? tool.empty,
    decisions,
    attesters,
    grant,
    claim,
    claimant,
    probe: observation && request && { request, observation },
    manifest,
    receipt,
  };
  checkLinks(chain);
  return chain;
}

async function findReceipt(open: Opener, packet: Contents): Promise<Sealed> {
  const found: Sealed[] = [];
  const faults: Fault[] = [];
  for (const { id } of packet.ofKind("receipt")) {
    const sealed = await attempt(async () => {
      const receipt = await open.signed(id, "receipt");
      return { receipt, manifest: await open.signed(receipt.manifest, "manifest") };
    });
    if (sealed instanceof Fault) faults.push(sealed);
    else found.push(sealed);
  }

  // They come by id and the sort is stable, so of equal indexes the greatest id is last.
  const latest = found.sort((a, b) => a.receipt.index - b.receipt.index).at(-1);
  if (!latest) throw foremost(faults);
  const oneAction = found.every(({ manifest }) => manifest.action === latest.manifest.action);
  demand(oneAction, "packet_ambiguous", "the packet has receipts for more than one action");
  return latest;
}

function foremost(faults: readonly Fault[]): Fault {
  const reasons = faults.map(({ reason }) => reason).sort();
  const first = reasons.includes("unsupported") ? "unsupported" : reasons[0];
  return faults.find(({ reason }) => reason === first) ?? new Fault("statement_missing", "the packet has no receipt");
}

async function openAttesters(open: Opener, grant: Signed<"grant">): Promise<Certificate[]> {
  const attesters: Certificate[] = [];
  for (const { certificate, signer } of grant.evidence) {
    if (!certificate) continue;
    const attester = await open.certificate(certificate);
    const message = `evidence by ${signer} has the certificate of ${attester.principal}`;
    demand(signer === `principal:${attester.principal}`, "link_mismatch", message);
    attesters.push(attester);
  }
  return attesters;
}

function checkLinks({ action, grant, claim, probe, manifest, receipt }: Chain): void {
  const artifact = action.fields.get("artifact");
  const links = {
    "the claim names another action": claim.action === grant.action,
    "the probe request names another action": !probe || probe.request.action === grant.action,
    "the probe request names another binding": !probe || probe.request.binding === grant.binding,
    "the manifest names another action": manifest.action === grant.action,
    "the manifest names another binding": manifest.binding === grant.binding,
    "the manifest names another grant": manifest.grant === grant.id,
    "the manifest names another claim": manifest.claim === claim.id,
    "the manifest names another probe request": manifest.request === (probe?.request.id ?? ""),
    "the manifest's decisions are not the grant's": sameList(manifest.decisions, grant.decisions),
    "the manifest's artifact is not the action's": manifest.artifact === (isId(artifact) ? artifact : ""),
    "the receipt comes before the claim": receipt.index > claim.index && receipt.time >= claim.time,
  };
  for (const [message, holds] of Object.entries(links)) demand(holds, "link_mismatch", message);
}
