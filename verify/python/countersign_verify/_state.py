"""What a verifier remembers between runs."""

import json
from dataclasses import dataclass

from . import _json, _schema
from ._encodings import Checkpoint
from ._errors import CheckError, InputError
from ._files import to_utf8
from ._model import Object, Tip


@dataclass(frozen=True, kw_only=True)
class Mark:
    checkpoint: Checkpoint
    journal: Tip
    root_version: int

    @property
    def rank(self) -> tuple[int, int, int]:
        return self.root_version, self.journal.length, self.checkpoint.size


@dataclass(frozen=True, kw_only=True)
class _File:
    version: int
    heads: tuple[Mark, ...]
    audits: tuple[Object, ...] = ()


@dataclass(frozen=True)
class State:
    """The newest heads that were seen, so that an older or a different journal is noticed. State() has seen none."""

    _marks: tuple[Mark, ...] = ()
    _audits: tuple[bytes, ...] = ()  # what `countersign audit` keeps in the same file, as JSON

    @classmethod
    def decode(cls, data: bytes) -> "State":
        """Reads a state file's contents, or raises InputError."""
        data = to_utf8(data)
        if not data.strip():
            return cls()
        try:
            file = _schema.read(_File, _json.parse(data))
        except (ValueError, CheckError) as error:
            raise InputError(f"it is not a state file: {error}") from None
        if file.version != 1:
            raise InputError(f"it is a state file of version {file.version}, and this release reads version 1")
        if not all(mark.journal.length and mark.root_version for mark in file.heads):
            raise InputError("it is not a state file: a length or a rootVersion is 0")
        return cls(file.heads, tuple(map(_json.canonical, file.audits)))

    def encode(self) -> bytes:
        heads = [
            {
                "checkpoint": str(mark.checkpoint),
                "journal": {"hash": mark.journal.hash, "length": mark.journal.length},
                "rootVersion": mark.root_version,
            }
            for mark in self._marks
        ]
        audits = {"audits": list(map(json.loads, self._audits))} if self._audits else {}
        return json.dumps({"version": 1, "heads": heads, **audits}, separators=(",", ":")).encode() + b"\n"


def marks_of(state: State, origin: str) -> list[Mark]:
    return [mark for mark in state._marks if mark.checkpoint.origin == origin]


def with_mark(state: State, mark: Mark, *, replace: bool) -> State:
    kept = (old for old in state._marks if not replace or old.checkpoint.origin != mark.checkpoint.origin)
    return State((*kept, mark), state._audits)
