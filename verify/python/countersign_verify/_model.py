"""The members of each statement and unsigned line, which _schema reads by these annotations.

A member with a default is optional.
"""

from dataclasses import dataclass, field
from typing import TypeAlias

from . import _limits as limits
from ._encodings import Checkpoint, Id, Time, id_of
from ._json import Json

Object: TypeAlias = dict[str, Json]

SEPARATIONS = ("logical", "process", "container", "network")  # lowest first
TRAIL_ITEM_BYTES = 8


@dataclass(frozen=True, kw_only=True)
class Digest:
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Subject:
    name: str
    digest: Digest


@dataclass(frozen=True, kw_only=True)
class Payload:
    _type: str
    predicate_type: str
    predicate: Object
    subject: tuple[Subject, ...]

    @property
    def is_in_toto(self) -> bool:
        return self._type == "https://in-toto.io/Statement/v1"


@dataclass(frozen=True, kw_only=True)
class Tip:
    hash: Id
    length: int


@dataclass(frozen=True, kw_only=True)
class Key:
    public: bytes
    scheme: str
    application: str = ""
    origin: str = ""
    rp_id: str = ""
    credential: str = ""

    @property
    def id(self) -> Id:
        return id_of(self.public)


@dataclass(frozen=True, kw_only=True)
class Window:
    not_before: Time
    not_after: Time

    @property
    def seconds(self) -> int:
        return self.not_after - self.not_before

    def holds(self, time: Time) -> bool:
        """Whether time is within it."""
        return self.not_before <= time + limits.SKEW_SECONDS and time < self.not_after


@dataclass(frozen=True, kw_only=True)
class Predicate:
    ext: Object | None = None


@dataclass(frozen=True, kw_only=True)
class RoleSigned(Predicate):
    signer: Id


@dataclass(frozen=True, kw_only=True)
class Root(Predicate):
    keys: tuple[Key, ...]
    threshold: int
    max_life: dict[str, int]
    origin: str
    version: int
    previous: Id | None = None
    journal: Tip | None = None

    def longest_life(self, role: str) -> int:
        """The most seconds that a certificate in that role may last."""
        if role == "log":
            return limits.LOG_CERTIFICATE_SECONDS
        return self.max_life.get("actor" if role == "assessor" else role, 0)


@dataclass(frozen=True, kw_only=True)
class Carried:
    payload: bytes
    signatures: tuple[bytes, ...]


@dataclass(frozen=True, kw_only=True)
class Job:
    rule: Carried
    attestor: Carried
    claims: dict[str, str]
    token: Id


@dataclass(frozen=True, kw_only=True)
class Certificate(Predicate, Window):
    root: Id
    key: Key
    role: str
    principal: str
    operator: str = ""
    human: bool = False
    owners: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    profile: str = ""
    acts_for: tuple[str, ...] = ()
    qualifications: tuple[str, ...] = ()
    job: Job | None = None

    @property
    def needs_version_2(self) -> bool:
        return self.job is not None


@dataclass(frozen=True, kw_only=True)
class Attachment:
    first: str
    shape: str
    stage: str


@dataclass(frozen=True, kw_only=True)
class Clause:
    name: str
    verdict: str
    when: str
    hard: bool = False


@dataclass(frozen=True, kw_only=True)
class Advisor:
    owner: str
    doctrine: tuple[Clause, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Gate:
    mode: str
    threshold: int
    groups: tuple[str, ...] = ()
    escalation: str = ""
    question: str = ""
    presence: str = ""
    standing: bool = False
    standing_only: bool = False
    doctrine: tuple[Clause, ...] = ()
    advisory: tuple[Advisor, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Requirement:
    field: str
    name: str
    predicate_type: str
    signer: str
    trust: Object | None = None


@dataclass(frozen=True, kw_only=True)
class Field:
    from_: str
    optional: bool = False
    path: bool = False


@dataclass(frozen=True, kw_only=True)
class Expectation:
    field: str = ""
    literal: str = ""


@dataclass(frozen=True, kw_only=True)
class Target:
    kind: str
    spec: Object | None = None


@dataclass(frozen=True, kw_only=True)
class Tool:
    class_: str
    profiles: tuple[str, ...]
    gateway: str = ""
    probe: str = ""
    consequence: str = ""
    effect: str = ""
    effect_key: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    protected: bool = False
    fields: dict[str, Field] = field(default_factory=dict)
    expect: dict[str, Expectation] = field(default_factory=dict)
    failure: dict[str, tuple[str, ...]] = field(default_factory=dict)
    files: bool = False
    formerly: tuple[str, ...] = ()
    target: Target | None = None


@dataclass(frozen=True, kw_only=True)
class Rule:
    equals: tuple[str, ...] = ()
    pattern: str = ""
    min: str = ""
    max: str = ""


@dataclass(frozen=True, kw_only=True)
class Limit:
    per: int
    sum: str = ""
    max: str = ""
    count: int = 0
    by: str = ""
    hard: bool = False


@dataclass(frozen=True, kw_only=True)
class Workload:
    issuer: str
    audience: str
    claims: dict[str, Rule]
    key_bound: bool = False
    life: int
    principal: str
    profile: str = ""
    acts_for: tuple[str, ...] = ()
    qualifications: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Binding(Predicate):
    root: Id
    policy: Id
    name: str
    owner: str
    version: str
    replaces: Id | None = None
    formerly: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    hosts: Id | None = None
    author: str = ""
    sandbox: str = ""
    attach: Attachment
    enforcement: str
    gate: Gate
    tools: dict[str, Tool]
    match: dict[str, Rule] = field(default_factory=dict)
    evidence: tuple[Requirement, ...] = ()
    qualified: tuple[str, ...] = ()
    max_duration: int = 0
    max_effects: int = 0
    combination: tuple[str, ...] = ()
    break_glass: bool = False
    packets: bool = False
    capabilities: tuple[str, ...] = ()
    stop: tuple[str, ...] = ()
    workload: Workload | None = None

    @property
    def needs_version_2(self) -> bool:
        in_a_tool = any(tool.failure or tool.formerly or tool.files for tool in self.tools.values())
        return bool(self.formerly or self.limits or self.workload) or in_a_tool


@dataclass(frozen=True, kw_only=True)
class Action(RoleSigned):
    tool: str
    work: str
    nonce: str
    fields: dict[str, str] = field(default_factory=dict)
    arguments: Id
    time: Time
    epoch: Id | None = None


@dataclass(frozen=True, kw_only=True)
class Standing:
    actor: str
    profile: str
    tool: str = ""
    match: dict[str, Rule] = field(default_factory=dict)
    max_effects: int = 0
    limits: tuple[Limit, ...] = ()
    example: Id | None = None
    private: Id | None = None


@dataclass(frozen=True, kw_only=True)
class Decision(RoleSigned, Window):
    verdict: str
    binding: Id
    work: str
    nonce: str
    action: Id | None = None
    standing: Standing | None = None
    combination: tuple[str, ...] = ()
    evidence: tuple[Id, ...] = ()
    doctrine: str = ""
    reason: str = ""
    epoch: Id | None = None
    visit: Id | None = None
    despite: tuple[Id, ...] = ()
    over: tuple[Id, ...] = ()

    @property
    def needs_version_2(self) -> bool:
        standing = self.standing
        return bool(
            self.despite or self.over or (standing and (standing.example or standing.private or standing.limits))
        )


@dataclass(frozen=True, kw_only=True)
class Evidence:
    digest: Id
    predicate_type: str
    signer: str
    subject: str
    certificate: Id | None = None


@dataclass(frozen=True, kw_only=True)
class Grant(RoleSigned, Window):
    action: Id
    binding: Id
    decisions: tuple[Id, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    gateway: str
    nonce: str
    waived: str = ""


@dataclass(frozen=True, kw_only=True)
class Budget:
    id: Id
    count: int


@dataclass(frozen=True, kw_only=True)
class Claim(RoleSigned):
    action: Id
    grant: Id
    claimant: Id
    index: int
    time: Time
    journal: Tip
    budgets: tuple[Budget, ...]
    effect_key: Id | None = None
    nonce: str


@dataclass(frozen=True, kw_only=True)
class ProbeRequest(RoleSigned, Window):
    action: Id
    binding: Id
    claim: Id
    probe: str
    nonce: str


@dataclass(frozen=True, kw_only=True)
class Observation(RoleSigned):
    request: Id
    reply: Id
    fields: dict[str, str] = field(default_factory=dict)
    version: str = ""
    time: Time
    separation: str


@dataclass(frozen=True, kw_only=True)
class Manifest(RoleSigned):
    action: Id
    binding: Id
    grant: Id
    claim: Id
    decisions: tuple[Id, ...] = ()
    request: Id | None = None
    observation: Id | None = None
    artifact: Id | None = None
    supersedes: Id | None = None
    dispatch: str
    outcome: str
    separation: str
    independence: str
    review: str
    reason: str = ""
    limitations: tuple[str, ...] = ()
    stopped_at: int = 0

    @property
    def needs_version_2(self) -> bool:
        return bool(self.stopped_at)


@dataclass(frozen=True, kw_only=True)
class Receipt(RoleSigned):
    manifest: Id
    index: int
    time: Time


@dataclass(frozen=True, kw_only=True)
class Head(RoleSigned):
    journal: Tip
    checkpoint: Checkpoint
    time: Time
    not_after: Time
    state: Id | None = None
    trail: bytes = b""

    @property
    def needs_version_2(self) -> bool:
        return bool(self.state or self.trail)

    @property
    def trail_by_length(self) -> dict[int, bytes]:
        """How the hash of each earlier tip in the trail begins, by that tip's length."""
        starts = range(0, len(self.trail), TRAIL_ITEM_BYTES)
        oldest = self.journal.length - len(starts)
        return {length: self.trail[start : start + TRAIL_ITEM_BYTES] for length, start in enumerate(starts, oldest)}


@dataclass(frozen=True, kw_only=True)
class Entry:
    type: str
    previous: Id | None = None
    op: str
    id: Id
    index: int
    time: Time
    target: Id | None = None
    cutoff: int = 0
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Proof:
    type: str
    hashes: tuple[bytes, ...]
    index: int
    size: int


@dataclass(frozen=True, kw_only=True)
class Excerpt:
    type: str
    buckets: tuple[tuple[Id, ...], ...]
    hashes: tuple[bytes, ...]
    shape: str


@dataclass(frozen=True, kw_only=True)
class Cosignature:
    name: str
    signature: bytes


@dataclass(frozen=True, kw_only=True)
class Cosigned:
    type: str
    cosignatures: tuple[Cosignature, ...]
    hashes: tuple[bytes, ...]
    signature: bytes
    signer: Id
    time: Time


KINDS: dict[type[Predicate], str] = {
    Root: "root",
    Certificate: "certificate",
    Binding: "binding",
    Action: "action",
    Decision: "decision",
    Grant: "grant",
    Claim: "claim",
    ProbeRequest: "probe-request",
    Observation: "observation",
    Manifest: "manifest",
    Receipt: "receipt",
    Head: "head",
}

# Every other kind has only version 1.
NEWEST_VERSIONS = {"binding": 2, "certificate": 2, "decision": 2, "manifest": 2, "head": 2}

# No packet rests on a change, so that kind is known, and never read.
KNOWN_KINDS = frozenset([*KINDS.values(), "change"])

ROLES: dict[type[RoleSigned], str] = {
    Action: "actor",
    Decision: "approval_authority",
    Grant: "grant_issuer",
    Claim: "server_attestor",
    ProbeRequest: "server_attestor",
    Observation: "outcome_probe",
    Manifest: "gateway_runtime",
    Receipt: "server_attestor",
    Head: "revocation_authority",
}
