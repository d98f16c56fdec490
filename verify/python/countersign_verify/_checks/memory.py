"""Check 13: the journal extends what earlier runs saw. And what this run adds to that."""

from .._errors import CheckError, require
from .._state import Mark, State, marks_of, with_mark
from .._trust import Trust
from .journal import Heads, Journal, find_heads, read_journal


def _mark(heads: Heads) -> Mark:
    head = heads.newest
    return Mark(checkpoint=head.says.checkpoint, journal=head.says.journal, root_version=heads.root_version(head))


def check_state(journal: Journal, state: State) -> bool:
    """Returns whether any mark was compared."""
    newest = _mark(journal.heads)
    marks = [seen for seen in marks_of(state, newest.checkpoint.origin) if seen.root_version >= newest.root_version]
    for seen in marks:
        require(seen.root_version == newest.root_version, "journal_rolled_back", "an earlier run saw a newer root")
        same_log = seen.checkpoint.size != newest.checkpoint.size or seen.checkpoint == newest.checkpoint
        require(same_log, "journal_forked", "an earlier run saw another log of this size")
        no_longer = seen.journal.length <= newest.journal.length
        require(no_longer, "journal_rolled_back", "an earlier run saw a longer journal")
        require(journal.entries.may_extend(seen.journal), "journal_forked", "an earlier run saw another journal")
        require(
            journal.entries.reaches(seen.journal),
            "journal_incomplete",
            "the head's trail does not reach the journal that an earlier run saw; pass a whole one with --journal",
        )
    return bool(marks)


def remember(trust: Trust, state: State) -> State:
    """Returns the state with the newest head, if that is news."""
    try:
        heads = find_heads(trust)
    except CheckError:
        return state
    mark = _mark(heads)
    if any(seen.rank >= mark.rank for seen in marks_of(state, trust.origin)):
        return state
    try:
        journal = read_journal(heads)
    except CheckError as error:
        # A head whose journal cannot be read still shows that a longer journal exists.
        unreadable = error.reason in ("journal_incomplete", "unsupported")
        return with_mark(state, mark, replace=False) if unreadable else state
    try:
        check_state(journal, state)
    except CheckError:
        return state
    return with_mark(state, mark, replace=True)
