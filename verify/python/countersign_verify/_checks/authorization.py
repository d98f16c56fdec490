"""Checks 3 to 5, 7, 8 and 16: the action was within its binding, and was granted and claimed."""

from .. import _json
from .. import _limits as limits
from .._encodings import Id, format_time, id_of
from .._errors import require
from .._match import matches
from .._model import Certificate
from .chain import Chain
from .files import listed


def check_certificates(chain: Chain) -> None:
    used = [
        (judged.statement.says, judged.at.time)
        for judged in chain.judged()
        if isinstance(judged.statement.says, Certificate) and not judged.is_evidence
    ]
    for certificate, time in used:
        require(
            certificate.holds(time),
            "certificate_expired",
            f"the certificate of {certificate.principal} was not valid at {format_time(time)}",
        )
    roles: dict[Id, str] = {}
    for certificate, _ in used:
        role = roles.setdefault(certificate.key.id, certificate.role)
        require(role == certificate.role, "key_reused", f"one key serves as both {role} and {certificate.role}")


def check_action(chain: Chain) -> None:
    binding, action, actor = chain.binding.says, chain.action.says, chain.action.signer
    require(binding.enforcement != "off", "binding_off", f"the binding {binding.name} is off")
    require(action.tool in binding.tools, "tool_not_bound", f"the binding {binding.name} has no tool {action.tool}")
    require(
        actor.profile in chain.tool.profiles,
        "profile_not_allowed",
        f'the profile "{actor.profile}" may not use {action.tool}',
    )
    lacking = sorted(set(binding.qualified).difference(actor.qualifications))
    require(not lacking, "not_qualified", f"{actor.principal} is not qualified for {', '.join(lacking)}")
    require(matches(action.fields, binding.match), "outside_match", "the action's fields do not match the binding")
    require(not chain.tool.files or bool(listed(chain)), "statement_malformed", "its list of files breaks a rule")


def check_evidence(chain: Chain) -> bool:
    """Returns whether any evidence was required."""
    if chain.in_shadow:
        return False
    own = "principal:" + chain.action.signer.principal
    cited = {(item.subject, item.predicate_type, item.signer) for item in chain.grant.says.evidence}
    for needed in chain.binding.says.evidence:
        subject = chain.action.says.fields.get(needed.field)
        if chain.tool.files and needed.field == "artifact":
            subject = id_of(chain.action.says.fields.get("artifacts", "").encode())
        require(
            (subject, needed.predicate_type, needed.signer) in cited and needed.signer != own,
            "evidence_missing",
            f"the grant cites no evidence for {needed.name} from anyone but the actor",
        )
    return bool(chain.binding.says.evidence)


def check_grant(chain: Chain) -> None:
    grant = chain.grant.says
    is_for_tool = grant.gateway and grant.gateway == chain.tool.gateway
    require(is_for_tool, "grant_audience", "the grant is not for the tool's gateway")
    require(grant.seconds <= limits.WINDOW_SECONDS, "grant_window", "the grant lasts more than 5 minutes")
    require(grant.holds(chain.claim.says.time), "grant_window", "the claim was made outside the grant's window")


def check_claim(chain: Chain) -> None:
    claim, claimant, action = chain.claim.says, chain.claimant.says, chain.action.says
    is_gateway = claimant.role == "gateway_runtime" and claimant.principal == chain.tool.gateway
    require(is_gateway, "grant_audience", f"the claimant {claimant.principal} is not the tool's gateway")

    most = {chain.binding.id: chain.binding.says.max_effects}
    most |= {each.id: each.says.standing.max_effects for each in chain.decisions if each.says.standing}
    require([budget.id for budget in claim.budgets] == list(most), "budget_exceeded", "the claim has the wrong budgets")
    for budget in claim.budgets:
        within = 1 <= budget.count <= (most[budget.id] or limits.INT)
        require(within, "budget_exceeded", f"effect {budget.count} is outside the budget of {budget.id}")

    effect_key = None
    if names := chain.tool.effect_key:
        require(action.fields.keys() >= set(names), "effect_key_mismatch", "the action lacks a field of its effect key")
        effect_key = id_of(_json.canonical([action.tool, *(action.fields[name] for name in names)]))
    require(claim.effect_key == effect_key, "effect_key_mismatch", "the claim's effect key is not the action's")


def check_enforcement(chain: Chain) -> None:
    require(not chain.in_shadow, "not_enforced", "the binding was in shadow, so its gate was not enforced")
    require(not chain.grant.says.waived, "not_enforced", f"the grant waived {chain.grant.says.waived}")
