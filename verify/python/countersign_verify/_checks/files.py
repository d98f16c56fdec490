"""The set of files that an action publishes."""

import re
from itertools import accumulate
from typing import NamedTuple

from .. import _limits as limits
from .chain import Chain

_SEGMENT = r"[\w.][\w.+~@= -]*(?<![. ])"
_NAME = re.compile(rf"{_SEGMENT}(?:/{_SEGMENT})*", re.ASCII)
_LINE = re.compile(r"(.+) (0|[1-9][0-9]{0,15}) (sha256:[0-9a-f]{64})")


class Listed(NamedTuple):
    name: str
    size: int
    digest: str


def listed(chain: Chain) -> list[Listed]:
    """The set, or nothing if the tool takes none or the list breaks a rule."""
    *lines, rest = chain.action.says.fields.get("artifacts", "").split("\n")
    if not chain.tool.files or rest or len(lines) > limits.FILES:
        return []
    files: list[Listed] = []
    taken: set[str] = set()
    for line in lines:
        found = _LINE.fullmatch(line)
        if not found or len(found[1]) > limits.FILE_NAME_BYTES or not _NAME.fullmatch(found[1]):
            return []
        file, folded = Listed(found[1], int(found[2]), found[3]), found[1].lower()
        collides = not taken.isdisjoint(accumulate(folded.split("/"), "{}/{}".format))
        if file.size >= 2**53 or collides or (files and folded < files[-1].name.lower()):
            return []
        taken.add(folded)
        files.append(file)
    return files
