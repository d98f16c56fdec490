"""Reads a packet or a journal file into its lines."""

import codecs
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from . import _json, _schema
from . import _limits as limits
from ._encodings import Id, id_of, liberal_base64
from ._envelope import Envelope
from ._errors import CheckError, InputError, require
from ._model import Cosigned, Entry, Excerpt, Object, Proof

U = TypeVar("U", Proof, Excerpt, Cosigned)

_ENTRY_OPS = ("root", "certificate", "binding", "revoke", "retire", "restore")


@dataclass
class HashedLine:
    canonical: bytes

    @cached_property
    def entry(self) -> Entry:
        line = _json.parse(self.canonical)
        is_v1 = isinstance(line, dict) and line["type"] == "urn:countersign:entry:v1"
        require(is_v1, "unsupported", "its type is unknown to this release")
        entry = _schema.read(Entry, line)
        require(entry.op in _ENTRY_OPS, "unsupported", f'its op "{entry.op}" is unknown to this release')
        require(entry.cutoff <= entry.index, "statement_malformed", "its cutoff is after its index")
        return entry


@dataclass
class Lines:
    envelopes: dict[Id, Envelope] = field(default_factory=dict)
    hashed: dict[Id, HashedLine] = field(default_factory=dict)
    proofs: set[Proof] = field(default_factory=set)
    excerpts: set[Excerpt] = field(default_factory=set)
    cosigned: set[Cosigned] = field(default_factory=set)

    def __or__(self, other: "Lines") -> "Lines":
        # Where both have a line, the left's is kept, with what it has already worked out.
        both = Lines(
            dict(self.envelopes),
            other.hashed | self.hashed,
            self.proofs | other.proofs,
            self.excerpts | other.excerpts,
            self.cosigned | other.cosigned,
        )
        for envelope in other.envelopes.values():
            both.add(envelope)
        return both

    def add(self, envelope: Envelope) -> None:
        self.envelopes[envelope.id] = self.envelopes.get(envelope.id, envelope).joined(envelope)

    def get(self, id_: Id) -> Envelope:
        require(id_ in self.envelopes, "statement_missing", f"the statement {id_} is missing")
        return self.envelopes[id_]


def read_lines(data: bytes) -> Lines:
    if len(data) > limits.FILE_BYTES:
        raise InputError(f"it is larger than {limits.FILE_BYTES >> 20} MiB", "too_large")
    lines = Lines()
    for value in _values(to_utf8(data)):
        for line in value if isinstance(value, list) else [value]:
            if isinstance(line, dict):
                _add(lines, line)
    if lines == Lines():
        raise InputError("it holds no envelope, journal entry or proof; is it a .intoto.jsonl file?")
    return lines


def to_utf8(data: bytes) -> bytes:
    """Drops up to two byte-order marks, and decodes UTF-16 if the first asks for that."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    else:
        data = data.removeprefix(codecs.BOM_UTF8)
    return data.removeprefix(codecs.BOM_UTF8)


def _values(data: bytes) -> Iterator[_json.Json]:
    if (whole := _json.parse_sequence(data)) is not None:
        yield from whole
        return
    for piece in io.BytesIO(data):
        yield from _json.parse_sequence(piece.removeprefix(codecs.BOM_UTF8)) or ()


def _add(lines: Lines, line: Object) -> None:
    line_type = line.get("type")
    if line.get("payloadType") == "application/vnd.in-toto+json":
        if (payload := _base64(line, "payload")) is not None:
            signatures = line.get("signatures")
            decoded = [_base64(each, "sig") for each in signatures] if isinstance(signatures, list) else []
            lines.add(Envelope(payload, frozenset(sig for sig in decoded if sig is not None)))
    elif isinstance(line_type, str) and line_type.startswith(("urn:countersign:entry:", "urn:countersign:record:")):
        canonical = _json.canonical(line)
        lines.hashed[id_of(canonical)] = HashedLine(canonical)
    elif line_type == "urn:countersign:proof:v1":
        _add_if_exact(lines.proofs, Proof, line)
    elif line_type == "urn:countersign:excerpt:v1":
        _add_if_exact(lines.excerpts, Excerpt, line)
    elif line_type == "urn:countersign:cosigned:v1":
        _add_if_exact(lines.cosigned, Cosigned, line)


def _add_if_exact(found: set[U], record: type[U], line: Object) -> None:
    with suppress(CheckError):
        read = _schema.read(record, line)
        if all(len(digest) == 32 for digest in read.hashes):
            found.add(read)


def _base64(value: _json.Json, member: str) -> bytes | None:
    if isinstance(value, dict) and isinstance(text := value.get(member), str):
        with suppress(ValueError):
            return liberal_base64(text)
    return None
