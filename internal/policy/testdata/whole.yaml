# Passes every check. Each case in check_test.go breaks it with a small edit.
conformance: modeled
required_profiles: [reviewer]
required_protected_actions: [git.merge]
required_controls: [scope review]

profiles:
  - id: reviewer
    sandbox_modes: [read-only]
    allowed_tools: [read]
    forbidden_tools: [git.merge]
    protected_actions: [git.merge]
  - id: writer
    allowed_tools: [read, edit, git.merge, ticket]
    protected_actions: [git.merge, deploy]

tools:
  - id: read
    class: read
    tags: [untrusted-input]
    fields: {path: {from: /file_path, path: true}}
    allowed_profiles: [reviewer, writer]
  - id: edit
    allowed_profiles: [writer]
    allowed_actions: [edit files]
    forbidden_actions: [edit workflows]
  - id: git.merge
    target: git.merge
    fields: {artifact: /artifact}
    allowed_profiles: writer
    bypasses: [deploy key]
  - id: ticket
    category: mcp
    risk_tier: high
    target:
      kind: mcp
      connector: tracker
      tool: create_ticket
      pin: sha256:0000000000000000000000000000000000000000000000000000000000000000
    fields: {project: /project, points: {optional: true}}
    effect_key: [project]
    allowed_profiles: [writer] # of ticket
    allowed_scopes: [tickets, labels]
    approval_required_for: [new tickets]
    evidence_required: [triage]

known_bypasses:
  - {tool: git.merge, path: deploy key}

connectors:
  - id: tracker
    status: approved
    allowed_profiles: [writer] # of tracker
    allowed_scopes: [tickets]
    write_operations: [create_ticket]
    denied_operations: [delete_project]
    approval_required_for: [new tickets, new scopes]
    evidence_required: [triage, budget]
    required_controls: [scope review, rollback]

hosts:
  box:
    egress: sandbox-enforced
    writes: native-enforced
    roles:
      builder: {allowlist: native-enforced}
      intern: {allowlist: prompt-enforced, writes: unsupported}

capabilities:
  - {id: write, class: write-source, tools: [edit]}
  - {id: quiet, tags: [], tools: [edit, ticket]}

evidence:
  - {id: tests, predicate_type: "https://example.com/tests", signer: ci}
  - {id: triage, field: project, predicate_type: "https://example.com/triage", signer: lead}
  - {id: budget, field: project, predicate_type: "https://example.com/budget", signer: lead}

scopes:
  - id: platform
    classes: [read, write-source, authority, outward, irreversible]
    principals: [lead]
    escalation: owners
    doctrine:
      - {id: frozen, hard: true, verdict: refuse, when: 'work == "frozen"'}
      - {id: routine, gates: [routine], verdict: admit, when: 'profile != ""'}
      - {id: unsure, verdict: escalate, when: "true"}
  - {id: docs, classes: [read], principals: [editor]}

shapes:
  - id: flow
    stages:
      - {id: build, accountable: lead, capabilities: [read, write]}
      - {id: ship, capabilities: [git.merge, ticket]}
      - {id: done}
    transitions:
      - {from: build, to: ship, via: cli, scope: platform, gate: {threshold: 2}, preconditions: {evidence: tests}}
      - {from: build, to: ship, via: handoff, scope: platform, preconditions: {evidence: tests}, gate: {threshold: 2}}
      - {from: ship, to: done}

gatedPermissions:
  - id: reading
    version: 1
    attach: {shape: flow, stage: build}
    scope: platform # of reading
    gate: {key: routine, mode: doctrine}
    capabilities: [read]
    subject: {path: /src/**}
  - id: writing
    version: 1
    attach: {shape: flow@1, stage: build}
    scope: platform
    gate: {mode: doctrine-then-human, decisions: standing}
    capabilities: [write]
    sandbox: box
    reliesOn: [{host: box, role: builder, controls: [allowlist, writes]}]
    validity: {maxDuration: P1DT2H}
  - id: merging
    version: 1
    attach: {shape: flow, stage: ship}
    scope: platform
    gate: {mode: accountable-human, groups: [security, maintainers]}
    advisory: [docs]
    capabilities: [git.merge]
    preconditions: {evidence: [tests]}
  - id: tickets
    version: 1
    attach: {shape: flow, stage: ship}
    scope: platform
    capabilities: [ticket]
    preconditions: {evidence: [triage, budget]}
    subject: {points: {min: 1, max: 8}}
    enforcement: enforced
