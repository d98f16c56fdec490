"""Opens statements under the versions of the root: "Opening a statement"."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ._encodings import Id
from ._envelope import Envelope
from ._errors import CheckError, require
from ._files import Lines
from ._match import matches
from ._model import KINDS, KNOWN_KINDS, ROLES, Binding, Carried, Certificate, Job, Predicate, RoleSigned, Root
from ._payloads import P

P_co = TypeVar("P_co", bound=Predicate, covariant=True)
R = TypeVar("R", bound=RoleSigned)


@dataclass(frozen=True)
class Opened(Generic[P_co]):
    """An authentic, well-formed statement."""

    envelope: Envelope
    says: P_co
    # The rule and the attestor of a job's certificate.
    carried: "tuple[Opened[Binding], Opened[Certificate]] | None" = field(default=None, kw_only=True)

    @property
    def id(self) -> Id:
        return self.envelope.id

    def __str__(self) -> str:
        return str(self.envelope)


@dataclass(frozen=True)
class Signed(Opened[P_co]):
    """One that a certified key signed."""

    certificate: Opened[Certificate]

    @property
    def signer(self) -> Certificate:
        return self.certificate.says


def _job_of(envelope: Envelope) -> Job | None:
    """Returns None also for a certificate that is not well formed."""
    try:
        return envelope.read(Certificate).job
    except CheckError:
        return None


def _uncarry(carried: Carried) -> Envelope:
    return Envelope(carried.payload, frozenset(carried.signatures))


@dataclass(frozen=True)
class Trust:
    lines: Lines
    roots: dict[Id, Root]  # oldest first

    @property
    def newest_root(self) -> Id:
        return next(reversed(self.roots))

    @property
    def origin(self) -> str:
        return self.roots[self.newest_root].origin

    def certificate(self, id_: Id) -> Opened[Certificate]:
        return self._certificate(self.lines.get(id_))

    def _certificate(self, envelope: Envelope) -> Opened[Certificate]:
        require(envelope.is_a(Certificate), "link_mismatch", f"{envelope} is cited as a certificate")
        if job := _job_of(envelope):
            certificate = envelope.read(Certificate)
            carried = self._under_rule(envelope, certificate, job)
        else:
            certificate, carried = self._root_signed(envelope, Certificate), None
        require(
            certificate.seconds <= self.roots[certificate.root].longest_life(certificate.role),
            "certificate_too_long",
            f"the certificate of {certificate.principal} lasts longer than the root allows",
        )
        return Opened(envelope, certificate, carried=carried)

    def _under_rule(
        self, envelope: Envelope, says: Certificate, job: Job
    ) -> tuple[Opened[Binding], Opened[Certificate]]:
        require(says.root in self.roots, "root_mismatch", f"{envelope} is not under the pinned root")
        carried = _uncarry(job.rule)
        require(carried.is_a(Binding), "link_mismatch", f"{carried} is cited as a job's rule")
        rule = Opened(carried, self._root_signed(carried, Binding))
        if (workload := rule.says.workload) is None:
            raise CheckError("link_mismatch", f"{rule} is cited as a job's rule")

        attestor = self._certificate(_uncarry(job.attestor))
        signer = attestor.says
        require(envelope.signed_by(signer.key), "signature_invalid", f"{signer.principal} did not sign {envelope}")
        require(signer.role == "server_attestor", "role_mismatch", f"{envelope} is signed in the role {signer.role}")
        require(signer.holds(says.not_before), "certificate_expired", f"{signer.principal} was not certified then")

        terms = (workload.principal, workload.profile, workload.acts_for, workload.qualifications)
        on_terms = (says.principal, says.profile, says.acts_for, says.qualifications) == terms
        more = says.role != "actor" or says.human or says.owners or says.groups or says.operator
        require(on_terms and not more, "role_mismatch", f"{envelope} is not for the actor that its rule names")
        require(matches(job.claims, workload.claims), "outside_match", f"{rule} does not admit this job")
        require(says.seconds <= workload.life, "certificate_too_long", f"{envelope} lasts longer than its rule allows")
        return rule, attestor

    def binding(self, id_: Id) -> Opened[Binding]:
        envelope = self._get(id_, Binding)
        return Opened(envelope, self._root_signed(envelope, Binding))

    def open(self, id_: Id, kind: type[R]) -> Signed[R]:
        envelope = self._get(id_, kind)
        if envelope.header.signer is None:
            raise CheckError("statement_malformed", f"{envelope} names no signer")
        certificate = self.certificate(envelope.header.signer)
        signer = certificate.says
        require(envelope.signed_by(signer.key), "signature_invalid", f"{signer.principal} did not sign {envelope}")
        require(signer.role == ROLES[kind], "role_mismatch", f"{envelope} is signed in the role {signer.role}")
        return Signed(envelope, envelope.read(kind), certificate)

    def open_each(self, ids: Iterable[Id], kind: type[R]) -> tuple[list[Signed[R]], list[CheckError]]:
        """Returns those of that kind that open, and why the others of that kind do not."""
        opened, errors = [], []
        for id_ in sorted(ids):
            if self.lines.get(id_).is_a(kind):
                try:
                    opened.append(self.open(id_, kind))
                except CheckError as error:
                    errors.append(error)
        return opened, errors

    def _get(self, id_: Id, kind: type[Predicate]) -> Envelope:
        envelope = self.lines.get(id_)
        found = envelope.header.kind
        require(
            found is None or found in KNOWN_KINDS, "unsupported", f"{envelope} is of a kind unknown to this release"
        )
        require(envelope.is_a(kind), "link_mismatch", f"{envelope} is cited as the {KINDS[kind]}")
        return envelope

    def _root_signed(self, envelope: Envelope, kind: type[P]) -> P:
        if envelope.header.root is None or envelope.header.root not in self.roots:
            raise CheckError("root_mismatch", f"{envelope} is not under the pinned root")
        signed = envelope.meets_threshold(self.roots[envelope.header.root])
        require(signed, "signature_invalid", f"too few of the root's keys signed {envelope}")
        return envelope.read(kind)
