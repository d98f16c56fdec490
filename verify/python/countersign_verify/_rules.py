"""What each kind must keep beyond its members' types: steps 7 and 8 of "Reading a payload"."""

import re
from collections.abc import Iterable

from . import _limits as limits
from . import _model as model
from ._encodings import Id
from ._errors import require
from ._signatures.primitives import Algorithm, algorithm_of

_NAME = re.compile(r"[!-~]{1,128}")
_SCHEMES: dict[str, tuple[Algorithm, ...]] = {
    "ed25519": ("ed25519",),
    "ecdsa-p256": ("p256",),
    "sshsig": ("ed25519", "p256"),
    "webauthn": ("ed25519", "p256"),
}


def check(predicate: model.Predicate, subjects: tuple[model.Subject, ...]) -> None:
    expected = _check_kind(predicate)
    if isinstance(predicate, model.Window):
        _must(predicate.seconds > 0, "notBefore is not earlier than notAfter")
    found = [(subject.name, "sha256:" + subject.digest.sha256) for subject in subjects]
    _must(found == list(expected.items()), "its subjects are not those of its kind")


def _check_kind(predicate: model.Predicate) -> dict[str, Id]:
    """Checks the rules of the predicate's kind, and returns the subjects that it must have."""
    match predicate:
        case model.Root():
            _root(predicate)
            return {"key": predicate.keys[0].id}
        case model.Certificate():
            _keys([predicate.key])
            _one_of("role", predicate.role, *model.ROLES.values(), "assessor", "log")
            _must(predicate.principal, "its principal is empty")
            if job := predicate.job:
                most = max(len(job.rule.signatures), len(job.attestor.signatures))
                _must(most <= limits.SIGNATURES, "a statement that it carries has too many signatures")
                _names(job.claims)
            return {"key": predicate.key.id}
        case model.Binding():
            _binding(predicate)
            return {"policy": predicate.policy}
        case model.Action():
            _names(predicate.fields)
            return {"arguments": predicate.arguments}
        case model.Decision():
            _decision(predicate)
            return {"action": predicate.action} if predicate.action else {"binding": predicate.binding}
        case model.Grant():
            _must(len(set(predicate.decisions)) == len(predicate.decisions), "it cites a decision twice")
            cited = len(predicate.decisions) + len(predicate.evidence)
            _must(cited <= limits.DECISIONS_AND_EVIDENCE, "it cites too many decisions and pieces of evidence")
            return {"action": predicate.action}
        case model.Claim() | model.ProbeRequest():
            return {"action": predicate.action}
        case model.Observation():
            _names(predicate.fields)
            _one_of("separation", predicate.separation, *model.SEPARATIONS)
            return {"probe-request": predicate.request}
        case model.Manifest():
            _manifest(predicate)
            return {"action": predicate.action} | ({"artifact": predicate.artifact} if predicate.artifact else {})
        case model.Receipt():
            return {"manifest": predicate.manifest}
        case model.Head():
            _head(predicate)
            return {"journal": predicate.journal.hash}
    raise TypeError(f"no rules for {type(predicate)}")


def _must(condition: object, message: str) -> None:
    require(condition, "statement_malformed", message)


def _one_of(member: str, value: str, *allowed: str) -> None:
    _must(value in allowed, f'its {member} cannot be "{value}"')


def _names(names: Iterable[str]) -> None:
    for name in names:
        _must(_NAME.fullmatch(name), f'"{name}" is not 1 to 128 visible ASCII characters')


def _keys(keys: list[model.Key]) -> None:
    for key in keys:
        require(key.scheme in _SCHEMES, "unsupported", f'the scheme "{key.scheme}" is unknown to this release')
    for key in keys:
        _must(algorithm_of(key.public) in _SCHEMES[key.scheme], f"a public key is not one for {key.scheme}")
        _must(key.scheme == "sshsig" or not key.application, "only an sshsig key has an application")
        if key.scheme == "webauthn":
            _must(key.origin and key.rp_id, "a webauthn key needs an origin and an rpId")
        else:
            _must(not (key.origin or key.rp_id or key.credential), f"a key for {key.scheme} has members of webauthn")


def _root(root: model.Root) -> None:
    _keys(list(root.keys))
    _must(1 <= root.threshold <= len(root.keys) <= limits.ROOT_KEYS, "its threshold or number of keys is out of range")
    _must(len({key.id for key in root.keys}) == len(root.keys), "it lists a key twice")
    _names(root.max_life)
    _must(root.origin, "its origin is empty")
    if root.version == 1:
        _must(not (root.previous or root.journal), "version 1 has a predecessor")
    else:
        continues = root.previous and root.journal and root.journal.length
        _must(root.version and continues, "it is neither version 1 nor continues another version and its journal")


def _binding(binding: model.Binding) -> None:
    _must(binding.name and binding.owner, "its name or owner is empty")
    _one_of("enforcement", binding.enforcement, "enforced", "shadow", "off")
    _one_of("mode", binding.gate.mode, "doctrine", "accountable-human", "doctrine-then-human")
    _one_of("presence", binding.gate.presence, "", "touch", "verified")
    _must(binding.gate.threshold, "its threshold is 0")
    _must(all(binding.gate.groups), "a group's name is empty")
    _names([*binding.tools, *binding.match])
    if workload := binding.workload:
        _must(not binding.tools, "a rule for a workload admits a tool")
        _must(workload.issuer and workload.principal and workload.claims, "a rule lacks an issuer, principal or claim")
        _names(workload.claims)
    for tool in binding.tools.values():
        _one_of("class", tool.class_, "read", "write-internal", "write-source", "authority", "outward", "irreversible")
        _names([*tool.fields, *tool.expect, *tool.failure])
        _must(bool(tool.probe) == bool(tool.expect), "a tool has only one of probe and expect")
        _must(tool.probe or not tool.failure, "a tool names a failure, and has no probe to see it")
        _must(tool.target != model.Target(kind=""), "a target is empty, and must then be absent")


def _decision(decision: model.Decision) -> None:
    _one_of("verdict", decision.verdict, "admit", "refuse", "hold", "escalate")
    _must(bool(decision.action) != bool(decision.standing), "it needs exactly one of action and standing")
    if decision.standing:
        _must(decision.verdict == "admit" and decision.standing.actor, "a standing decision must admit an actor")
        _names(decision.standing.match)


def _manifest(manifest: model.Manifest) -> None:
    _must(bool(manifest.request) == bool(manifest.observation), "it has only one of request and observation")
    _must(not manifest.stopped_at or manifest.dispatch != "ACKNOWLEDGED", "it stops at a file that was acknowledged")
    _one_of("dispatch", manifest.dispatch, "ACKNOWLEDGED", "REJECTED", "NOT_SENT", "DISPATCH_UNKNOWN")
    _one_of("outcome", manifest.outcome, "failed", "unobserved", "confirmed", "unresolved")
    _one_of("separation", manifest.separation, *model.SEPARATIONS)
    _one_of("review", manifest.review, "INTERNAL")


def _head(head: model.Head) -> None:
    _must(1 <= head.journal.length <= limits.JOURNAL_ENTRIES, "its journal's length is out of range")
    _must(head.time < head.not_after, "its time is not earlier than notAfter")
    items, rest = divmod(len(head.trail), model.TRAIL_ITEM_BYTES)
    _must(not rest, "its trail ends within an item")
    _must(items < head.journal.length, "its trail is not shorter than its journal")
