# Ideate, plan, build, review, ship: the flow of GPP's Annex C.
conformance: {gpp: "0.19", profile: enforced}

scopes:
  - id: platform
    classes: [read, write-internal, write-source, authority, irreversible]
    principals: [product-owner, build-lead, release-manager]
    escalation: owners
    doctrine:
      - id: frozen-releases
        hard: true
        verdict: refuse
        when: tool == "git.merge" && fields.base.startsWith("release/")
      - id: reviewed-plan
        gates: [start-build]
        verdict: admit
        when: '"plan-reviewed" in evidence'
      - id: reading
        gates: [read]
        verdict: admit
        when: class == "read"

  - id: craft # advises, and owns nothing
    doctrine:
      - id: hotfix
        verdict: hold
        when: work.startsWith("hotfix-")

# Each is about the digest in the action's field "artifact".
evidence:
  - {id: design-reviewed, predicate_type: "https://example.com/review/v1", signer: design-reviewer}
  - {id: plan-reviewed, predicate_type: "https://example.com/review/v1", signer: plan-reviewer}
  - {id: tests-passed, predicate_type: "https://in-toto.io/attestation/test-result/v0.1", signer: ci}
  - {id: accepted, predicate_type: "https://example.com/acceptance/v1", signer: acceptance}

shapes:
  - id: delivery
    version: 1.0.0
    stages:
      - {id: ideate, accountable: product-owner, capabilities: [read]}
      - {id: plan, accountable: product-owner, capabilities: [read]}
      - {id: build, accountable: build-lead, capabilities: [read, sandbox]}
      - {id: review, accountable: build-lead, capabilities: [read]}
      - {id: ship, accountable: release-manager, capabilities: [git.merge]}
      - {id: done}
    transitions:
      - from: ideate
        to: plan
        scope: platform
        preconditions: {evidence: [design-reviewed]}
      - from: plan
        to: build
        scope: platform
        gate:
          key: start-build
          mode: doctrine-then-human
          question: Is this plan ready to be built?
        advisory: [craft]
        preconditions: {evidence: [plan-reviewed]}
      - from: build
        to: review
        scope: platform
        preconditions: {evidence: [tests-passed]}
      - {from: review, to: build, scope: platform} # rework
      - from: review
        to: ship
        scope: platform
        gate: {question: "Is this change ready to ship?"}
        advisory: [craft]
        preconditions: {evidence: [accepted]}
      - {from: ship, to: done, scope: platform}
