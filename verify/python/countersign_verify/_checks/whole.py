"""Steps 4 and 5 of check 12, for a whole journal."""

from bisect import bisect_left
from itertools import pairwise

from .. import _tree as tree
from .._encodings import Id
from .._errors import CheckError, require
from .._files import Lines
from .._model import Entry, Tip
from .entries import Entries, read_entry


class Whole(Entries):
    def __init__(self, lines: Lines, tip: Tip) -> None:
        self._hashes: list[Id] = []
        entries: list[Entry] = []
        wanted: Id | None = tip.hash
        for number in range(tip.length, 0, -1):
            name = f"entry {number} of the journal"
            if wanted is None:
                raise CheckError("journal_incomplete", f"{name} is missing")
            entries.append(read_entry(lines, wanted, name))
            self._hashes.append(wanted)
            wanted = entries[-1].previous
        self._hashes.reverse()
        entries.reverse()

        require(wanted is None and entries[0].op == "root", "journal_forked", "the journal begins elsewhere")
        self._indexes = [entry.index for entry in entries]
        for number, (before, index) in enumerate(pairwise(self._indexes), 2):
            require(before < index, "journal_forked", f"entry {number} of the journal is out of order")
        super().__init__(entries)

    def may_extend(self, tip: Tip) -> bool:
        return 1 <= tip.length <= len(self._hashes) and self._hashes[tip.length - 1] == tip.hash

    def may_end_before(self, tip: Tip, index: int) -> bool:
        return self.may_extend(tip) and tip.length <= bisect_left(self._indexes, index)

    def may_be_tip_before(self, tip: Tip, index: int) -> bool:
        return self.may_extend(tip) and tip.length == bisect_left(self._indexes, index)

    def reaches(self, tip: Tip) -> bool:
        return True

    def covers(self, position: tree.Node) -> bool:
        return True
