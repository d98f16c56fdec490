x-read: &read
  version: 1
  scope: platform
  gate: {key: read, mode: doctrine}
  capabilities: [read]
  subject: {path: /srv/shop/**}

gatedPermissions:
  - {<<: *read, id: ideate.read, attach: {shape: delivery, stage: ideate}}
  - {<<: *read, id: plan.read, attach: {shape: delivery, stage: plan}}
  - {<<: *read, id: build.read, attach: {shape: delivery, stage: build}}
  - {<<: *read, id: review.read, attach: {shape: delivery, stage: review}}

  # One decision for the whole stage. The container is the boundary, so there
  # is no subject.
  - id: build.sandbox
    version: 1
    attach: {shape: delivery, stage: build}
    scope: platform
    gate: {decisions: standing-only}
    capabilities: [sandbox]
    sandbox: build-container
    reliesOn:
      - {host: build-container, controls: [workspace_write_protection, network_egress]}
    validity: {until: stage-exit, maxDuration: P7D}
    stop: [build-failed, build-abandoned]

  - id: ship.merge
    version: 1
    attach: {shape: delivery, stage: ship}
    scope: platform
    gate: {threshold: 2}
    capabilities: [git.merge]
    subject: {repo: [/srv/git/shop.git]}
    validity: {maxEffects: 1}

  # One owner is enough in an emergency, and every packet says that it was used.
  - id: ship.emergency
    version: 1
    attach: {shape: delivery, stage: ship}
    scope: platform
    breakGlass: true
    gate: {groups: [owners]}
    capabilities: [git.merge]
    subject: {repo: [/srv/git/shop.git], base: main}
    validity: {maxDuration: PT15M, maxEffects: 1}
