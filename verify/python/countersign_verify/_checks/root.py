"""Check 1: the versions of the root, before and after the pinned one."""

from .._encodings import Id
from .._envelope import Envelope
from .._errors import CheckError, require
from .._files import Lines
from .._model import Root
from .._trust import Trust


def check_root(lines: Lines, pin: Id) -> Trust:
    require(
        pin in lines.envelopes and lines.get(pin).is_a(Root),
        "root_mismatch",
        f"the packet has no root with the fingerprint {pin}",
    )
    ancestry = [lines.get(pin)]
    while previous := ancestry[-1].read(Root).previous:
        ancestry.append(lines.get(previous))

    trust = Trust(lines, {})
    for envelope in reversed(ancestry):
        _accept(trust, envelope)
    while successors := [envelope for envelope in lines.envelopes.values() if _succeeds(trust, envelope)]:
        require(len(successors) == 1, "root_forked", f"the root {trust.newest_root} has two successors")
        _accept(trust, successors[0])
    return trust


def _accept(trust: Trust, envelope: Envelope) -> None:
    root = envelope.read(Root)
    if trust.roots:
        signed = envelope.meets_threshold(trust.roots[trust.newest_root])
        require(signed, "signature_invalid", f"too few of its predecessor's keys signed {envelope}")
    require(envelope.meets_threshold(root), "signature_invalid", f"too few of its own keys signed {envelope}")
    require(root.version == len(trust.roots) + 1, "link_mismatch", f"the version of {envelope} is out of sequence")
    require(not trust.roots or root.origin == trust.origin, "link_mismatch", f"{envelope} changes the origin")
    trust.roots[envelope.id] = root


def _succeeds(trust: Trust, envelope: Envelope) -> bool:
    newest = trust.newest_root
    if not (envelope.is_a(Root) and envelope.header.previous == newest):
        return False
    if not envelope.meets_threshold(trust.roots[newest]):
        return False
    try:
        return envelope.meets_threshold(envelope.read(Root))
    except CheckError:
        return True  # The root signed it, so it may not be passed over: accepting it reports the fault.
