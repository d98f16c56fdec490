// Checks 9 to 11: what came of the write.
import { equal } from "../encodings/bytes.js";
import { duration, skew, within } from "../encodings/time.js";
import { maxWindow } from "../limits.js";
import { demand } from "../reasons.js";
import { separations } from "../statements/account.js";
import type { Chain } from "./chain.js";
import { listed } from "./files.js";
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
  demand(manifest.stoppedAt <= listed(chain).length, "outcome_mismatch", "it stops at a file that the action lacks");
  const outcome = outcomeOf(chain);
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

export function checkArtifacts(chain: Chain, artifacts: readonly string[]): void {
  const published = chain.tool.files ? listed(chain).map(({ digest }) => digest) : [chain.manifest.artifact];
  demand(published[0], "artifact_mismatch", "the action published no artifact");
  for (const artifact of artifacts) {
    demand(published.includes(artifact), "artifact_mismatch", `${artifact} is not a file that the action published`);
  }
}
