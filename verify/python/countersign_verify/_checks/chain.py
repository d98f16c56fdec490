"""Check 2: opens every statement from the receipt back to the action, and checks their links."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .. import _model as model
from .._encodings import Id, is_id
from .._errors import CheckError, require
from .._trust import Opened, Signed, Trust

_NO_TOOL = model.Tool(class_="", profiles=())


class Probing(NamedTuple):
    request: Signed[model.ProbeRequest]
    observation: Signed[model.Observation]


class Judged(NamedTuple):
    """A statement, with the point in the log at which it must hold."""

    statement: Opened[model.Predicate]
    at: model.Claim | model.Receipt
    is_evidence: bool = False


@dataclass(frozen=True, kw_only=True)
class Chain:
    action: Signed[model.Action]
    binding: Opened[model.Binding]
    decisions: list[Signed[model.Decision]]
    attesters: list[Opened[model.Certificate]]
    grant: Signed[model.Grant]
    claim: Signed[model.Claim]
    claimant: Opened[model.Certificate]
    probing: Probing | None
    manifest: Signed[model.Manifest]
    receipt: Signed[model.Receipt]

    @property
    def tool(self) -> model.Tool:
        return self.binding.says.tools.get(self.action.says.tool, _NO_TOOL)

    @property
    def in_shadow(self) -> bool:
        return self.binding.says.enforcement == "shadow"

    def judged(self) -> Iterator[Judged]:
        """Yields the authorization, and then the account."""
        claim = self.claim.says
        yield from _with_signers([self.action, self.binding, *self.decisions], claim)
        yield from (Judged(attester, claim, is_evidence=True) for attester in self.attesters)
        yield from _with_signers([self.grant, self.claim, self.claimant], claim)
        yield from _with_signers([*(self.probing or ()), self.manifest, self.receipt], self.receipt.says)


def _with_signers(statements: list[Opened[model.Predicate]], at: model.Claim | model.Receipt) -> Iterator[Judged]:
    for statement in statements:
        yield Judged(statement, at)
        if isinstance(statement, Signed):
            yield Judged(statement.certificate, at)


def check_signatures(trust: Trust, packet: Iterable[Id]) -> Chain:
    receipt = _receipt(trust, packet)
    manifest = trust.open(receipt.says.manifest, model.Manifest)
    probing = None
    if manifest.says.observation:
        observation = trust.open(manifest.says.observation, model.Observation)
        probing = Probing(trust.open(observation.says.request, model.ProbeRequest), observation)
    claim = trust.open(probing.request.says.claim if probing else manifest.says.claim, model.Claim)
    grant = trust.open(claim.says.grant, model.Grant)
    chain = Chain(
        action=trust.open(grant.says.action, model.Action),
        binding=trust.binding(grant.says.binding),
        decisions=[trust.open(decision, model.Decision) for decision in grant.says.decisions],
        attesters=list(_attesters(trust, grant.says)),
        grant=grant,
        claim=claim,
        claimant=trust.certificate(claim.says.claimant),
        probing=probing,
        manifest=manifest,
        receipt=receipt,
    )
    _check_links(chain)
    return chain


def _receipt(trust: Trust, packet: Iterable[Id]) -> Signed[model.Receipt]:
    receipts, errors = trust.open_each(packet, model.Receipt)
    sealed, actions = [], set()
    for receipt in receipts:
        try:
            actions.add(trust.open(receipt.says.manifest, model.Manifest).says.action)
            sealed.append(receipt)
        except CheckError as error:
            errors.append(error)
    if not sealed:
        require(errors, "statement_missing", "the packet has no receipt")
        raise min(errors, key=lambda error: (error.reason != "unsupported", error.reason))
    require(len(actions) == 1, "packet_ambiguous", f"the packet has receipts for {len(actions)} actions")
    return max(sealed, key=lambda receipt: (receipt.says.index, receipt.id))


def _attesters(trust: Trust, grant: model.Grant) -> Iterator[Opened[model.Certificate]]:
    for evidence in grant.evidence:
        if evidence.certificate:
            certificate = trust.certificate(evidence.certificate)
            _link(evidence.signer == "principal:" + certificate.says.principal, "the signer of the grant's evidence")
            yield certificate


def _link(holds: bool, what: str) -> None:
    require(holds, "link_mismatch", f"{what} does not fit the other statements")


def _check_links(chain: Chain) -> None:
    grant, claim, manifest, receipt = chain.grant.says, chain.claim.says, chain.manifest.says, chain.receipt.says
    _link(claim.action == grant.action, "the claim's action")
    if chain.probing:
        request = chain.probing.request
        _link(request.says.action == grant.action, "the probe request's action")
        _link(request.says.binding == grant.binding, "the probe request's binding")
        _link(manifest.request == request.id, "the manifest's request")
    _link(manifest.action == grant.action, "the manifest's action")
    _link(manifest.binding == grant.binding, "the manifest's binding")
    _link(manifest.grant == chain.grant.id, "the manifest's grant")
    _link(manifest.claim == chain.claim.id, "the manifest's claim")
    _link(manifest.decisions == grant.decisions, "the manifest's list of decisions")
    artifact = chain.action.says.fields.get("artifact")
    _link(manifest.artifact == (artifact if is_id(artifact) else None), "the manifest's artifact")
    _link(receipt.index > claim.index and receipt.time >= claim.time, "the receipt's place in the log")
