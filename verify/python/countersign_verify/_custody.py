"""The root's word on how its keys and the approvers' were kept. It never changes a verdict."""

from typing import Literal

from ._checks.chain import Chain
from ._model import Predicate
from ._trust import Trust

Custody = Literal["shared", "once-shared", "unknown", "protected"]

WORDS: dict[Custody, str] = {  # worst first
    "shared": "shared custody: the root's key or an approver's lay unprotected beside other keys, "
    "so one process could have signed for them all",
    "once-shared": "custody once shared: the root's key or an approver's lay unprotected at an earlier time, "
    "and a copy would still sign",
    "unknown": "custody unknown: the root does not say how its keys and the approvers' were kept",
    "protected": "custody protected: the root says that its keys and the approvers' "
    "were under a passphrase or kept apart",
}


def custody_of(trust: Trust, chain: Chain) -> Custody:
    words = [_said(chain.action.signer), *(_said(decision.signer) for decision in chain.decisions)]
    for word in map(_said, trust.roots.values()):
        words.append("once-shared" if word == "shared" else word)
    return next(word for word in WORDS if word in words)


def _said(statement: Predicate) -> Custody:
    said = (statement.ext or {}).get("custody")
    for word in WORDS:
        if word == said:
            return word
    return "unknown"
