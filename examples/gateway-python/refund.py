"""A gateway for examples/refund. Usage: refund.py ACTION URL"""

import http.client
import json
import os
import subprocess
import sys
import urllib.parse
from typing import Any


def step(*args: str, stdin: str = "") -> str:
    """Runs one step, and ends with its exit code if it does not succeed."""
    done = subprocess.run(
        ["countersign", "grant", *args], input=stdin, stdout=subprocess.PIPE, encoding="utf-8", check=False
    )
    if done.returncode != 0:
        sys.exit(done.returncode)
    return done.stdout


def send(address: str, token: str, claim: dict[str, Any]) -> str:
    """Makes the one request. http.client neither retries nor follows redirects."""
    url = urllib.parse.urlsplit(address)
    connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = connect(url.netloc, timeout=30)
    try:
        connection.connect()
    except OSError:
        return "NOT_SENT"
    try:
        headers = {
            "Authorization": "Bearer " + token,
            "Content-Type": "application/json",
            "Idempotency-Key": claim["effectKey"],
        }
        connection.request("POST", url.path, json.dumps(claim["arguments"]), headers)
        status = connection.getresponse().status
    except (OSError, http.client.HTTPException):
        return "DISPATCH_UNKNOWN"
    return {200: "ACKNOWLEDGED", 422: "REJECTED"}.get(status, "DISPATCH_UNKNOWN")


action, address = sys.argv[1:]
token = os.environ["PAYMENTS_WRITE_TOKEN"]
grant = step("issue", action)
if json.loads(step("verify", "-", stdin=grant))["tool"] != "payments.refund":
    sys.exit("this gateway only refunds")
claim = step("claim", "-", stdin=grant)  # from here the action is spent
dispatch = send(address, token, json.loads(claim))
print(step("seal", "-", "--dispatch", dispatch, "-o", "refund.intoto.jsonl", stdin=claim), end="")
