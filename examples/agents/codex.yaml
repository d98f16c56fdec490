# Codex's own tools, for `countersign hook codex`. They have no target: Codex
# runs them, and the hook only checks and records.
tools:
  # One patch can change any number of files, so no path can limit it.
  - {id: apply_patch, class: write-source}
  # Codex reads files through the shell too.
  - id: Bash
    class: outward
    consequence: Runs a shell command with the rights that Codex's sandbox leaves it.

known_bypasses:
  - {tool: Bash, path: host, reason: The hooks of Codex can be turned off.}

gatedPermissions:
  - id: files
    version: 1
    capabilities: [apply_patch]
    gate: {decisions: standing}
    validity: {maxDuration: P1D}
  - id: shell
    version: 1
    capabilities: [Bash]
