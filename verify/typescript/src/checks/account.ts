// Checks 9 to 11: what came of the write.
import { equal } from "../encodings/bytes.js";
import { duration, skew, within } from "../encodings/time.js";
import { maxWindow } from "../limits.js";
import { demand } from "../reasons.js";
import { separations } from "../statements/account.js";
import type { Chain } from "./chain.js";
import { failsOnWord, outcomeOf } from "./outcome.js";

export function checkProbe({ probe, tool, claim, receipt }: Chain): void {
  if (!probe) return;
  const { request, observation } = probe;
  const { principal } = observation.by;
  demand(
    request.probe === tool.probe && principal === tool.probe,
    "probe_not_separate",
    `${principal} is not the probe that was named`,
  );
  demand(principal !== tool.gateway, "probe_not_separate", `${principal} observed its own write`);
  demand(request.notBefore >= claim.time, "probe_window", "the probe request begins before the claim");
  demand(duration(request) <= maxWindow, "probe_window", `the probe request lasts more than ${maxWindow} seconds`);
  demand(within(observation.time, request), "probe_window", "the observation was made outside its request's time");
  demand(observation.time <= receipt.time + skew, "probe_window", "the observation was made after the receipt");
}

export function checkManifest(chain: Chain): void {
  const { manifest, tool, claimant } = chain;
  const { principal, key } = manifest.by;
  demand(
    principal === tool.gateway,
    "grant_audience",
    `the manifest is by ${principal}, who is not the tool's gateway`,
  );
  demand(
    !failsOnWord(chain) || equal(key.public, claimant.key.public),
    "not_claimant",
    "only the key that claimed the grant can say that nothing was written",
  );
  const outcome = outcomeOf(chain, manifest.dispatch);
  demand(
    manifest.outcome === outcome,
    "outcome_mismatch",
    `the manifest says ${manifest.outcome}, but the evidence shows ${outcome}`,
  );
  const independence = independenceOf(chain);
  demand(
    manifest.independence === independence,
    "independence_mismatch",
    `the manifest gives the probe's independence as ${manifest.independence}, but the evidence shows ${independence}`,
  );
}

function independenceOf({ probe, manifest, claimant }: Chain): string {
  if (!probe) return "unobserved";
  const { by, separation } = probe.observation;
  if (by.operator && [manifest.by, claimant].every(({ operator }) => operator && operator !== by.operator)) {
    return "organizational";
  }
  return separations.indexOf(separation) < separations.indexOf(manifest.separation) ? separation : manifest.separation;
}

export function checkArtifact({ manifest }: Chain, artifact: string | undefined): void {
  demand(manifest.artifact, "artifact_mismatch", "the action published no artifact");
  demand(manifest.artifact === artifact, "artifact_mismatch", "this is not the file that the action published");
}
