"""Checks 9 to 11 and 17: what is said to have happened follows from what was observed."""

from .. import _limits as limits
from .._encodings import Id
from .._errors import require
from .._model import SEPARATIONS
from .chain import Chain, Probing

_CERTAIN_FAILURES = ("REJECTED", "NOT_SENT")
_UNCONFIRMED = {
    "failed": "the write failed",
    "unobserved": "the tool has no probe, so nothing confirms the write",
    "unresolved": "no probe saw the expected state, and the write may yet land",
}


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
        manifest.dispatch not in _CERTAIN_FAILURES or gateway.key.id == chain.claimant.says.key.id,
        "not_claimant",
        f"only the key that claimed the action can say {manifest.dispatch}",
    )
    outcome, independence = _outcome(chain), _independence(chain)
    require(manifest.outcome == outcome, "outcome_mismatch", f"the outcome is {outcome}, and not {manifest.outcome}")
    require(
        manifest.independence == independence,
        "independence_mismatch",
        f"the independence is {independence}, and not {manifest.independence}",
    )


def _outcome(chain: Chain) -> str:
    if chain.manifest.says.dispatch in _CERTAIN_FAILURES:
        return "failed"
    if not chain.tool.probe:
        return "unobserved"
    if not chain.probing:
        return "unresolved"
    observed = chain.probing.observation.says.fields
    for name, expectation in chain.tool.expect.items():
        expected = chain.action.says.fields.get(expectation.field) if expectation.field else expectation.literal
        if name not in observed or observed[name] != expected:
            return "unresolved"
    return "confirmed"


def _independence(chain: Chain) -> str:
    if not chain.probing:
        return "unobserved"
    observation = chain.probing.observation
    writers = (chain.manifest.signer.operator, chain.claimant.says.operator)
    if observation.signer.operator and all(writers) and observation.signer.operator not in writers:
        return "organizational"
    return min(chain.manifest.says.separation, observation.says.separation, key=SEPARATIONS.index)


def check_artifact(chain: Chain, artifact: Id) -> None:
    named = chain.manifest.says.artifact
    require(
        artifact == named, "artifact_mismatch", f"the artifact is {artifact}, and the packet's is {named or 'none'}"
    )


def check_outcome(chain: Chain) -> None:
    outcome = chain.manifest.says.outcome
    require(outcome == "confirmed", f"outcome_{outcome}", _UNCONFIRMED.get(outcome, ""))
