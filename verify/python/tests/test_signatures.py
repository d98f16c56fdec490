"""Every scheme in every form, including those for which the conformance suite has no case."""

import base64
import json
import shutil
import subprocess
import unittest
from dataclasses import replace
from hashlib import sha256, sha512

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA256

from countersign_verify._model import Key
from countersign_verify._signatures import verify
from countersign_verify._signatures.webauthn import Presence

from .support import FolderTest

PAYLOAD = b"{}"
MESSAGE = b"DSSEv1 28 application/vnd.in-toto+json 2 {}"
ORIGIN = "https://inbox.example"
ED25519 = ed25519.Ed25519PrivateKey.generate()
P256 = ec.generate_private_key(ec.SECP256R1())


def key_of(public, scheme, **members):
    der = public.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return Key(public=der, scheme=scheme, **members)


def sign(private, data):
    return private.sign(data) if private is ED25519 else private.sign(data, ec.ECDSA(SHA256()))


def strings(*values):
    return b"".join(len(value).to_bytes(4) + value for value in values)


def client_data(signed, /, **changes):
    challenge = base64.urlsafe_b64encode(signed).decode().rstrip("=")
    return json.dumps({"type": "webauthn.get", "challenge": challenge, "origin": ORIGIN} | changes).encode()


def assertion(private, flags, **changes):
    authenticator = sha256(b"inbox.example").digest() + bytes([flags, 0, 0, 0, 7])
    client = client_data(sha256(MESSAGE).digest(), **changes)
    signature = sign(private, authenticator + sha256(client).digest())
    parts = {"authenticatorData": authenticator, "clientDataJSON": client, "signature": signature}
    return json.dumps({name: base64.b64encode(part).decode() for name, part in parts.items()}).encode()


def browser_sshsig(flags, **changes):
    signed = b"SSHSIG" + strings(b"countersign", b"", b"sha512", sha512(MESSAGE).digest())
    client, flags_and_counter = client_data(signed, **changes), bytes([flags, 0, 0, 0, 7])
    r_and_s = decode_dss_signature(sign(P256, sha256(b"ssh:").digest() + flags_and_counter + sha256(client).digest()))
    value = strings(*(number.to_bytes(33) for number in r_and_s))
    signature = strings(b"webauthn-sk-ecdsa-sha2-nistp256@openssh.com", value) + flags_and_counter
    signature += strings(ORIGIN.encode(), client, b"")
    return b"SSHSIG\0\0\0\1" + strings(b"", b"countersign", b"", b"sha512", signature)


class SignaturesTest(FolderTest):
    def assert_signs(self, key, signature, presence=Presence.NONE):
        self.assertIs(verify(key, PAYLOAD, signature), presence)
        self.assertIsNone(verify(key, b"[]", signature))
        self.assertIsNone(verify(key, PAYLOAD, signature + b"\0"))
        for length in range(len(signature)):
            self.assertIsNone(verify(key, PAYLOAD, signature[:length]))

    def test_ed25519(self):
        key, signature = key_of(ED25519.public_key(), "ed25519"), sign(ED25519, MESSAGE)
        self.assert_signs(key, signature)
        s = int.from_bytes(signature[32:], "little") + 2**252 + 27742317777372353535851937790883648493
        self.assertIsNone(verify(key, PAYLOAD, signature[:32] + s.to_bytes(32, "little")))

    def test_ecdsa(self):
        key, der = key_of(P256.public_key(), "ecdsa-p256"), sign(P256, MESSAGE)
        self.assert_signs(key, der)
        self.assert_signs(key, b"".join(number.to_bytes(32) for number in decode_dss_signature(der)))
        self.assertIsNone(verify(key, PAYLOAD, b"\x30\x81" + der[1:]), "a length in the long form")
        self.assertIsNone(verify(key, PAYLOAD, bytes(64)))

    def test_webauthn(self):
        for private in (ED25519, P256):
            key = key_of(private.public_key(), "webauthn", origin=ORIGIN, rp_id="inbox.example")
            self.assert_signs(key, assertion(private, 0x01), Presence.TOUCH)
            self.assert_signs(key, assertion(private, 0x1D, crossOrigin=False), Presence.VERIFIED)
            self.assertIsNone(verify(key, PAYLOAD, assertion(private, 0x04)))
            for change in ({"type": "webauthn.create"}, {"crossOrigin": True}, {"crossOrigin": 0}, {"origin": ""}):
                self.assertIsNone(verify(key, PAYLOAD, assertion(private, 0x01, **change)), change)

    def test_sshsig_from_a_browser(self):
        key = key_of(P256.public_key(), "sshsig", application="ssh:")
        self.assert_signs(key, browser_sshsig(0x05), Presence.VERIFIED)
        self.assertIsNone(verify(key, PAYLOAD, browser_sshsig(0x04)))
        self.assertIsNone(verify(key, PAYLOAD, browser_sshsig(0x05, origin="https://other.example")))
        for application in ("", "ssh:other"):
            self.assertIsNone(verify(replace(key, application=application), PAYLOAD, browser_sshsig(0x05)))

    @unittest.skipUnless(shutil.which("ssh-keygen"), "ssh-keygen is absent")
    def test_ssh_keygen(self):
        def signed(path, *options):
            command = ["ssh-keygen", "-Y", "sign", "-f", path, *options]
            armored = subprocess.run(command, input=MESSAGE, capture_output=True, check=True).stdout
            return base64.b64decode(b"".join(armored.splitlines()[1:-1]))

        for algorithm in ("ed25519", "ecdsa"):
            path = self.folder / algorithm
            subprocess.run(["ssh-keygen", "-q", "-t", algorithm, "-N", "", "-f", path], check=True)
            key = key_of(serialization.load_ssh_public_key(path.with_suffix(".pub").read_bytes()), "sshsig")
            self.assert_signs(key, signed(path, "-n", "countersign"))
            self.assert_signs(key, signed(path, "-n", "countersign", "-O", "hashalg=sha256"))
            self.assertIsNone(verify(key, PAYLOAD, signed(path, "-n", "git")))
            self.assertIsNone(verify(replace(key, application="ssh:"), PAYLOAD, signed(path, "-n", "countersign")))
