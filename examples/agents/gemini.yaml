# Gemini CLI's own tools, for `countersign hook gemini`. They have no
# target: Gemini CLI runs them, and the hook only checks and records.
tools:
  - {id: read_file, class: read, fields: {path: {from: /file_path, path: true}}}
  - {id: replace, class: write-source, fields: {path: {from: /file_path, path: true}}}
  - {id: write_file, class: write-source, fields: {path: {from: /file_path, path: true}}}
  - id: run_shell_command
    class: outward
    consequence: Runs a shell command with all the rights of the agent's account.

known_bypasses:
  - {tool: run_shell_command, path: host, reason: The hooks of Gemini CLI can be turned off.}

gatedPermissions:
  - id: files
    version: 1
    capabilities: [read_file, replace, write_file]
    subject: {path: /srv/app/**}
    gate: {decisions: standing}
    validity: {maxDuration: P1D}
  - id: shell
    version: 1
    capabilities: [run_shell_command]
