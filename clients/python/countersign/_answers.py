"""What the program says, as values and errors."""

import json
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

T = TypeVar("T")

Kind = Literal["refused", "mistaken", "waiting", "unconfirmed", "incomplete", "unreachable"]

_KINDS: dict[int, Kind] = {
    1: "refused",
    2: "mistaken",
    3: "waiting",
    4: "unconfirmed",
    5: "incomplete",
    6: "unreachable",
}


class CountersignError(Exception):
    """A call that did not succeed. Its text is a sentence for a person or a model."""

    def __init__(
        self,
        message: str,
        kind: Kind = "unreachable",
        reason: str = "unavailable",
        action: str | None = None,
        approvers: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.reason = reason
        self.action = action
        self.approvers = approvers


class Waiting(CountersignError):  # noqa: N818 (it is a state, and no fault)
    """Nothing has run, and a decision or evidence that has yet to come would let it."""


class Refused(CountersignError):  # noqa: N818
    """A definite no."""


def mistaken(message: str) -> CountersignError:
    return CountersignError(message, "mistaken", "bad_input")


@dataclass(frozen=True)
class Status:
    """Where an action stands. Its `state` is waiting, ready or refused until it is spent."""

    action: str
    state: str
    condition: str
    reason: str | None
    message: str | None
    approvers: tuple[str, ...]


@dataclass(frozen=True)
class Result(Generic[T]):
    """A call that ran: now or, if `repeated`, earlier. What the host ran is only the actor's word."""

    action: str
    by: Literal["gateway", "host"]
    outcome: str
    repeated: bool
    reply: T


@dataclass(frozen=True)
class Ending:
    """How one run of the program ended."""

    code: int
    output: bytes
    complaints: bytes

    def check(self) -> None:
        """Raises the error that the exit code stands for, if any."""
        if self.code == 0:
            return
        said, kind = parse(self.output), _KINDS.get(self.code)
        message = said.get("message")
        if kind is None or not isinstance(message, str):
            raise self.odd()
        error = {"waiting": Waiting, "refused": Refused}.get(kind, CountersignError)
        raise error(message, kind, said.get("reason", ""), said.get("action"), tuple(said.get("approvers") or ()))

    def answer(self, *required: str) -> dict[str, Any]:
        self.check()
        said = parse(self.output)
        if not all(isinstance(said.get(name), str) for name in ("action", *required)):
            raise self.odd()
        return said

    def status(self) -> Status:
        said = self.answer("state", "condition")
        approvers = tuple(said.get("approvers") or ())
        return Status(
            said["action"], said["state"], said["condition"], said.get("reason"), said.get("message"), approvers
        )

    def result(self) -> Result[Any]:
        said = self.answer("by", "outcome")
        return Result(said["action"], said["by"], said["outcome"], said.get("repeated") is True, said.get("reply"))

    def odd(self) -> CountersignError:
        detail = self.complaints.decode(errors="replace").strip()[:1000]
        return CountersignError(f"countersign ended with status {self.code} and no answer. {detail}".strip())


def parse(line: bytes) -> dict[str, Any]:
    """Returns the object on a line, or an empty one if the line is anything else."""
    try:
        said = json.loads(line)
    except ValueError:
        return {}
    return said if isinstance(said, dict) else {}
