"""Check 16: enough witnesses have cosigned the newest head's log."""

from collections.abc import Iterable
from typing import NamedTuple

from .. import _json, _log
from .. import _limits as limits
from .._encodings import Time, digest_of, id_of
from .._errors import CheckError, require
from .._model import Cosigned, Head
from .._policy import Policy, Witness
from .._signatures.primitives import verifies
from .inclusion import STALE_ADVICE, Clock
from .journal import Journal


class Witnessing(NamedTuple):
    """What the counted witnesses show."""

    names: list[str]
    no_later_than: Time
    earliest: Time
    stale: bool


def check_witnesses(journal: Journal, policy: Policy, clock: Clock) -> Witnessing:
    origin = _witnessed_origin(journal)
    text = str(journal.heads.newest.says.checkpoint._replace(origin=origin)).encode()
    lines = [line for line in journal.heads.trust.lines.cosigned if _fits(line, journal, policy, origin, text)]
    require(lines, "witness_missing", "no cosigned line fits the newest head")
    signatures = {cosignature.signature for line in lines for cosignature in line.cosignatures}
    times = {
        witness: time for witness in policy.witnesses if (time := _latest_time(witness, signatures, text, clock.now))
    }
    if (met := policy.met_by(times)) is None:
        who = ", ".join(_names(times)) or "none of the policy's witnesses"
        raise CheckError("witness_missing", f"the quorum is not met: the newest head is cosigned by {who}")

    recent = {witness: time for witness, time in times.items() if clock.now < time + limits.RECENT_SECONDS}
    if (recently_met := policy.met_by(recent)) is not None:
        return Witnessing(_names(recent), recently_met, min(recent.values()), stale=False)
    require(clock.allow_stale, "head_stale", f"too few witnesses have cosigned in the last day; {STALE_ADVICE}")
    return Witnessing(_names(times), met, min(times.values()), stale=True)


def _witnessed_origin(journal: Journal) -> str:
    origin, restores = journal.heads.trust.origin, journal.entries.restores
    return f"{origin}/{digest_of(restores[-1].id)[:8].hex()}" if restores else origin


def _fits(line: Cosigned, journal: Journal, policy: Policy, origin: str, text: bytes) -> bool:
    head = journal.heads.newest.says
    if not _ends_in_state_leaf(head, line):
        return False
    try:
        certificate = journal.heads.trust.certificate(line.signer)
        journal.entries.check_stands(certificate, limits.AFTER_EVERY_INDEX)
    except CheckError:
        return False
    signer = certificate.says
    return (
        (signer.role, signer.key.scheme, signer.principal) == ("log", "ed25519", origin)
        and signer.holds(head.time)
        and verifies(signer.key.public, line.signature, text)
        and policy.allows_log(origin, signer.key.public)
    )


def _ends_in_state_leaf(head: Head, line: Cosigned) -> bool:
    if head.state is None:
        return False
    _, size, tree_hash = head.checkpoint
    tip: _json.Json = {"hash": head.journal.hash, "length": float(head.journal.length)}
    id_ = id_of(_json.canonical({"index": float(size - 1), "journal": tip, "state": head.state}))
    return _log.tree_hash(_log.leaf_data("state", id_, line.time), size - 1, size, line.hashes) == tree_hash


def _latest_time(witness: Witness, signatures: Iterable[bytes], text: bytes, now: int) -> Time | None:
    # After the key's id comes the time, big-endian, so the greatest is the latest.
    for signature in sorted((each for each in signatures if each[:4] == witness.key.id), reverse=True):
        time = Time(int.from_bytes(signature[4:12]))
        if (
            len(signature) == 76
            and 1 <= time <= now + limits.SKEW_SECONDS
            and verifies(witness.key.public, signature[12:], b"cosignature/v1\ntime %d\n%b" % (time, text))
        ):
            return time
    return None


def _names(witnesses: Iterable[Witness]) -> list[str]:
    """Names each public key once."""
    names: dict[bytes, str] = {}
    for witness in witnesses:
        names.setdefault(witness.key.public, witness.name)
    return list(names.values())
