"""The conformance suite, and a way to run the command."""

import io
import json
import tempfile
import unittest
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from countersign_verify import _cli

PROJECT = Path(__file__).resolve().parents[1]
SUITE = PROJECT.parents[1] / "testdata" / "conformance"
CASES = {case["name"]: case for case in json.loads((SUITE / "cases.json").read_bytes())["cases"]}
ROOT, AT = CASES["plain"]["root"], CASES["plain"]["at"]
PLAIN = SUITE / CASES["plain"]["packet"]


class Result(NamedTuple):
    exit: int
    stdout: str
    stderr: str

    @property
    def report(self):
        return json.loads(self.stdout)


def run(*args):
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        code = _cli.run([str(arg) for arg in args])
    return Result(code, stdout.getvalue(), stderr.getvalue())


def arguments(name):
    """A case's arguments, but for its state."""
    case = CASES[name]
    args = [SUITE / case["packet"], "--root", case["root"], "--at", case["at"]]
    for member, flag in (("journal", "--journal"), ("artifact", "--artifact"), ("witnessPolicy", "--witness-policy")):
        if member in case:
            args += [flag, SUITE / case[member]]
    return args + ["--allow-stale"] * case.get("allowStale", False)


class FolderTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, data):
        path = self.folder / name
        path.write_bytes(data)
        return path
