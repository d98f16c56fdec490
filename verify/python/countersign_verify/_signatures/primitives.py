"""Ed25519 and ECDSA over P-256. This module alone calls the cryptography package."""

from functools import lru_cache
from typing import Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ec import ECDSA, SECP256R1, EllipticCurvePublicKey
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA256

Algorithm = Literal["ed25519", "p256"]

_ED25519 = bytes.fromhex("302a300506032b6570032100")
_P256 = bytes.fromhex("3059301306072a8648ce3d020106082a8648ce3d030107034200")


@lru_cache(maxsize=256)
def _load(public: bytes) -> Ed25519PublicKey | EllipticCurvePublicKey:
    # Not load_der_public_key: a key's id is the hash of these bytes, so each key must have one spelling.
    if public.startswith(_ED25519):
        return Ed25519PublicKey.from_public_bytes(public.removeprefix(_ED25519))
    if public.startswith(_P256 + b"\x04"):
        return EllipticCurvePublicKey.from_encoded_point(SECP256R1(), public.removeprefix(_P256))
    raise ValueError("neither an Ed25519 nor a P-256 key")


def algorithm_of(public: bytes) -> Algorithm | None:
    try:
        return "ed25519" if isinstance(_load(public), Ed25519PublicKey) else "p256"
    except ValueError:
        return None


def ed25519_public(raw: bytes) -> bytes:
    """Spells the 32 bytes of an Ed25519 key in DER."""
    return _ED25519 + raw


def der(r: bytes, s: bytes) -> bytes:
    return encode_dss_signature(int.from_bytes(r), int.from_bytes(s))


def verifies(public: bytes, signature: bytes, data: bytes) -> bool:
    """An ECDSA signature is in DER."""
    key = _load(public)
    try:
        if isinstance(key, Ed25519PublicKey):
            key.verify(signature, data)
        else:
            key.verify(signature, data, ECDSA(SHA256()))
    except InvalidSignature:
        return False
    return True
