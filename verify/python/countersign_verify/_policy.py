"""Reads a witness policy, and finds whether some witnesses meet its quorum."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from . import _limits as limits
from ._encodings import Time, exact_base64, sha256
from ._errors import InputError
from ._files import to_utf8
from ._signatures.primitives import ed25519_public

_WORD = re.compile(rb"[^ \t\r]+")
_KEY = re.compile(rb"([!-*,-~]+)\+([0-9a-f]{8})\+([!-~]+)")
_COUNT = re.compile(rb"0*([1-9][0-9]{0,8})")
_LOG_KEY, _WITNESS_KEY = 1, 4


class NamedKey(NamedTuple):
    name: str
    id: bytes
    public: bytes  # in DER, as in a certificate


@dataclass(frozen=True, eq=False)
class Witness:
    name: str
    key: NamedKey


@dataclass(frozen=True, eq=False)
class Group:
    count: int
    members: tuple["Witness | Group", ...] = field(repr=False)


@dataclass(frozen=True)
class Policy:
    witnesses: tuple[Witness, ...]
    quorum: Witness | Group
    logs: tuple[NamedKey, ...]

    def allows_log(self, origin: str, public: bytes) -> bool:
        return not self.logs or any(key.name == origin and key.public == public for key in self.logs)

    def met_by(self, times: Mapping[Witness, Time]) -> Time | None:
        """Returns the earliest time by which these witnesses meet the quorum, or None if they do not."""
        passed: set[Group | bytes] = set()

        def walk(member: Witness | Group) -> Time | None:
            identity = member.key.public if isinstance(member, Witness) else member
            if identity in passed:
                return None
            passed.add(identity)
            if isinstance(member, Witness):
                return times.get(member)
            met = sorted([time for time in map(walk, member.members) if time is not None])
            return met[member.count - 1] if len(met) >= member.count else None

        return walk(self.quorum)


def read_policy(data: bytes) -> Policy:
    """Reads a policy file's contents, or raises InputError."""
    if len(data) > limits.POLICY_BYTES:
        raise InputError(f"it is larger than {limits.POLICY_BYTES >> 20} MiB", "too_large")
    split = (_WORD.findall(line.partition(b"#")[0]) for line in to_utf8(data).split(b"\n"))
    lines = [(number, words) for number, words in enumerate(split, 1) if words]
    if len(lines) > limits.POLICY_LINES:
        raise InputError(f"it has more than {limits.POLICY_LINES} lines with words")
    reader = _Reader()
    for number, words in lines:
        try:
            reader.read(words)
        except ValueError as error:
            raise InputError(f"line {number}: {error}") from None
    return reader.finish()


class _Reader:
    def __init__(self) -> None:
        self._names: dict[bytes, Witness | Group] = {}
        self._quorum: Witness | Group | None = None
        self._logs: list[NamedKey] = []

    def read(self, words: list[bytes]) -> None:
        match words:
            case [b"witness", name, key] | [b"witness", name, key, _]:
                self._define(name, Witness(_text(name), _key(key, _WITNESS_KEY)))
            case [b"group", name, count, *members] if members:
                self._define(name, Group(_count(count, len(members)), tuple(map(self._named, members))))
            case [b"quorum", name]:
                if self._quorum is not None:
                    raise ValueError("it is a second quorum")
                self._quorum = self._named(name)
            case [b"log", key] | [b"log", key, _]:
                self._logs.append(_key(key, _LOG_KEY))
            case _:
                raise ValueError(
                    'it is not "witness NAME KEY [URL]", "group NAME COUNT MEMBER...", "quorum NAME" or "log KEY [URL]"'
                )

    def finish(self) -> Policy:
        if self._quorum is None:
            raise InputError('it has no line "quorum NAME"')
        witnesses = tuple(member for member in self._names.values() if isinstance(member, Witness))
        return Policy(witnesses, self._quorum, tuple(self._logs))

    def _define(self, name: bytes, member: Witness | Group) -> None:
        if name == b"none":
            raise ValueError('nothing may be named "none"')
        if name in self._names:
            raise ValueError(f'"{_text(name)}" is defined twice')
        self._names[name] = member

    def _named(self, name: bytes) -> Witness | Group:
        if name not in self._names:
            raise ValueError(f'no earlier line defines "{_text(name)}"')
        return self._names[name]


def _text(word: bytes) -> str:
    return word.decode(errors="replace")


def _count(word: bytes, members: int) -> int:
    if word in (b"any", b"all"):
        return 1 if word == b"any" else members
    if (digits := _COUNT.fullmatch(word)) and int(digits[1]) <= members:
        return int(digits[1])
    raise ValueError(f'its count is not "any", "all" or a number from 1 to {members}')


def _key(word: bytes, key_type: int) -> NamedKey:
    if not (parts := _KEY.fullmatch(word)):
        raise ValueError("its key is not KEYNAME+ID+BYTES")
    try:
        typed = exact_base64(parts[3].decode())
    except ValueError:
        raise ValueError("its key does not end in padded standard base64") from None
    if len(typed) != 33 or typed[0] != key_type:
        raise ValueError(f"its key is not an Ed25519 key of the type {key_type}")
    id_ = sha256(parts[1] + b"\n" + typed)[:4]
    if id_.hex() != parts[2].decode():
        raise ValueError("its key's ID does not fit the key")
    return NamedKey(parts[1].decode(), id_, ed25519_public(typed[1:]))
