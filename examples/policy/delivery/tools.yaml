tools:
  - {id: files.read, fields: {path: {from: /file_path, path: true}}}
  - {id: files.write}
  - {id: shell}
  - {id: git.merge, target: git.merge}

capabilities:
  - {id: read, class: read, tags: [untrusted-input], tools: [files.read]}
  - {id: sandbox, class: write-source, tags: [state-change], tools: [files.write, shell]}

hosts:
  build-container:
    workspace_write_protection: sandbox-enforced
    network_egress: sandbox-enforced
    tool_allowlist: prompt-enforced
