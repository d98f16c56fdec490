# A script that its own host runs, under `countersign guard`. It has no target.
tools:
  - id: deploy
    class: outward
    consequence: Replaces the running service.
    # Fields enter the log, and a standing decision can limit them.
    fields: {env: {from: /env}, command: {from: /command, optional: true}}

known_bypasses:
  - {tool: deploy, path: host, reason: Whoever can run guard can also run the script.}

gatedPermission:
  id: deploys
  version: 1
  capabilities: [deploy]
  subject: {env: prod|staging}
  gate: {decisions: standing} # exact approvals, or one that covers many calls
