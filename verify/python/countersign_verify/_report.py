"""The result of verifying a packet, in the shape that --json prints."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, Literal, NotRequired, TypedDict

from ._checks.chain import Chain
from ._checks.files import listed
from ._checks.outcome import outcome_of_write, source_of, writes_of
from ._custody import Custody
from ._encodings import format_time
from ._model import Standing

Verdict = Literal["invalid", "incomplete", "unconfirmed", "valid"]

EXIT_CODES: dict[Verdict, int] = {"invalid": 1, "incomplete": 5, "unconfirmed": 4, "valid": 0}  # gravest first

_MILDER: dict[str, Verdict] = {
    "unsupported": "incomplete",
    "journal_missing": "incomplete",
    "journal_incomplete": "incomplete",
    "journal_rolled_back": "incomplete",
    "head_stale": "incomplete",
    "head_revoked": "incomplete",
    "proof_missing": "incomplete",
    "witness_missing": "incomplete",
    "not_enforced": "unconfirmed",
    "outcome_failed": "unconfirmed",
    "outcome_unobserved": "unconfirmed",
    "outcome_unresolved": "unconfirmed",
}


class Check(TypedDict):
    name: str
    status: Literal["passed", "failed", "blocked", "not_run"]
    reason: NotRequired[str]
    message: NotRequired[str]


class Binding(TypedDict):
    id: str
    name: str
    version: str
    owner: str
    mode: str
    threshold: int
    enforcement: str
    breakGlass: bool


class Scope(TypedDict):
    """The class of actions that a standing decision admits. Only an audit checks its limits."""

    actor: str
    profile: str
    tool: NotRequired[str]
    match: NotRequired[dict[str, dict[str, Any]]]
    maxEffects: NotRequired[int]
    limits: NotRequired[list[dict[str, Any]]]


class Decision(TypedDict):
    id: str
    approver: str
    kind: Literal["exact", "standing", "automated"]
    human: bool
    scheme: str
    standing: bool
    notBefore: str
    notAfter: str
    reason: NotRequired[str]
    doctrine: NotRequired[str]
    scope: NotRequired[Scope]
    use: NotRequired[int]


class Evidence(TypedDict):
    digest: str
    predicateType: str
    signer: str
    subject: str


class Job(TypedDict):
    """That the issuer made these claims is the authority's word."""

    rule: str
    issuer: str
    claims: dict[str, str]


class File(TypedDict):
    name: str
    size: int
    digest: str
    dispatch: str
    outcome: str


class Action(TypedDict):
    id: str
    tool: str
    work: str
    fields: dict[str, str]
    artifact: NotRequired[str]
    files: NotRequired[list[File]]
    actor: str
    job: NotRequired[Job]
    proposedAt: str
    binding: Binding
    decisions: list[Decision]
    evidence: list[Evidence]
    gateway: str
    claimedAt: str
    sealedAt: str
    probe: NotRequired[str]
    observed: NotRequired[dict[str, str]]
    dispatch: str
    outcome: str
    source: NotRequired[str]
    independence: str
    review: str
    limitations: NotRequired[list[str]]


class Witnessed(TypedDict):
    by: list[str]
    noLaterThan: str


class Report(TypedDict):
    """A packet's result. It has an action whenever the signatures hold, so look at the verdict first."""

    verdict: Verdict
    reason: NotRequired[str]
    message: NotRequired[str]
    custody: NotRequired[Custody]
    checks: list[Check]
    asOf: NotRequired[str]
    stale: NotRequired[bool]
    witnessed: NotRequired[Witnessed]
    action: NotRequired[Action]


def gravity(verdict: Verdict) -> int:
    return -list(EXIT_CODES).index(verdict)


def conclude(checks: list[Check]) -> Report:
    failed = [(_MILDER.get(check["reason"], "invalid"), check) for check in checks if check["status"] == "failed"]
    if not failed:
        return Report(verdict="valid", checks=checks)
    verdict, check = max(failed, key=lambda failure: gravity(failure[0]))
    return Report(verdict=verdict, reason=check["reason"], message=check["message"], checks=checks)


def describe(chain: Chain) -> Action:
    action, binding, manifest = chain.action.says, chain.binding.says, chain.manifest.says
    described = Action(
        id=chain.action.id,
        tool=action.tool,
        work=action.work,
        fields=dict(action.fields),
        actor=chain.action.signer.principal,
        proposedAt=format_time(action.time),
        binding=Binding(
            id=chain.binding.id,
            name=binding.name,
            version=binding.version,
            owner=binding.owner,
            mode=binding.gate.mode,
            threshold=binding.gate.threshold,
            enforcement=binding.enforcement,
            breakGlass=binding.break_glass,
        ),
        decisions=list(_decisions(chain)),
        evidence=[
            Evidence(digest=item.digest, predicateType=item.predicate_type, signer=item.signer, subject=item.subject)
            for item in chain.grant.says.evidence
        ],
        gateway=chain.claimant.says.principal,
        claimedAt=format_time(chain.claim.says.time),
        sealedAt=format_time(chain.receipt.says.time),
        dispatch=manifest.dispatch,
        outcome=manifest.outcome,
        independence=manifest.independence,
        review=manifest.review,
    )
    if manifest.artifact:
        described["artifact"] = manifest.artifact
    if files := listed(chain):
        described["files"] = [
            File(name=name, size=size, digest=digest, dispatch=write.dispatch, outcome=outcome_of_write(chain, write))
            for (name, size, digest), write in zip(files, writes_of(chain), strict=True)
        ]
    if chain.probing:
        described["probe"] = chain.probing.observation.signer.principal
        if observed := chain.probing.observation.says.fields:
            described["observed"] = dict(observed)
    if source := source_of(chain):
        described["source"] = source
    if manifest.limitations:
        described["limitations"] = list(manifest.limitations)
    actor = chain.action.certificate
    if actor.carried and actor.says.job and (workload := actor.carried[0].says.workload):
        described["job"] = Job(rule=actor.carried[0].says.name, issuer=workload.issuer, claims=actor.says.job.claims)
    return described


def _decisions(chain: Chain) -> Iterator[Decision]:
    for decision in chain.decisions:
        signer, says = decision.signer, decision.says
        described = Decision(
            id=decision.id,
            approver=signer.principal,
            kind="automated" if not signer.human else "standing" if says.standing else "exact",
            human=signer.human,
            scheme=signer.key.scheme,
            standing=says.standing is not None,
            notBefore=format_time(says.not_before),
            notAfter=format_time(says.not_after),
        )
        if says.reason:
            described["reason"] = says.reason
        if says.doctrine:
            described["doctrine"] = says.doctrine
        if says.standing:
            described["scope"] = _scope(says.standing)
            if use := next((budget.count for budget in chain.claim.says.budgets if budget.id == decision.id), 0):
                described["use"] = use
        yield described


def _scope(standing: Standing) -> Scope:
    scope = Scope(actor=standing.actor, profile=standing.profile)
    if standing.tool:
        scope["tool"] = standing.tool
    if standing.match:
        scope["match"] = {name: _stated(asdict(rule)) for name, rule in standing.match.items()}
    if standing.max_effects:
        scope["maxEffects"] = standing.max_effects
    if standing.limits:
        scope["limits"] = [{"per": limit.per} | _stated(asdict(limit)) for limit in standing.limits]
    return scope


def _stated(members: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the members that are empty, as the format does."""
    return {name: list(value) if isinstance(value, tuple) else value for name, value in members.items() if value}
