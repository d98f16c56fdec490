"""Check 14: the claim and the manifest are in the log, under a trusted and current head."""

from typing import NamedTuple

from .. import _limits as limits
from .. import _log
from .._encodings import Id, format_time
from .._errors import CheckError, require
from .._model import Claim, Head, Receipt
from .._trust import Signed
from .chain import Chain
from .journal import Journal

STALE_ADVICE = "run `countersign refresh PACKET --from FEED --root FINGERPRINT`, or use --allow-stale"


class Clock(NamedTuple):
    now: int
    allow_stale: bool = False

    def is_current(self, head: Head) -> bool:
        unexpired = self.allow_stale or self.now < head.not_after + limits.SKEW_SECONDS
        return head.time <= self.now + limits.SKEW_SECONDS and unexpired


def check_inclusion(journal: Journal, chain: Chain, clock: Clock, *, witnessed: bool) -> None:
    """Witnesses vouch for the newest head's log alone, so if they are asked for, a proof under another is no use."""
    newest = journal.heads.newest.says.checkpoint
    heads = [head for head in journal.heads.all if not witnessed or head.says.checkpoint == newest]
    leaves = (("claim", chain.claim.id, chain.claim.says), ("manifest", chain.manifest.id, chain.receipt.says))
    errors = []
    for kind, id_, at in leaves:
        try:
            _check_leaf(journal, heads, clock, kind, id_, at)
        except CheckError as error:
            errors.append(error)
    if errors:
        raise min(errors, key=lambda error: error.reason != "proof_invalid")


def _check_leaf(
    journal: Journal, heads: list[Signed[Head]], clock: Clock, kind: str, id_: Id, at: Claim | Receipt
) -> None:
    leaf = _log.leaf_data(kind, id_, at.time)
    proofs = [proof for proof in journal.heads.trust.lines.proofs if proof.index == at.index]
    sizes = {proof.size for proof in proofs}
    paired = [head for head in heads if head.says.checkpoint.size in sizes]
    require(paired, "proof_missing", f"there is no proof that the {kind} is in the log")

    trees = {(proof.size, _log.tree_hash(leaf, proof.index, proof.size, proof.hashes)) for proof in proofs}
    proven = [head for head in paired if (head.says.checkpoint.size, head.says.checkpoint.tree_hash) in trees]
    require(proven, "proof_invalid", f"the proof that the {kind} is in the log does not hold")

    trusted = [head.says for head in proven if journal.distrust(head) is None]
    require(trusted, "head_revoked", f"the {kind} is proved only under a head that is no longer trusted")

    head = max(trusted, key=lambda head: head.time)
    advice = "check the clock" if head.time > clock.now else STALE_ADVICE
    require(
        any(map(clock.is_current, trusted)),
        "head_stale",
        f"the {kind} is proved under a head that is good from {format_time(head.time)} "
        f"to {format_time(head.not_after)}; {advice}",
    )
