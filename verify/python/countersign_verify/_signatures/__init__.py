"""The four signature schemes."""

from .._model import Key
from . import sshsig, webauthn
from .primitives import der, verifies
from .webauthn import Presence


def verify(key: Key, payload: bytes, signature: bytes) -> Presence | None:
    """Returns the presence that a signature shows, or None if it does not verify."""
    message = b"DSSEv1 28 application/vnd.in-toto+json %d %b" % (len(payload), payload)
    try:
        match key.scheme:
            case "sshsig":
                return sshsig.verify(key, message, signature)
            case "webauthn":
                return webauthn.verify(key, message, signature)
            case "ed25519":
                spellings = [signature]
            case "ecdsa-p256":
                spellings = [signature, der(signature[:32], signature[32:])] if len(signature) == 64 else [signature]
            case _:
                return None
    except ValueError:
        return None
    return Presence.NONE if any(verifies(key.public, spelling, message) for spelling in spellings) else None
