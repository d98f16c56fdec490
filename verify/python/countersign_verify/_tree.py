"""The journal's tree: where an entry belongs in it, and what an excerpt shows of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NewType

from ._encodings import Id, digest_of, sha256
from ._model import Entry, Excerpt

# A 1, and then the bits that lead to a subtree from the top. So the halves of n are 2n and 2n + 1.
Node = NewType("Node", int)

DEPTH = 49
FIRST = Node(1 << DEPTH)

_TOP = Node(1)
_EMPTY = bytes(32)


def published(id_: Id) -> Node:
    return Node(FIRST | int.from_bytes(digest_of(id_)[:6]))


def revoked(id_: Id) -> Node:
    return Node(published(id_) | 1 << (DEPTH - 1))


def positions_of(entry: Entry) -> list[Node]:
    targets = [entry.target] if entry.target else []
    match entry.op:
        case "root" | "restore":
            return [FIRST]
        case "certificate":
            return [published(entry.id)]
        case "binding":
            return [published(id_) for id_ in (entry.id, *targets)]
        case "retire":
            return [published(id_) for id_ in targets]
        case "revoke":
            return [revoked(id_) for id_ in targets]
    return []


@dataclass
class View:
    """What is known of one tree."""

    buckets: dict[Node, tuple[Id, ...]] = field(default_factory=dict)
    empty: set[Node] = field(default_factory=set)

    def covers(self, position: Node) -> bool:
        return position in self.buckets or any(position >> up in self.empty for up in range(DEPTH + 1))


def view_of(state: Id, excerpts: Iterable[Excerpt]) -> View:
    """Joins the sound excerpts whose top hash is state."""
    joined = View()
    for excerpt in excerpts:
        try:
            top, view = unfold(excerpt)
        except ValueError:
            continue
        if top == digest_of(state):
            joined.buckets |= view.buckets
            joined.empty |= view.empty
    return joined


def unfold(excerpt: Excerpt) -> tuple[bytes, View]:
    """Returns an excerpt's top hash and what it shows, or raises ValueError if it is not sound."""
    letters, buckets, hashes = iter(excerpt.shape), iter(excerpt.buckets), iter(excerpt.hashes)
    view = View()

    def subtree(node: Node) -> bytes:
        match next(letters, None):
            case "n" if node < FIRST:
                return sha256(b"\1" + subtree(Node(2 * node)) + subtree(Node(2 * node + 1)))
            case "b" if node >= FIRST and (bucket := next(buckets, None)):
                view.buckets[node] = bucket
                return sha256(b"\0" + b"".join(map(digest_of, bucket)))
            case "e":
                view.empty.add(node)
                return _EMPTY
            case "h" if left_out := next(hashes, None):
                return left_out
        raise ValueError("a letter is out of place, or a letter, bucket or hash is missing")

    top = subtree(_TOP)
    if any(next(rest, None) is not None for rest in (letters, buckets, hashes)):
        raise ValueError("a letter, bucket or hash is left over")
    return top, view
