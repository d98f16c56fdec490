"""WebAuthn assertions. Each function raises ValueError for one that does not hold."""

import base64
from enum import IntEnum

from .. import _json
from .._encodings import padded_base64, sha256
from .._model import Key
from .primitives import verifies

_TOUCHED = 0x01
_VERIFIED = 0x04
_BACKUP_ELIGIBLE = 0x08
_BACKED_UP = 0x10


class Presence(IntEnum):
    NONE = 0
    TOUCH = 1
    VERIFIED = 2


def presence(flags: int) -> Presence:
    if not flags & _TOUCHED:
        raise ValueError("the authenticator was not touched")
    return Presence.VERIFIED if flags & _VERIFIED else Presence.TOUCH


def check_client_data(client_data: bytes, challenge: bytes, origin: str) -> None:
    client = _json.parse(client_data)
    if not (
        isinstance(client, dict)
        and client.get("type") == "webauthn.get"
        and client.get("challenge") == base64.urlsafe_b64encode(challenge).decode().rstrip("=")
        and client.get("origin") == origin
        and ((cross_origin := client.get("crossOrigin")) is None or cross_origin is False)
    ):
        raise ValueError("the client data does not fit")


def _member(assertion: _json.Json, name: str) -> bytes:
    if not (isinstance(assertion, dict) and isinstance(text := assertion.get(name), str)):
        raise ValueError(f"the assertion has no {name}")
    return padded_base64(text)


def verify(key: Key, message: bytes, signature: bytes) -> Presence:
    assertion = _json.parse(signature)
    authenticator_data = _member(assertion, "authenticatorData")
    client_data = _member(assertion, "clientDataJSON")
    if len(authenticator_data) < 37 or not authenticator_data.startswith(sha256(key.rp_id.encode())):
        raise ValueError("the assertion is for another relying party")
    flags = authenticator_data[32]
    if flags & _BACKED_UP and not flags & _BACKUP_ELIGIBLE:
        raise ValueError("the backup flags disagree")
    check_client_data(client_data, sha256(message), key.origin)
    if not verifies(key.public, _member(assertion, "signature"), authenticator_data + sha256(client_data)):
        raise ValueError("the signature does not verify")
    return presence(flags)
