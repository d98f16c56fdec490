"""The log: an RFC 6962 tree."""

from . import _json
from ._encodings import Id, Time, format_time, sha256


def leaf_data(kind: str, id_: Id, time: Time) -> bytes:
    return _json.canonical({"id": id_, "kind": kind, "time": format_time(time)})


def tree_hash(leaf: bytes, index: int, size: int, path: tuple[bytes, ...]) -> bytes | None:
    """Returns the tree hash that an audit path leads to, or None if it has the wrong shape."""
    if not 0 <= index < size:
        return None
    sibling_is_left = []
    node, last = index, size - 1
    while last:
        if node % 2 or node < last:  # otherwise it is the last of its level, and has no sibling
            sibling_is_left.append(node % 2 == 1)
        node, last = node // 2, last // 2
    if len(sibling_is_left) != len(path):
        return None
    digest = sha256(b"\0" + leaf)
    for is_left, sibling in zip(sibling_is_left, path, strict=True):
        digest = sha256(b"\1" + (sibling + digest if is_left else digest + sibling))
    return digest
