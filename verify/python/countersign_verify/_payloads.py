"""Reads a payload: loosely for its header, and strictly for its predicate."""

import re
from typing import NamedTuple, TypeVar

from . import _json, _rules, _schema
from . import _limits as limits
from ._encodings import Id, is_id
from ._errors import require
from ._model import NEWEST_VERSIONS, Binding, Certificate, Decision, Head, Manifest, Payload, Predicate

P = TypeVar("P", bound=Predicate)

_KIND = re.compile(r"urn:countersign:([^:]+):")


class Header(NamedTuple):
    kind: str | None = None
    predicate_type: str = ""
    signer: Id | None = None
    root: Id | None = None
    previous: Id | None = None

    @property
    def version(self) -> int | None:
        """The version of its kind, if this release knows it."""
        known = range(1, NEWEST_VERSIONS.get(self.kind or "", 1) + 1)
        return next((n for n in known if self.predicate_type == f"urn:countersign:{self.kind}:v{n}"), None)


def read_header(payload: bytes) -> Header:
    try:
        document = _json.parse(payload)
    except ValueError:
        return Header()
    if not isinstance(document, dict):
        return Header()
    predicate_type, predicate = document.get("predicateType"), document.get("predicate")
    if predicate is None:
        predicate = {}
    if not (isinstance(predicate_type, str) and isinstance(predicate, dict) and (kind := _KIND.match(predicate_type))):
        return Header()
    ids: dict[str, Id] = {}
    for name in ("signer", "root", "previous"):
        if is_id(value := predicate.get(name)):
            ids[name] = value
        elif value is not None:
            return Header()
    return Header(kind[1], predicate_type, **ids)


def read_predicate(payload: bytes, header: Header, kind: type[P]) -> P:
    """Returns the predicate of a well-formed payload, whose header has that kind."""
    require(len(payload) <= limits.PAYLOAD_BYTES, "statement_malformed", "it is larger than 1 MiB")
    require(header.version, "unsupported", f"its type {header.predicate_type} is unknown to this release")
    document = _json.parse(payload)
    _schema.check_scalars(document)
    require(_json.canonical(document) == payload, "statement_malformed", "it is not in canonical form")

    reader = _schema.Reader()
    statement = reader.read(Payload, document)
    predicate = reader.read(kind, statement.predicate or {}, ".predicate")
    reader.finish()

    require(statement.is_in_toto, "statement_malformed", "it is not an in-toto Statement v1")
    if isinstance(predicate, (Binding, Certificate, Decision, Head, Manifest)) and header.version == 1:
        require(not predicate.needs_version_2, "unsupported", "it has a member that version 1 lacks")
    _rules.check(predicate, statement.subject)
    return predicate
