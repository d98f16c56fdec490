"""What a dispatch record and an observation add up to, and check 17."""

from collections.abc import Iterator

from .._errors import CheckError
from .chain import Chain


def outcome_of(chain: Chain, dispatch: str) -> str:
    rejected = dispatch == "REJECTED"
    # In version 1, a rejection was final without a probe's look.
    believed = not chain.tool.probe or chain.manifest.envelope.header.version == 1
    if dispatch == "NOT_SENT" or (rejected and believed):
        return "failed"
    if not chain.tool.probe:
        return "unobserved"
    if not chain.probing:
        return "unresolved"
    observed = chain.probing.observation.says.fields
    unmet = len(list(_differences(chain, observed)))
    if not unmet:
        return "confirmed"
    # A part of the effect is no absence of it, whatever the target answered.
    absent = rejected and unmet == len(chain.tool.expect)
    return "failed" if absent or _final_failure(chain, observed) else "unresolved"


def fails_on_word(chain: Chain) -> bool:
    """Whether the outcome is failed only because of the dispatch record."""
    failed = outcome_of(chain, chain.manifest.says.dispatch) == "failed"
    return failed and outcome_of(chain, "DISPATCH_UNKNOWN") != "failed"


def source_of(chain: Chain) -> str | None:
    """Whose word the outcome is, if anyone knows it."""
    outcome, dispatch = chain.manifest.says.outcome, chain.manifest.says.dispatch
    if outcome != outcome_of(chain, dispatch) or outcome == "unresolved":
        return None
    if dispatch == "NOT_SENT":
        return "gateway"
    if not chain.tool.probe:
        return None if dispatch == "DISPATCH_UNKNOWN" else "target"
    if not chain.probing:
        return "target"
    contradicted = outcome == "failed" and not any(_differences(chain, chain.probing.observation.says.fields))
    return "target" if contradicted else "probe"


def check_outcome(chain: Chain) -> None:
    outcome = chain.manifest.says.outcome
    if outcome != "confirmed":
        raise CheckError(f"outcome_{outcome}", _explain(chain))


def _differences(chain: Chain, observed: dict[str, str]) -> Iterator[str]:
    for name, expectation in chain.tool.expect.items():
        expected = chain.action.says.fields.get(expectation.field) if expectation.field else expectation.literal
        if expected is None:
            yield f"{name} should equal the field {expectation.field}, which the action lacks"
        elif name not in observed:
            yield f'{name} should be "{expected:.200}", and is absent'
        elif observed[name] != expected:
            yield f'{name} should be "{expected:.200}", and is "{observed[name]:.200}"'


def _final_failure(chain: Chain, observed: dict[str, str]) -> str | None:
    for name, values in chain.tool.failure.items():
        if observed.get(name) in values:
            return f'{name} is "{observed[name]:.200}", which the policy calls a final failure'
    return None


def _finding(chain: Chain) -> str | None:
    """What the probe found, if it looked."""
    if not chain.probing:
        return None
    observed = chain.probing.observation.says.fields
    unmet = "; ".join(_differences(chain, observed))
    if not unmet:
        return "the effect is there"
    if not observed:
        return "nothing of the effect is there"
    return _final_failure(chain, observed) or unmet


def _explain(chain: Chain) -> str:
    outcome, dispatch, found = chain.manifest.says.outcome, chain.manifest.says.dispatch, _finding(chain)
    if outcome == "unobserved":
        return f"the tool has no probe, so only the gateway's word ({dispatch}) says what happened"
    if outcome == "unresolved" and found:
        return f"the write ({dispatch}) is not confirmed: the probe found that {found}"
    if outcome == "unresolved":
        return f"no observation speaks for this write ({dispatch}), so it may or may not have landed"
    if dispatch == "NOT_SENT":
        return f"the gateway says that it never sent the write ({dispatch})"
    if found:
        return f"the write is recorded as failed ({dispatch}), and the probe found that {found}"
    return f"the target said that it did nothing ({dispatch}); that is its word, and no probe has looked"
