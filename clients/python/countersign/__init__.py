"""Runs an agent's tools only under a signed decision, and at most once.

The `countersign` program makes every decision. This package starts it and reads its answers.
"""

from ._answers import CountersignError, Kind, Refused, Result, Status, Waiting
from ._client import Countersign

__all__ = ["Countersign", "CountersignError", "Kind", "Refused", "Result", "Status", "Waiting"]
