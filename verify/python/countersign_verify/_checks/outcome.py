"""What a dispatch record and an observation add up to, and check 17."""

from collections.abc import Iterator
from typing import NamedTuple

from .._errors import CheckError
from .chain import Chain
from .files import listed


class Write(NamedTuple):
    dispatch: str
    sight: str  # what the probe saw of it: y, p, n, f, or nothing


def writes_of(chain: Chain) -> list[Write]:
    """The action's one write, or that of each file of its set."""
    dispatch, stop = chain.manifest.says.dispatch, chain.manifest.says.stopped_at
    if not chain.tool.files:
        return [Write(dispatch, _sight(chain))]
    count = len(listed(chain))
    letters = chain.probing.observation.says.fields.get("artifacts", "") if chain.probing else ""
    if len(letters) != count or letters.strip("ypnf"):
        letters = ""
    return [
        Write(dispatch if stop in (0, i + 1) else "ACKNOWLEDGED" if i < stop else "NOT_SENT", letters[i : i + 1])
        for i in range(count)
    ]


def _sight(chain: Chain) -> str:
    if not chain.probing:
        return ""
    observed = chain.probing.observation.says.fields
    unmet = len(list(_differences(chain, observed)))
    if not unmet:
        return "y"
    if _final_failure(chain, observed):
        return "f"
    return "n" if unmet == len(chain.tool.expect) else "p"


def outcome_of_write(chain: Chain, write: Write) -> str:
    rejected = write.dispatch == "REJECTED"
    # In version 1, a rejection was final without a probe's look.
    believed = not chain.tool.probe or chain.manifest.envelope.header.version == 1
    if write.dispatch == "NOT_SENT" or (rejected and believed):
        return "failed"
    if not chain.tool.probe:
        return "unobserved"
    if write.sight == "y":
        return "confirmed"
    # A part of the effect is no absence of it, whatever the target answered.
    return "failed" if write.sight == "f" or (rejected and write.sight == "n") else "unresolved"


def outcome_of(chain: Chain) -> str:
    """The outcome that all the writes share. Half a set has none."""
    outcomes = {outcome_of_write(chain, write) for write in writes_of(chain)}
    return outcomes.pop() if len(outcomes) == 1 else "unresolved"


def fails_on_word(chain: Chain) -> bool:
    """Whether a write is failed only because of the dispatch record."""
    return any(
        outcome_of_write(chain, write) == "failed" != outcome_of_write(chain, Write("DISPATCH_UNKNOWN", write.sight))
        for write in writes_of(chain)
    )


def source_of(chain: Chain) -> str | None:
    """Whose word the outcome is, if anyone knows it."""
    outcome, dispatch = chain.manifest.says.outcome, chain.manifest.says.dispatch
    if outcome != outcome_of(chain) or outcome == "unresolved":
        return None
    if dispatch == "NOT_SENT":
        return "gateway"
    if not chain.tool.probe:
        return None if dispatch == "DISPATCH_UNKNOWN" else "target"
    seen_amiss = any(write.sight not in ("", "y") for write in writes_of(chain))
    return "target" if outcome == "failed" and not seen_amiss else "probe"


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
    if chain.tool.files:
        sights = "".join(write.sight for write in writes_of(chain))
        return f"the target has {sights.count('y')} of the {len(sights)} files as approved" if sights else None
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
