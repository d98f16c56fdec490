"""Verifies Countersign packets offline, as docs/format.md specifies.

Make a Verifier with the root's fingerprint, and call its verify method on each packet.
"""

from ._errors import InputError
from ._report import Report
from ._state import State
from ._verifier import Verifier

__all__ = ["InputError", "Report", "State", "Verifier"]
