"""Packets as people save them, and files that are not packets."""

import base64
import codecs
import json
import unittest
from datetime import datetime
from unittest import mock

from countersign_verify import InputError, Verifier

from .support import AT, PLAIN, ROOT

PACKET = PLAIN.read_bytes()
LINES = [json.loads(line) for line in PACKET.splitlines()]


def verify(data):
    return Verifier(ROOT, at=datetime.fromisoformat(AT)).verify(data)


class FilesTest(unittest.TestCase):
    def assert_unreadable(self, data, reason):
        with self.assertRaises(InputError) as caught:
            verify(data)
        self.assertEqual(caught.exception.reason, reason)

    def test_saving_changes_nothing(self):
        want = verify(PACKET)
        self.assertEqual(want["verdict"], "valid")
        windows = PACKET.decode().replace("\n", "\r\n")
        for name, data in {
            "CRLF": windows.encode(),
            "CR alone": PACKET.replace(b"\n", b"\r"),
            "a mark": codecs.BOM_UTF8 + PACKET,
            "UTF-16 LE": codecs.BOM_UTF16_LE + windows.encode("utf-16-le"),
            "UTF-16 BE": codecs.BOM_UTF16_BE + windows.encode("utf-16-be"),
            "UTF-16 with two marks and half a character": ("\ufeff" + windows).encode("utf-16") + b"x",
            "files with marks, joined": b"".join(codecs.BOM_UTF8 + line for line in PACKET.splitlines(True)),
            "no line ends": PACKET.replace(b"\n", b""),
            "an indented array": json.dumps(LINES, indent=2).encode(),
            "in a mail": b"Gr\xfc\xdfe,\n\n```json\n" + PACKET + b"```\n",
            "twice": PACKET * 2,
        }.items():
            with self.subTest(name):
                self.assertEqual(verify(data), want)

    def test_other_files_have_no_verdict(self):
        for data in (b"", b"\n", b"{}", b"[]", b"null", b"<html>", b"\x1f\x8b\x08\0", b"\xff\xfe", PACKET[:100]):
            with self.subTest(data):
                self.assert_unreadable(data, "bad_input")

    def test_a_packet_that_lacks_any_line_is_not_valid(self):
        lines = PACKET.splitlines(True)
        for number, line in enumerate(lines):
            with self.subTest(number):
                self.assertNotEqual(verify(PACKET.replace(line, line[:-9] + b"\n"))["verdict"], "valid")

    def test_nesting(self):
        self.assertEqual(verify(PACKET + b"[" * 64 + b"]" * 64)["verdict"], "valid")
        self.assert_unreadable(PACKET + b"[" * 65 + b"]" * 65, "too_large")
        self.assert_unreadable(PACKET + b"prose\n" + b'{"a":' * 100_000, "too_large")

    def test_nesting_after_another_fault_is_skipped(self):
        for fault in (b"x", b'{"a":1,"a":', b'["\\ud800",', b'["\xff",', b"[1"):
            with self.subTest(fault):
                self.assertEqual(verify(PACKET + fault + b"[" * 100)["verdict"], "valid")

    def test_signatures(self):
        def with_signatures(total):
            extra = range(total - len(LINES[0]["signatures"]))
            copy = LINES[0] | {"signatures": [{"sig": base64.b64encode(bytes([n])).decode()} for n in extra]}
            return PACKET + json.dumps(copy).encode()

        self.assertEqual(verify(with_signatures(64))["verdict"], "valid")
        self.assert_unreadable(with_signatures(65), "too_large")

    def test_size(self):
        with mock.patch("countersign_verify._limits.FILE_BYTES", len(PACKET)):
            self.assertEqual(verify(PACKET)["verdict"], "valid")
            self.assert_unreadable(PACKET + b"\n", "too_large")

    def test_a_time_needs_a_zone(self):
        with self.assertRaisesRegex(InputError, "time zone"):
            Verifier(ROOT, at=datetime.fromisoformat("2027-01-04T10:01:10"))
