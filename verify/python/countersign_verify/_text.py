"""A report as text for a terminal."""

from collections.abc import Iterator

from ._custody import WORDS
from ._report import Action, Report


def visible(text: str) -> str:
    """Escapes whatever could move the cursor, start a line or reorder one."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def render(path: str, report: Report) -> str:
    return "\n".join(map(visible, _lines(path, report)))


def _lines(path: str, report: Report) -> Iterator[str]:
    verdict: str = report["verdict"]
    if "reason" in report:
        verdict += f" ({report['reason']}): {report['message']}"
    elif report.get("stale"):
        verdict += f" as of {report['asOf']}"
    yield f"{path}: {verdict}"
    if "custody" in report:
        yield f"  {WORDS[report['custody']]}"
    yield f"  {_witnesses(report)}"
    if "action" in report:
        yield ""
        if report["verdict"] != "valid":
            yield "  The packet says:"
        yield from (f"  {label:<14}{text}" for label, text in _facts(report["action"]))
    yield ""
    for check in report["checks"]:
        cause = f" ({check['reason']}): {check['message']}" if "reason" in check else ""
        yield f"  {check['name']:<14}{check['status'].replace('_', ' ')}{cause}"
    if "asOf" in report:
        yield ""
        yield f"  Revocations are known up to {report['asOf']}."


def _witnesses(report: Report) -> str:
    if witnessed := report.get("witnessed"):
        return f"witnessed by {', '.join(witnessed['by'])}, no later than {witnessed['noLaterThan']}"
    if any(check["name"] == "witnesses" and check["status"] == "failed" for check in report["checks"]):
        return "not witnessed as the policy asks"
    return "no witness was checked"


def _facts(action: Action) -> Iterator[tuple[str, str]]:
    binding = action["binding"]
    yield "action", f"{action['tool']} {action['id']}"
    files = action.get("files", [])
    yield from (("", f"{key} = {value}") for key, value in action["fields"].items() if not files or key != "artifacts")
    yield from (("file", "{name}: {outcome} ({dispatch}); {size} bytes, {digest}".format_map(file)) for file in files)
    yield "proposed", f"by {action['actor']} at {action['proposedAt']}, in the work {action['work']}"
    if job := action.get("job"):
        yield "job", f"under the rule {job['rule']}; the authority says that {job['issuer']} vouched for this"
        yield from (("", f"{name} = {value}") for name, value in job["claims"].items())
    glass = ", break-glass" if binding["breakGlass"] else ""
    yield "binding", f"{binding['name']} {binding['version']} of {binding['owner']} ({binding['enforcement']}{glass})"
    for decision in action["decisions"]:
        who, scope = "a person" if decision["human"] else "automated", "standing" if decision["standing"] else "exact"
        yield "decided", f"by {decision['approver']} ({who}, {scope}, {decision['scheme']}) at {decision['notBefore']}"
        if "reason" in decision:
            yield "", f"reason: {decision['reason']}"
    for evidence in action["evidence"]:
        yield "evidence", f"{evidence['predicateType']} on {evidence['subject']}, by {evidence['signer']}"
    yield "claimed", f"by {action['gateway']} at {action['claimedAt']}; dispatch {action['dispatch']}"
    if "probe" in action:
        yield "observed", f"by {action['probe']}; independence {action['independence']}"
        yield from (("", f"{name} = {value}") for name, value in action.get("observed", {}).items())
    yield "outcome", f"{action['outcome']}, sealed at {action['sealedAt']}"
    if "limitations" in action:
        yield "limitations", ", ".join(action["limitations"])
