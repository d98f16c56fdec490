"""Check 14: the claim and the manifest are in the log, under a trusted and current head."""

from typing import NamedTuple

from .. import _json
from .. import _limits as limits
from .._encodings import Id, format_time, sha256
from .._errors import CheckError, require
from .._model import Claim, Head, Proof, Receipt
from .chain import Chain
from .journal import Journal


class Clock(NamedTuple):
    now: int
    allow_stale: bool = False

    def is_current(self, head: Head) -> bool:
        unexpired = self.allow_stale or self.now < head.not_after + limits.SKEW_SECONDS
        return head.time <= self.now + limits.SKEW_SECONDS and unexpired


def check_inclusion(journal: Journal, chain: Chain, clock: Clock) -> None:
    leaves = (("claim", chain.claim.id, chain.claim.says), ("manifest", chain.manifest.id, chain.receipt.says))
    errors = []
    for kind, id_, at in leaves:
        try:
            _check_leaf(journal, clock, kind, id_, at)
        except CheckError as error:
            errors.append(error)
    if errors:
        raise min(errors, key=lambda error: error.reason != "proof_invalid")


def _check_leaf(journal: Journal, clock: Clock, kind: str, id_: Id, at: Claim | Receipt) -> None:
    leaf = _json.canonical({"id": id_, "kind": kind, "time": format_time(at.time)})
    proofs = [proof for proof in journal.heads.trust.lines.proofs if proof.index == at.index]
    sizes = {proof.size for proof in proofs}
    paired = [head for head in journal.heads.all if head.says.checkpoint.size in sizes]
    require(paired, "proof_missing", f"there is no proof that the {kind} is in the log")

    trees = {(proof.size, _tree_hash(leaf, proof)) for proof in proofs}
    proven = [head for head in paired if (head.says.checkpoint.size, head.says.checkpoint.tree_hash) in trees]
    require(proven, "proof_invalid", f"the proof that the {kind} is in the log does not hold")

    trusted = [head.says for head in proven if journal.distrust(head) is None]
    require(trusted, "head_revoked", f"the {kind} is proved only under a head that is no longer trusted")

    head = max(trusted, key=lambda head: head.time)
    require(
        any(map(clock.is_current, trusted)),
        "head_stale",
        f"the {kind} is proved under a head that is good from {format_time(head.time)} "
        f"to {format_time(head.not_after)}; pass a fresh one with --journal, or use --allow-stale",
    )


def _tree_hash(leaf: bytes, proof: Proof) -> bytes | None:
    """Returns the RFC 6962 tree hash that an audit path leads to, or None if it has the wrong shape."""
    if proof.index >= proof.size:
        return None
    sibling_is_left = []
    node, last = proof.index, proof.size - 1
    while last:
        if node % 2 or node < last:  # otherwise it is the last of its level, and has no sibling
            sibling_is_left.append(node % 2 == 1)
        node, last = node // 2, last // 2
    if len(sibling_is_left) != len(proof.hashes):
        return None
    digest = sha256(b"\0" + leaf)
    for is_left, sibling in zip(sibling_is_left, proof.hashes, strict=True):
        digest = sha256(b"\1" + (sibling + digest if is_left else digest + sibling))
    return digest
