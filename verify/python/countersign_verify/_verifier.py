"""Runs the 18 checks on a packet, in order."""

import math
import time
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from ._checks import account, authorization
from ._checks.chain import Chain, check_signatures
from ._checks.decisions import check_decisions
from ._checks.inclusion import Clock, check_inclusion
from ._checks.journal import Journal, check_claimed_in, check_journal_file, check_revocation, find_heads, read_journal
from ._checks.memory import check_state, remember
from ._checks.outcome import check_outcome
from ._checks.root import check_root
from ._checks.witnesses import Witnessing, check_witnesses
from ._custody import custody_of
from ._encodings import Id, format_time, is_id
from ._errors import CheckError, InputError
from ._files import read_lines
from ._model import Head
from ._policy import read_policy
from ._report import Check, Report, Witnessed, conclude, describe
from ._state import State
from ._trust import Trust

A = TypeVar("A")
B = TypeVar("B")


class _Checks(list[Check]):
    def run(self, name: str, needs: A | None, check: Callable[[A], B]) -> B | None:
        """Records one check, which is blocked if what it needs is None. Returns what it found, if it passed.

        A check that finds no fault returns False if it had nothing to compare.
        """
        if needs is None:
            self.append(Check(name=name, status="blocked"))
            return None
        try:
            found = check(needs)
        except CheckError as error:
            self.append(Check(name=name, status="failed", reason=error.reason, message=str(error)))
            return None
        self.append(Check(name=name, status="not_run" if found is False else "passed"))
        return found

    def skip(self, name: str) -> None:
        self.append(Check(name=name, status="not_run"))

    def passed(self, name: str) -> bool:
        return Check(name=name, status="passed") in self


def _digest(text: str, what: str) -> Id:
    id_ = "sha256:" + text.strip().lower().removeprefix("sha256:")
    if not is_id(id_):
        raise InputError(f'{what} must be "sha256:" and 64 hex digits, and not "{text}"')
    return id_


def _add_times(report: Report, head: Head, witnessing: Witnessing | None, now: int) -> None:
    report["asOf"] = format_time(min(head.time, witnessing.earliest) if witnessing else head.time)
    if not Clock(now).is_current(head) or (witnessing and witnessing.stale):
        report["stale"] = True
    if witnessing:
        report["witnessed"] = Witnessed(by=witnessing.names, noLaterThan=format_time(witnessing.no_later_than))


class Verifier:
    """Verifies packets against one pinned root. It reads no file and uses no network.

    root            The root's fingerprint, which you must have from a source that you trust.
    journal         The contents of a journal file, to read together with each packet.
    artifact        The SHA-256, in hex, of the file that each packet must be about, or a list of several.
    at              Replaces the clock. It must have a time zone.
    allow_stale     Accepts a head that has expired, and cosignatures that are over a day old.
    state           What earlier runs saw.
    witness_policy  The contents of a policy file, which says what witnesses must have cosigned the log.

    The constructor and verify raise InputError for input that cannot be read.
    """

    def __init__(
        self,
        root: str,
        *,
        journal: bytes | None = None,
        artifact: str | list[str] | None = None,
        at: datetime | None = None,
        allow_stale: bool = False,
        state: State | None = None,
        witness_policy: bytes | None = None,
    ) -> None:
        if at is not None and at.utcoffset() is None:
            raise InputError("the time needs a time zone")
        if not isinstance(allow_stale, bool):
            raise InputError("allow_stale must be True or False")
        self._pin = _digest(root, "the root's fingerprint")
        if artifact == []:
            raise InputError("the list of artifacts is empty")
        artifacts = [] if artifact is None else artifact if isinstance(artifact, list) else [artifact]
        self._artifacts = [_digest(each, "the artifact's digest") for each in artifacts]
        self._at = at
        self._allow_stale = allow_stale
        self._state_before = self._state = state
        try:
            self._journal_file = None if journal is None else read_lines(journal)
        except InputError as error:
            raise InputError(f"the journal file: {error}", error.reason) from None
        try:
            self._policy = None if witness_policy is None else read_policy(witness_policy)
        except InputError as error:
            raise InputError(f"the witness policy: {error}", error.reason) from None

    @property
    def state(self) -> State | None:
        """The given state, with the heads seen since. Packets are checked against the state as it was given."""
        return self._state

    def verify(self, packet: bytes) -> Report:
        """Verifies the contents of a packet file."""
        own = read_lines(packet)
        lines = own if self._journal_file is None else self._journal_file | own
        now = math.floor(time.time() if self._at is None else self._at.timestamp())
        clock = Clock(now, self._allow_stale)

        checks = _Checks()
        trust = checks.run("root", lines, lambda lines: check_root(lines, self._pin))
        chain = checks.run("signatures", trust, lambda trust: check_signatures(trust, own.envelopes))
        checks.run("certificates", chain, authorization.check_certificates)
        checks.run("action", chain, authorization.check_action)
        checks.run("evidence", chain, authorization.check_evidence)
        checks.run("decisions", chain, check_decisions)
        checks.run("grant", chain, authorization.check_grant)
        checks.run("claim", chain, authorization.check_claim)
        if chain and not chain.probing:
            checks.skip("probe")
        else:
            probed = (chain, chain.probing) if chain and chain.probing else None
            checks.run("probe", probed, lambda probed: account.check_probe(*probed))
        checks.run("manifest", chain, account.check_manifest)
        if self._artifacts:
            checks.run("artifact", chain, lambda chain: account.check_artifacts(chain, self._artifacts))
        else:
            checks.skip("artifact")
        journal = checks.run("journal", trust, lambda trust: self._check_journal(trust, chain))
        if (state := self._state_before) is not None:
            checks.run("state", journal, lambda journal: check_state(journal, state))
        else:
            checks.skip("state")
        both = (journal, chain) if journal and chain else None
        checks.run("inclusion", both, lambda both: check_inclusion(*both, clock, witnessed=self._policy is not None))
        checks.run("revocation", both, lambda both: check_revocation(*both))
        witnessing = None
        if (policy := self._policy) is not None:
            witnessing = checks.run("witnesses", journal, lambda journal: check_witnesses(journal, policy, clock))
        else:
            checks.skip("witnesses")
        checks.run("enforcement", chain, authorization.check_enforcement)
        checks.run("outcome", chain if checks.passed("manifest") else None, check_outcome)

        if trust and self._state:
            self._state = remember(trust, self._state)
        report = conclude(list(checks))
        if journal:
            _add_times(report, journal.heads.newest.says, witnessing, now)
        if trust and chain:
            report["custody"] = custody_of(trust, chain)
            report["action"] = describe(chain)
        return report

    def _check_journal(self, trust: Trust, chain: Chain | None) -> Journal:
        if self._journal_file is not None:
            check_journal_file(trust, self._journal_file.envelopes)
        journal = read_journal(find_heads(trust))
        if chain:
            check_claimed_in(journal, chain)
        return journal
