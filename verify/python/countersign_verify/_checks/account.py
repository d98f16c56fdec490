"""Checks 9 to 11: what is said to have happened follows from what was observed."""

from .. import _limits as limits
from .._encodings import Id
from .._errors import require
from .._model import SEPARATIONS
from .chain import Chain, Probing
from .files import listed
from .outcome import fails_on_word, outcome_of


def check_probe(chain: Chain, probing: Probing) -> None:
    request, observation, probe = probing.request.says, probing.observation.says, probing.observation.signer.principal
    require(
        request.probe == chain.tool.probe == probe != chain.tool.gateway,
        "probe_not_separate",
        f"{probe} is not the probe that the tool and the request name, or is also the gateway",
    )
    require(
        request.not_before >= chain.claim.says.time and request.seconds <= limits.WINDOW_SECONDS,
        "probe_window",
        "the probe request starts before the claim, or lasts more than 5 minutes",
    )
    require(
        request.holds(observation.time) and observation.time <= chain.receipt.says.time + limits.SKEW_SECONDS,
        "probe_window",
        "the observation was made outside its request's window, or after the receipt",
    )


def check_manifest(chain: Chain) -> None:
    manifest, gateway = chain.manifest.says, chain.manifest.signer
    require(gateway.principal == chain.tool.gateway, "grant_audience", f"{gateway.principal} is not the tool's gateway")
    require(
        not fails_on_word(chain) or gateway.key.id == chain.claimant.says.key.id,
        "not_claimant",
        f"only the key that claimed the action can say {manifest.dispatch}",
    )
    require(manifest.stopped_at <= len(listed(chain)), "outcome_mismatch", "it stops at a file that the action lacks")
    outcome, independence = outcome_of(chain), _independence(chain)
    require(manifest.outcome == outcome, "outcome_mismatch", f"the outcome is {outcome}, and not {manifest.outcome}")
    require(
        manifest.independence == independence,
        "independence_mismatch",
        f"the independence is {independence}, and not {manifest.independence}",
    )


def _independence(chain: Chain) -> str:
    if not chain.probing:
        return "unobserved"
    observation = chain.probing.observation
    writers = (chain.manifest.signer.operator, chain.claimant.says.operator)
    if observation.signer.operator and all(writers) and observation.signer.operator not in writers:
        return "organizational"
    return min(chain.manifest.says.separation, observation.says.separation, key=SEPARATIONS.index)


def check_artifacts(chain: Chain, artifacts: list[Id]) -> None:
    named = {file.digest for file in listed(chain)} if chain.tool.files else {chain.manifest.says.artifact or ""}
    for artifact in artifacts:
        require(artifact in named, "artifact_mismatch", f"the artifact is {artifact}, which the packet does not name")
