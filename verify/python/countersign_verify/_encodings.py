"""Ids, times, base64 and checkpoints. Each parser raises ValueError for any other spelling."""

import base64
import hashlib
import re
from datetime import UTC, datetime
from typing import NamedTuple, NewType, TypeGuard

from . import _limits as limits

Id = NewType("Id", str)
Time = NewType("Time", int)  # seconds since 1970

_ID = re.compile(r"sha256:[0-9a-f]{64}")
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T(?:[01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}Z")
_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,15})\n([^\n]{44})\n")
_STANDARD = re.compile(r"[A-Za-z0-9+/]*")
_URL_SAFE = re.compile(r"[A-Za-z0-9_-]*")


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def id_of(data: bytes) -> Id:
    return Id("sha256:" + sha256(data).hex())


def digest_of(id_: Id) -> bytes:
    return bytes.fromhex(id_.removeprefix("sha256:"))


def is_id(value: object) -> TypeGuard[Id]:
    return isinstance(value, str) and _ID.fullmatch(value) is not None


def parse_id(text: str) -> Id:
    if not is_id(text):
        raise ValueError("not an id")
    return text


def parse_time(text: str) -> Time:
    if not _TIME.fullmatch(text) or (seconds := int(datetime.fromisoformat(text).timestamp())) <= 0:
        raise ValueError("not a time")
    return Time(seconds)


def format_time(time: Time) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def liberal_base64(text: str) -> bytes:
    """Either alphabet, with any line breaks and padding."""
    text = text.replace("\r", "").replace("\n", "").rstrip("=")
    if not (_STANDARD.fullmatch(text) or _URL_SAFE.fullmatch(text)):
        raise ValueError("not base64")
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def padded_base64(text: str) -> bytes:
    """The standard alphabet, padded, with any spare bits."""
    digits = text.rstrip("=")
    if not _STANDARD.fullmatch(digits) or len(text) - len(digits) != -len(digits) % 4:
        raise ValueError("not padded standard base64")
    return base64.b64decode(text)


def exact_base64(text: str) -> bytes:
    """The format's type "bytes", which has one spelling."""
    data = base64.b64decode(text)
    if base64.b64encode(data).decode() != text:
        raise ValueError("not exact base64")
    return data


class Checkpoint(NamedTuple):
    origin: str
    size: int
    tree_hash: bytes

    def __str__(self) -> str:
        return f"{self.origin}\n{self.size}\n{base64.b64encode(self.tree_hash).decode()}\n"


def parse_checkpoint(text: str) -> Checkpoint:
    if lines := _CHECKPOINT.fullmatch(text):
        checkpoint = Checkpoint(lines[1], int(lines[2]), exact_base64(lines[3]))
        if checkpoint.size <= limits.INT and len(checkpoint.tree_hash) == 32:
            return checkpoint
    raise ValueError("not a checkpoint")
