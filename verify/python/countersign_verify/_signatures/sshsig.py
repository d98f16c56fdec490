"""OpenSSH's signatures, from plain and FIDO keys. Each function raises ValueError for one that does not hold."""

import hashlib

from .._encodings import sha256
from .._model import Key
from .primitives import algorithm_of, der, verifies
from .webauthn import Presence, check_client_data, presence

_NAMESPACE = b"countersign"
_PLAIN = {b"ssh-ed25519": "ed25519", b"ecdsa-sha2-nistp256": "p256"}
_BROWSER = b"webauthn-sk-ecdsa-sha2-nistp256@openssh.com"
_FIDO = {b"sk-ssh-ed25519@openssh.com": "ed25519", b"sk-ecdsa-sha2-nistp256@openssh.com": "p256", _BROWSER: "p256"}


class _Wire:
    def __init__(self, data: bytes) -> None:
        self._rest = data

    def take(self, count: int) -> bytes:
        if count > len(self._rest):
            raise ValueError("it ends too soon")
        taken, self._rest = self._rest[:count], self._rest[count:]
        return taken

    def string(self) -> bytes:
        return self.take(int.from_bytes(self.take(4)))

    def end(self) -> None:
        if self._rest:
            raise ValueError("something follows it")


def _unwrap(blob: bytes, message: bytes) -> tuple[bytes, _Wire]:
    """Returns the signed data, and the signature within the blob."""
    wire = _Wire(blob)
    magic = wire.take(10)
    _public_key, namespace, _reserved, hash_name, signature = (wire.string() for _ in range(5))
    wire.end()
    if magic != b"SSHSIG\0\0\0\1" or namespace != _NAMESPACE or hash_name not in (b"sha256", b"sha512"):
        raise ValueError("another version, namespace or hash")
    strings = (namespace, b"", hash_name, hashlib.new(hash_name.decode(), message).digest())
    return b"SSHSIG" + b"".join(len(string).to_bytes(4) + string for string in strings), _Wire(signature)


def _mpints_to_der(value: bytes) -> bytes:
    wire = _Wire(value)
    r, s = wire.string(), wire.string()
    wire.end()
    if r >= b"\x80" or s >= b"\x80":
        raise ValueError("r or s is negative")
    return der(r, s)


def verify(key: Key, message: bytes, blob: bytes) -> Presence:
    data, wire = _unwrap(blob, message)
    signature_type, value = wire.string(), wire.string()
    algorithm = algorithm_of(key.public)
    if (_FIDO if key.application else _PLAIN).get(signature_type) != algorithm:
        raise ValueError("the signature's type does not fit the key")
    shown = Presence.NONE
    if key.application:
        flags_and_counter, extensions = wire.take(5), b""
        shown = presence(flags_and_counter[0])
        if signature_type == _BROWSER:
            origin, client_data, extensions = wire.string(), wire.string(), wire.string()
            check_client_data(client_data, data, origin.decode())
            data = client_data
        data = sha256(key.application.encode()) + flags_and_counter + extensions + sha256(data)
    wire.end()
    if not verifies(key.public, _mpints_to_der(value) if algorithm == "p256" else value, data):
        raise ValueError("the signature does not verify")
    return shown
