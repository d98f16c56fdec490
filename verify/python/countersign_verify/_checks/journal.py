"""Checks 12 and 15: the journal is whole or excerpted, and nothing that the action rests on is void in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from .. import _limits as limits
from .._encodings import Id
from .._errors import CheckError, require
from .._files import Lines
from .._model import Head
from .._trust import Signed, Trust
from .chain import Chain
from .entries import Entries
from .excerpted import Excerpted
from .whole import Whole


@dataclass(frozen=True)
class Heads:
    trust: Trust
    all: list[Signed[Head]]

    def root_version(self, head: Signed[Head]) -> int:
        return self.trust.roots[head.signer.root].version

    @cached_property
    def newest(self) -> Signed[Head]:
        def rank(head: Signed[Head]) -> tuple[int, int, int, int, Id]:
            return self.root_version(head), head.says.journal.length, head.says.checkpoint.size, head.says.time, head.id

        return max(self.all, key=rank)


@dataclass(frozen=True)
class Journal:
    heads: Heads
    entries: Entries

    def distrust(self, head: Signed[Head]) -> str | None:
        """Says why a head is not trusted, if it is not."""
        if head.signer.root != self.heads.trust.newest_root:
            return "its signer was certified by an older root"
        try:
            self.entries.check_stands(head.certificate, limits.AFTER_EVERY_INDEX)
        except CheckError as error:
            return str(error)
        return None


def check_journal_file(trust: Trust, journal_file: Iterable[Id]) -> None:
    """Step 1, so that a journal file that lost its head is not silently passed over for the packet's older one."""
    opened, errors = trust.open_each(journal_file, Head)
    has_head = opened or any(error.reason == "unsupported" for error in errors)
    require(has_head, "journal_missing", "the journal file has no authentic head")


def find_heads(trust: Trust) -> Heads:
    """Step 2."""
    opened, errors = trust.open_each(trust.lines.envelopes, Head)
    for error in errors:
        if error.reason == "unsupported":
            raise error
    heads = [
        head
        for head in opened
        if head.says.checkpoint.origin == trust.origin
        and head.signer.holds(head.says.time)
        and head.says.not_after <= head.signer.not_after
    ]
    require(heads, "journal_missing", "there is no authentic head of the journal; pass a fresh one with --journal")
    return Heads(trust, heads)


def read_journal(heads: Heads) -> Journal:
    """Steps 3 to 8."""
    newest = heads.newest
    entries = _read_entries(heads.trust.lines, newest.says)
    _check_roots(heads.trust, entries)
    tree_hashes: dict[int, bytes] = {}
    for head in heads.all:
        if head.signer.root == newest.signer.root:
            _, size, tree_hash = head.says.checkpoint
            same_journal = entries.may_be_tip_before(head.says.journal, size)
            require(same_journal, "journal_forked", f"{head} is of another journal")
            agrees = tree_hashes.setdefault(size, tree_hash) == tree_hash
            require(agrees, "journal_forked", f"two heads describe different logs of size {size}")
    journal = Journal(heads, entries)
    why = journal.distrust(newest)
    require(why is None, "head_revoked", f"the newest head is not trusted: {why}")
    return journal


def _read_entries(lines: Lines, newest: Head) -> Entries:
    try:
        return Whole(lines, newest.journal)
    except CheckError as error:
        if error.reason != "journal_incomplete" or newest.state is None:
            raise
    return Excerpted(lines, newest, newest.state)


def _check_roots(trust: Trust, entries: Entries) -> None:
    for id_, root in trust.roots.items():
        name = f"version {root.version} of the root"
        require(root.version <= len(entries.roots), "head_revoked", f"the newest head is older than {name}")
        listed = entries.roots[root.version - 1]
        require(listed.id == id_, "journal_forked", f"the journal has another {name}")
        continues = root.journal is None or entries.may_end_before(root.journal, listed.index)
        require(continues, "journal_forked", f"{name} continues another journal")
    require(len(entries.roots) == len(trust.roots), "journal_incomplete", "the journal names a root that is missing")


def check_claimed_in(journal: Journal, chain: Chain) -> None:
    """Step 9."""
    claim, entries = chain.claim.says, journal.entries
    no_longer = claim.journal.length <= journal.heads.newest.says.journal.length
    require(no_longer, "journal_rolled_back", "the journal is shorter than the claim saw")
    require(entries.may_be_tip_before(claim.journal, claim.index), "journal_forked", "the claim saw another journal")


def check_revocation(journal: Journal, chain: Chain) -> None:
    for judged in chain.judged():
        journal.entries.check_stands(judged.statement, judged.at.index)
