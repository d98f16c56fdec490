"""Check 6: each decision, and then their quorum."""

from .._errors import CheckError, require
from .._match import matches
from .._model import Certificate, Decision
from .._signatures.webauthn import Presence
from .._trust import Signed
from .chain import Chain

_PRESENCE = {"touch": Presence.TOUCH, "verified": Presence.VERIFIED}


def check_decisions(chain: Chain) -> bool:
    """Returns whether the decisions were held against the gate."""
    for signed in chain.decisions:
        decision, name = signed.says, signed.signer.principal
        require(decision.binding == chain.binding.id, "decision_old_binding", f"{name} decided under another binding")
        _check_approver(chain, signed.signer)
        if decision.verdict == "admit":
            _check_admission(chain, signed)
        require(_covers(chain, decision), "decision_mismatch", f"the decision of {name} is not for this action")
        require(decision.verdict == "admit", "action_refused", f"the verdict of {name} is {decision.verdict}")
        in_force = decision.holds(chain.claim.says.time)
        require(in_force, "decision_expired", f"the decision of {name} was not in force at the claim")
    if chain.in_shadow:
        return False
    _check_quorum(chain)
    return True


def _check_approver(chain: Chain, approver: Certificate) -> None:
    binding, actor, name = chain.binding.says, chain.action.signer, approver.principal
    gate = binding.gate
    decides = binding.owner in approver.owners or "*" in approver.owners
    require(decides, "approver_not_eligible", f"{name} does not decide for {binding.owner}")
    is_other = name != actor.principal and name not in actor.acts_for
    require(is_other, "self_approval", f"{name} is the actor, or someone whom it acts for")
    require(approver.human or gate.mode != "accountable-human", "human_required", f"{name} is not a person")
    resolves = gate.escalation and gate.escalation in approver.groups
    if approver.human and not resolves:
        require(gate.mode != "doctrine", "approver_not_eligible", f"doctrine decides at this gate, and not {name}")
        in_group = not gate.groups or not set(gate.groups).isdisjoint(approver.groups)
        require(in_group, "approver_not_eligible", f"{name} is in none of the gate's groups")


def _check_admission(chain: Chain, signed: Signed[Decision]) -> None:
    binding, decision, name = chain.binding.says, signed.says, signed.signer.principal
    require(decision.action or binding.gate.standing, "decision_mismatch", "the gate takes no standing decisions")
    require(
        not binding.max_duration or decision.seconds <= binding.max_duration,
        "decision_too_long",
        f"the decision of {name} lasts longer than the binding allows",
    )
    if not signed.signer.human:
        return
    require(
        decision.combination == binding.combination,
        "combination_unnamed",
        f"the decision of {name} does not name the binding's combination",
    )
    if needed := binding.gate.presence:
        shown = signed.envelope.presence(signed.signer.key) or Presence.NONE
        require(shown >= _PRESENCE[needed], "presence_required", f'the signature of {name} does not show "{needed}"')


def _covers(chain: Chain, decision: Decision) -> bool:
    action, actor, standing = chain.action.says, chain.action.signer, decision.standing
    if decision.work != action.work:
        return False
    if standing is None:
        return decision.action == chain.action.id
    return (
        (standing.actor, standing.profile) == (actor.principal, actor.profile)
        and standing.tool in ("", action.tool)
        and matches(action.fields, standing.match)
    )


def _check_quorum(chain: Chain) -> None:
    binding, gate = chain.binding.says, chain.binding.says.gate
    approvers = [decision.signer for decision in chain.decisions]
    automated = not all(approver.human for approver in approvers)
    needs_human = gate.mode == "accountable-human" or chain.tool.protected or binding.break_glass or binding.combination
    if automated and not needs_human:
        return
    people: list[Certificate] = []
    for approver in approvers:
        if approver.human and not any(_same_person(approver, kept) for kept in people):
            people.append(approver)
    if automated and not people:
        raise CheckError("human_required", "the action needs a person's decision, and has only an automated one")
    require(len(people) >= gate.threshold, "approval_missing", f"{len(people)} of {gate.threshold} people approved")
    require(_seated(gate.groups, people), "approval_missing", "the gate needs a different person from each group")


def _same_person(one: Certificate, other: Certificate) -> bool:
    return one.principal == other.principal or one.key.public == other.key.public


def _seated(groups: tuple[str, ...], people: list[Certificate]) -> bool:
    """Whether each group can have a person of its own: a bipartite matching, by augmenting paths."""
    seats: dict[str, str] = {}  # the group of each principal who has one

    def fill(group: str, asked: set[str]) -> bool:
        for person in people:
            if person.principal not in asked and group in person.groups:
                asked.add(person.principal)
                if person.principal not in seats or fill(seats[person.principal], asked):
                    seats[person.principal] = group
                    return True
        return False

    return all(fill(group, set()) for group in groups)
