import os
import unittest
from pathlib import Path

from countersign_verify import _json


class JsonTest(unittest.TestCase):
    def test_refuses_what_python_would_take(self):
        for data in (b"NaN", b"-Infinity", b'{"a":1,"\\u0061":2}', b'"\\ud800"', b'"\\udc00\\ud800"', b"\xef\xbb\xbf1"):
            with self.subTest(data), self.assertRaises(ValueError):
                _json.parse(data)

    def test_surrogate_pairs_and_backslashes(self):
        self.assertEqual(_json.parse(rb'["\ud83d\ude00","\\ud800"]'), ["\U0001f600", "\\ud800"])

    def test_deep_values_are_still_checked(self):
        self.assertIsInstance(_json.parse(b"[" * 10_000 + b"]" * 10_000), list)
        for data in (b"[" * 10_001 + b"]" * 10_001, b"[" * 500 + b"x" + b"]" * 500):
            with self.assertRaises(ValueError):
                _json.parse(data)

    def test_canonical_numbers(self):
        given = b"[-0,1.0,1e2,1e20,1e21,0.000001,1e-7,9007199254740993]"
        want = b"[0,1,100,100000000000000000000,1e+21,0.000001,1e-7,9007199254740992]"
        self.assertEqual(_json.canonical(_json.parse(given)), want)

    def test_canonical_order_is_that_of_utf_16(self):
        self.assertEqual(
            _json.canonical({"\ufb33": True, "\U0001f600": None}).decode(), '{"\U0001f600":null,"\ufb33":true}'
        )

    @unittest.skipUnless("COUNTERSIGN_VECTORS" in os.environ, "COUNTERSIGN_VECTORS is not set")
    def test_published_vectors(self):
        folder = Path(os.environ["COUNTERSIGN_VECTORS"], "jcs")
        inputs = list((folder / "input").iterdir())
        self.assertTrue(inputs)
        for path in inputs:
            with self.subTest(path.name):
                want = (folder / "output" / path.name).read_bytes()
                self.assertEqual(_json.canonical(_json.parse(path.read_bytes())), want)
