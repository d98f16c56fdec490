"""A journal's entries, and what they say about a statement at a point in the log."""

from bisect import bisect_left
from collections import defaultdict

from .._encodings import Id, id_of
from .._errors import CheckError, require
from .._files import Lines
from .._model import Action, Binding, Certificate, Decision, Entry, Predicate, Tip
from .._trust import Opened


class Entries:
    def __init__(self, lines: Lines, tip: Tip) -> None:
        """Reads the entries back from tip: steps 4 and 5 of the check "journal"."""
        self._hashes: list[Id] = []
        self._entries: list[Entry] = []
        wanted: Id | None = tip.hash
        for number in range(tip.length, 0, -1):
            if wanted is None or wanted not in lines.hashed:
                raise CheckError("journal_incomplete", f"entry {number} of the journal is missing")
            try:
                entry = lines.hashed[wanted].entry
            except CheckError as error:
                raise CheckError(error.reason, f"entry {number} of the journal: {error}") from None
            self._hashes.append(wanted)
            self._entries.append(entry)
            wanted = entry.previous
        self._hashes.reverse()
        self._entries.reverse()
        require(wanted is None and self._entries[0].op == "root", "journal_forked", "the journal begins elsewhere")

        self.roots: list[tuple[int, Id]] = []  # each with the number of entries before it
        self._published: dict[Id, tuple[int, Id]] = {}  # at which index, and under which root
        self._targeting: dict[Id | None, list[Entry]] = defaultdict(list)
        self._restores: list[Entry] = []
        last_index = -1
        for position, entry in enumerate(self._entries):
            require(entry.index > last_index, "journal_forked", f"entry {position + 1} of the journal is out of order")
            last_index = entry.index
            self._targeting[entry.target].append(entry)
            if entry.op == "root":
                self.roots.append((position, entry.id))
            elif entry.op == "restore":
                self._restores.append(entry)
            elif entry.op in ("certificate", "binding"):
                self._published.setdefault(entry.id, (entry.index, self.roots[-1][1]))

    def __len__(self) -> int:
        return len(self._entries)

    def extends(self, tip: Tip) -> bool:
        return 1 <= tip.length <= len(self) and self._hashes[tip.length - 1] == tip.hash

    def is_tip_before(self, tip: Tip, index: int) -> bool:
        return self.extends(tip) and tip.length == bisect_left(self._entries, index, key=lambda entry: entry.index)

    def check_stands(self, statement: Opened[Predicate], index: int) -> None:
        says, targets = statement.says, [statement.id]
        name = str(statement)
        if isinstance(says, Certificate):
            targets += [says.key.id, id_of(b"countersign principal\n" + says.principal.encode())]
            name = f"the certificate of {says.principal}"
        for target in targets:
            for entry in self._targeting.get(target, ()):
                if entry.op == "revoke" and entry.cutoff <= index:
                    raise CheckError("revoked", f"{name} is revoked: {entry.reason or 'no reason is given'}")

        if isinstance(says, Certificate | Binding):
            at, root = self._published.get(statement.id, (index, None))
            require(at < index and root == says.root, "not_published", f"{name} had not been published under its root")
            for entry in self._targeting.get(statement.id, ()):
                retired = entry.op in ("retire", "binding") and entry.index < index
                require(not retired, "binding_retired", f"{name} had been retired or replaced")
        elif isinstance(says, Action | Decision):
            epoch = next((entry.id for entry in reversed(self._restores) if entry.index < index), None)
            require(says.epoch == epoch, "voided_by_restore", f"{name} is not from the ledger's latest restore")
