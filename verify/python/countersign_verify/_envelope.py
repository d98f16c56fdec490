"""A statement as it was found: a payload and its signatures, not yet trusted."""

from functools import cached_property

from . import _limits as limits
from . import _signatures
from ._encodings import id_of
from ._errors import CheckError, InputError
from ._model import KINDS, Key, Predicate, Root
from ._payloads import Header, P, read_header, read_predicate
from ._signatures.webauthn import Presence


class Envelope:
    """Remembers what it has worked out, since many statements may rest on one."""

    def __init__(self, payload: bytes, signatures: frozenset[bytes]) -> None:
        self.id = id_of(payload)
        if len(signatures) > limits.SIGNATURES:
            raise InputError(f"{self.id} has more than {limits.SIGNATURES} signatures", "too_large")
        self._payload = payload
        self._signatures = signatures
        self._predicate: Predicate | None = None
        self._presence: dict[Key, Presence | None] = {}

    def joined(self, other: "Envelope") -> "Envelope":
        """Returns this statement with the signatures of another copy too."""
        if other._signatures <= self._signatures:
            return self
        return Envelope(self._payload, self._signatures | other._signatures)

    @cached_property
    def header(self) -> Header:
        return read_header(self._payload)

    def __str__(self) -> str:
        return f"{self.header.kind or 'statement'} {self.id}"

    def is_a(self, kind: type[Predicate]) -> bool:
        return self.header.kind == KINDS[kind]

    def read(self, kind: type[P]) -> P:
        """Returns the predicate, if the statement is a well-formed one of that kind."""
        if not isinstance(self._predicate, kind):
            if not self.is_a(kind):
                raise CheckError("statement_malformed", f"{self} is not a {KINDS[kind]}")
            try:
                self._predicate = read_predicate(self._payload, self.header, kind)
            except CheckError as error:
                raise CheckError(error.reason, f"{self}: {error}") from None
        return self._predicate

    def presence(self, key: Key) -> Presence | None:
        """Returns the most that any signature by key shows, or None if it has none."""
        if key not in self._presence:
            results = (_signatures.verify(key, self._payload, signature) for signature in self._signatures)
            self._presence[key] = max((result for result in results if result is not None), default=None)
        return self._presence[key]

    def signed_by(self, key: Key) -> bool:
        return self.presence(key) is not None

    def meets_threshold(self, root: Root) -> bool:
        return sum(map(self.signed_by, root.keys)) >= root.threshold
