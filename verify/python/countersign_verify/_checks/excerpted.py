"""Steps 4 and 5 of check 12, from excerpts."""

from .. import _tree as tree
from .._encodings import Id, digest_of
from .._errors import require
from .._files import Lines
from .._model import Head, Tip
from .entries import Entries, read_entry


class Excerpted(Entries):
    def __init__(self, lines: Lines, head: Head, state: Id) -> None:
        self._tip = head.journal
        self._trail = head.trail_by_length
        self._view = tree.view_of(state, lines.excerpts)
        require(self.covers(tree.FIRST), "journal_incomplete", "the journal is not whole, and no excerpt has its start")
        ids = sorted({id_ for bucket in self._view.buckets.values() for id_ in bucket})
        by_id = {id_: read_entry(lines, id_, f"the journal's entry {id_}") for id_ in ids}

        for position, bucket in self._view.buckets.items():
            for id_ in bucket:
                belongs = position in tree.positions_of(by_id[id_])
                require(belongs, "journal_forked", f"the journal's entry {id_} is filed in the wrong place")
        entries = sorted(by_id.values(), key=lambda entry: entry.index)
        indexes = {entry.index for entry in entries}
        require(len(indexes) == len(entries), "journal_forked", "two entries of the journal have one index")
        in_log = all(index < head.checkpoint.size for index in indexes)
        require(in_log, "journal_forked", "an entry of the journal lies beyond the end of the log")
        begins = entries and entries[0].previous is None and entries[0].op == "root"
        require(begins, "journal_forked", "the journal begins elsewhere")
        super().__init__(entries)

    def may_extend(self, tip: Tip) -> bool:
        """Whether the tip is not contradicted."""
        if tip.length >= self._tip.length:
            return tip == self._tip
        return not self.reaches(tip) or digest_of(tip.hash).startswith(self._trail[tip.length])

    def may_end_before(self, tip: Tip, index: int) -> bool:
        return self.may_extend(tip)

    def may_be_tip_before(self, tip: Tip, index: int) -> bool:
        return self.may_extend(tip)

    def reaches(self, tip: Tip) -> bool:
        return tip.length >= self._tip.length - len(self._trail)

    def covers(self, position: tree.Node) -> bool:
        return self._view.covers(position)
