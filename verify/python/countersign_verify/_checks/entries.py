"""A journal's entries, and what they say about a statement at a point in the log."""

from abc import ABC, abstractmethod
from collections import defaultdict

from .. import _tree as tree
from .._encodings import Id, id_of
from .._errors import CheckError, require
from .._files import Lines
from .._model import Action, Binding, Certificate, Decision, Entry, Predicate, Tip
from .._trust import Opened


def read_entry(lines: Lines, id_: Id, name: str) -> Entry:
    require(id_ in lines.hashed, "journal_incomplete", f"{name} is missing")
    try:
        return lines.hashed[id_].entry
    except CheckError as error:
        raise CheckError(error.reason, f"{name}: {error}") from None


class Entries(ABC):
    """The entries at hand: all of a journal's, or those that excerpts show."""

    def __init__(self, entries: list[Entry]) -> None:
        """Takes them in the order of their indexes. The first must be a root's."""
        self.roots: list[Entry] = []
        self.restores: list[Entry] = []
        self._published: dict[Id, tuple[int, Id]] = {}  # at which index, and under which root
        self._targeting: dict[Id | None, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._targeting[entry.target].append(entry)
            if entry.op == "root":
                self.roots.append(entry)
            elif entry.op == "restore":
                self.restores.append(entry)
            elif entry.op in ("certificate", "binding"):
                self._published.setdefault(entry.id, (entry.index, self.roots[-1].id))

    @abstractmethod
    def may_extend(self, tip: Tip) -> bool:
        """Whether, for all that these entries show, the journal begins with that one."""

    @abstractmethod
    def may_end_before(self, tip: Tip, index: int) -> bool:
        """As may_extend, with no entry of that journal at or after index."""

    @abstractmethod
    def may_be_tip_before(self, tip: Tip, index: int) -> bool:
        """As may_end_before, with every entry before index in that journal."""

    @abstractmethod
    def reaches(self, tip: Tip) -> bool:
        """Whether they go back far enough to compare a journal of that length."""

    @abstractmethod
    def covers(self, position: tree.Node) -> bool:
        """Whether every entry that belongs there is at hand."""

    def check_stands(self, statement: Opened[Predicate], index: int) -> None:
        says, targets = statement.says, [statement.id]
        name = str(statement)
        if isinstance(says, Certificate):
            targets += [says.key.id, id_of(b"countersign principal\n" + says.principal.encode())]
            targets += [statement.carried[0].id] if statement.carried else []
            name = f"the certificate of {says.principal}"
        for target in targets:
            for entry in self._targeting.get(target, ()):
                if entry.op == "revoke" and entry.cutoff <= index:
                    raise CheckError("revoked", f"{name} is revoked: {entry.reason or 'no reason is given'}")
        covered = all(self.covers(tree.revoked(target)) for target in targets)
        require(covered, "proof_missing", f"no excerpt of the journal shows whether {name} is revoked")

        if isinstance(says, Certificate | Binding):
            covered = self.covers(tree.published(statement.id))
            require(covered, "proof_missing", f"no excerpt of the journal shows whether {name} is published")
            at, root = self._published.get(statement.id, (index, None))
            require(at < index and root == says.root, "not_published", f"{name} had not been published under its root")
            for entry in self._targeting.get(statement.id, ()):
                retired = entry.op in ("retire", "binding") and entry.index < index
                require(not retired, "binding_retired", f"{name} had been retired or replaced")
            for carried in statement.carried or ():
                self.check_stands(carried, at)
        elif isinstance(says, Action | Decision):
            epoch = next((entry.id for entry in reversed(self.restores) if entry.index < index), None)
            require(says.epoch == epoch, "voided_by_restore", f"{name} is not from the ledger's latest restore")
