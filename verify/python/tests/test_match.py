import itertools
import re
import unittest

from countersign_verify._match import matches
from countersign_verify._model import Rule


def strings(alphabet, lengths):
    return ["".join(letters) for length in lengths for letters in itertools.product(alphabet, repeat=length)]


class MatchTest(unittest.TestCase):
    def test_every_short_pattern_agrees_with_a_regular_expression(self):
        values = strings("a/é", range(5))
        for pattern in strings("a/*|", range(1, 5)):
            expression = re.sub(r"\*+", lambda stars: "[^/]*" if stars[0] == "*" else ".*", pattern)
            got = [value for value in values if matches({"f": value}, {"f": Rule(pattern=pattern)})]
            self.assertEqual(got, [value for value in values if re.fullmatch(expression, value)], pattern)

    def test_bounds_are_exact(self):
        rules = {"f": Rule(min="0", max="100")}
        for value in ("0", "-0", "100.000", "99." + "9" * 50):
            self.assertTrue(matches({"f": value}, rules), value)
        for value in ("100." + "0" * 50 + "1", "-0.1", "01", "1.", "+1", "1e1", "1_0", "\u0661", "1\n", "NaN", ""):
            self.assertFalse(matches({"f": value}, rules), value)
