# Copilot CLI's own tools, for `countersign hook copilot`. They have no
# target: Copilot CLI runs them, and the hook only checks and records.
tools:
  - {id: Read, class: read, fields: {path: {from: /path, path: true}}}
  - {id: Edit, class: write-source, fields: {path: {from: /path, path: true}}}
  - {id: Write, class: write-source, fields: {path: {from: /path, path: true}}}
  - id: Bash
    class: outward
    consequence: Runs a shell command with all the rights of the agent's account.

known_bypasses:
  - {tool: Bash, path: host, reason: The hooks of Copilot CLI can be turned off.}

gatedPermissions:
  - id: files
    version: 1
    capabilities: [Read, Edit, Write]
    subject: {path: /srv/app/**}
    gate: {decisions: standing}
    validity: {maxDuration: P1D}
  - id: shell
    version: 1
    capabilities: [Bash]
