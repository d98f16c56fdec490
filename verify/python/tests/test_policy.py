import base64
import codecs
import hashlib
import unittest

from countersign_verify import InputError
from countersign_verify._policy import read_policy


def key(name, fill, key_type=4, size=32):
    typed = bytes([key_type]) + bytes([fill]) * size
    id_ = hashlib.sha256(name.encode() + b"\n" + typed).hexdigest()[:8]
    return f"{name}+{id_}+{base64.b64encode(typed).decode()}"


A, B, C = key("a.example", 1), key("b.example", 0xFB), key("c.example", 3)  # B's base64 has a "+"
WITNESSES = f"witness a {A} https://a.example\nwitness b {B}\nwitness c {C}\n"
TWO_OF_THREE = f"# ours\n\n{WITNESSES}group\ttwo  2 a b c # enough\nquorum two\n"


def met_by(text, **times):
    policy = read_policy(text if isinstance(text, bytes) else text.encode())
    return policy.met_by({witness: times[witness.name] for witness in policy.witnesses if witness.name in times})


class PolicyTest(unittest.TestCase):
    def test_saving_changes_nothing(self):
        windows = TWO_OF_THREE.replace("\n", "\r\n")
        for name, data in {
            "as written": TWO_OF_THREE.encode(),
            "no last line feed": TWO_OF_THREE.rstrip().encode(),
            "CRLF": windows.encode(),
            "a mark": codecs.BOM_UTF8 + windows.encode(),
            "UTF-16 LE": codecs.BOM_UTF16_LE + windows.encode("utf-16-le"),
            "UTF-16 BE": codecs.BOM_UTF16_BE + windows.encode("utf-16-be"),
            "a comment in Latin-1": b"# Gr\xfc\xdfe\n" + TWO_OF_THREE.encode(),
        }.items():
            with self.subTest(name):
                self.assertEqual((met_by(data, a=1), met_by(data, a=1, c=2)), (None, 2))

    def test_the_quorum_is_met_when_its_last_needed_witness_cosigns(self):
        for count, time in (("any", 10), ("2", 20), ("02", 20), ("all", 30)):
            with self.subTest(count):
                self.assertEqual(met_by(f"{WITNESSES}group g {count} a b c\nquorum g", a=30, b=10, c=20), time)

    def test_one_key_under_two_names_counts_once(self):
        policy = f"{WITNESSES}witness twin {key('twin.example', 1)}\ngroup g 2 a twin b\nquorum g"
        self.assertIsNone(met_by(policy, a=1, twin=1))
        self.assertIsNone(met_by(policy, twin=1, b=1))
        self.assertEqual(met_by(policy, a=1, twin=1, b=2), 2)

    def test_a_member_of_two_groups_counts_in_the_first(self):
        groups = f"{WITNESSES}group x any a b\ngroup y any b c\n"
        self.assertIsNone(met_by(groups + "group g all x y\nquorum g", a=1, b=1))
        self.assertEqual(met_by(groups + "group g all x y\nquorum g", b=1, c=1), 1)
        self.assertIsNone(met_by(groups + "group g all x x\nquorum g", a=1, b=1))

    def test_the_deepest_policy(self):
        def nested(depth):
            groups = "".join(f"group g{n + 1} any g{n} g{n}\n" for n in range(depth))
            return f"witness g0 {A}\n{groups}quorum g{depth}"

        self.assertEqual(met_by(nested(254), g0=1), 1)
        with self.assertRaisesRegex(InputError, "256 lines"):
            met_by(nested(255))

    def test_a_log_line_pins_the_name_and_the_key(self):
        policy = read_policy(f"log {key('log.example', 9, key_type=1)}\n{TWO_OF_THREE}".encode())
        public, other = policy.logs[0].public, policy.witnesses[0].key.public
        self.assertTrue(policy.allows_log("log.example", public))
        self.assertFalse(policy.allows_log("other.example", public))
        self.assertFalse(policy.allows_log("log.example", other))

    def test_any_other_line_is_refused(self):
        for line in (
            "quorum a",
            f"Witness d {A}",
            f"witness d {A} url more",
            f"witness d\f{A}",
            f"witness a {A}",
            f"witness none {A}",
            f"witness d x{A}",
            f"witness d {A}=",
            f"witness d {key('', 1)}",
            f"witness d {key('é', 1)}",
            f"witness d {key('d', 1, key_type=1)}",
            f"witness d {key('d', 1, size=31)}",
            f"log {A}",
            "group g any",
            "group g any g",
            "group a any b",
            *(f"group g {count} a b" for count in ("0", "3", "+1", "\u0661", "9" * 5000)),
        ):
            with self.subTest(line[:80]), self.assertRaisesRegex(InputError, "^line 8: "):
                met_by(TWO_OF_THREE + line)

    def test_it_needs_a_quorum_that_is_already_defined(self):
        for text in ("", WITNESSES, WITNESSES + "quorum none", "quorum a\n" + WITNESSES):
            with self.subTest(text), self.assertRaises(InputError):
                met_by(text)

    def test_size(self):
        full = TWO_OF_THREE.ljust(1 << 20)
        self.assertEqual(met_by(full, a=1, b=1), 1)
        with self.assertRaisesRegex(InputError, "1 MiB"):
            met_by(full + " ")
