import hashlib
import unittest

from countersign_verify import _tree as tree
from countersign_verify._model import Excerpt

ID = "sha256:" + "ab" * 32
HASH = b"\7" * 32
TO_FIRST = "n" * 49 + "b" + "e" * 48  # the left half, with one bucket at the first position


def excerpt(shape, buckets=(), hashes=()):
    return Excerpt(type="urn:countersign:excerpt:v1", shape=shape, buckets=buckets, hashes=hashes)


def state_of(sound):
    return "sha256:" + tree.unfold(sound)[0].hex()


class TreeTest(unittest.TestCase):
    def test_the_top_hash(self):
        want = hashlib.sha256(b"\0" + b"\xab" * 32).digest()
        for right in [bytes(32)] * 48 + [HASH]:
            want = hashlib.sha256(b"\1" + want + right).digest()
        top, view = tree.unfold(excerpt(TO_FIRST + "h", ((ID,),), (HASH,)))
        self.assertEqual((top, view.buckets), (want, {tree.FIRST: (ID,)}))

    def test_what_is_left_out_is_not_covered_until_another_excerpt_shows_it(self):
        left, right = excerpt("neh", hashes=(bytes(32),)), excerpt("nhe", hashes=(bytes(32),))
        for excerpts, want in (([left], (True, False)), ([right], (False, True)), ([left, right], (True, True))):
            view = tree.view_of(state_of(left), excerpts)
            self.assertEqual((view.covers(tree.published(ID)), view.covers(tree.revoked(ID))), want)

    def test_an_excerpt_of_another_tree_covers_nothing(self):
        self.assertFalse(tree.view_of(ID, [excerpt("e")]).covers(tree.FIRST))

    def test_unsound_excerpts(self):
        for name, unsound in {
            "no letter": excerpt(""),
            "an unknown letter": excerpt("E"),
            "half a subtree": excerpt("ne"),
            "a letter left over": excerpt("ee"),
            "a hash left over": excerpt("e", hashes=(HASH,)),
            "a bucket left over": excerpt("e", ((ID,),)),
            "an empty bucket left over": excerpt("e", ((),)),
            "no hash": excerpt("h"),
            "no bucket": excerpt(TO_FIRST + "e"),
            "an empty bucket": excerpt(TO_FIRST + "e", ((),)),
            "a bucket too high": excerpt("n" * 48 + "b" + "e" * 48, ((ID,),)),
            "halves too low": excerpt("n" * 50 + "e" * 51),
            "endless halves": excerpt("n" * 100_000),
        }.items():
            with self.subTest(name):
                self.assertRaises(ValueError, tree.unfold, unsound)
                self.assertEqual(tree.view_of(state_of(excerpt("e")), [unsound]), tree.View())
