"""A real home under the examples' policy, in a temporary working directory, and the people who decide in it."""

import contextlib
import json
import logging
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"

# Under unittest, asyncio reports every slow step.
logging.getLogger("asyncio").setLevel(logging.ERROR)


def operate(*args):
    env = {**os.environ, "COUNTERSIGN_PASSPHRASE": "only the people know this"}
    done = subprocess.run(["countersign", *args], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def create(policy=None):
    """Makes the home for one module of tests, and returns its root's fingerprint."""
    unittest.enterModuleContext(contextlib.chdir(unittest.enterModuleContext(tempfile.TemporaryDirectory())))
    # A key of her own saves unlocking one for each decision.
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "alice"], check=True)
    root = operate("init", "--encrypt", "--approver", "alice=alice.pub")
    Path("policy.yaml").write_text(policy or (EXAMPLES / "policy.yaml").read_text())
    operate("policy", "publish", "policy.yaml")
    Path("refunds.txt").touch()
    return root


def approve(action):
    operate("approve", action, "--key", "alice", "--yes")


def refuse(action):
    operate("refuse", action, "--key", "alice", "--reason", "Not this one")


def approve_all(orders):
    operate("approve", "--standing", "--binding", "refunds", "--match", f"order={orders}", "--key", "alice", "--yes")


def pending(order):
    listed = json.loads(operate("pending", "--json"))
    return [action["action"] for action in listed if action["fields"].get("order") == order]


def refunds(order):
    """Returns the amounts that were really refunded."""
    lines = map(str.split, Path("refunds.txt").read_text().splitlines())
    return [int(cents) for refunded, cents in lines if refunded == order]
