# The four standard profiles. An actor's certificate names its profile, and it
# reaches a tool only if the profile, the tool and a binding all say so.
required_profiles: [read_only_reviewer, path_scoped_writer, integrator, release_auditor]
required_protected_actions: [git.merge]

profiles:
  - id: read_only_reviewer
    description: Reads and comments, and changes nothing.
    sandbox_modes: [read-only]
    allowed_tools: [files.read]
    forbidden_tools: [files.write, git.merge]
    protected_actions: &protected [git.merge]

  - id: path_scoped_writer
    description: Edits sources and tests, and nothing that others share.
    sandbox_modes: [workspace-write]
    allowed_tools: [files.read, files.write]
    forbidden_tools: [git.merge]
    protected_actions: *protected

  - id: integrator
    description: Edits any file, and asks for merges.
    sandbox_modes: [workspace-write]
    allowed_tools: [files.read, files.write, git.merge]
    protected_actions: *protected

  - id: release_auditor
    description: Reads a frozen release and its evidence.
    sandbox_modes: [read-only]
    allowed_tools: [files.read, evidence.read]
    forbidden_tools: [files.write, git.merge]
    protected_actions: *protected

tools:
  # These three have no target: the agent's host runs them.
  - id: files.read
    class: read
    risk_tier: low
    tags: [untrusted-input]
    fields: &path {path: {from: /file_path, path: true}}
    allowed_profiles: [read_only_reviewer, path_scoped_writer, integrator, release_auditor]

  - id: evidence.read
    class: read
    risk_tier: low
    tags: [] # neither untrusted input nor sensitive access
    fields: *path
    allowed_profiles: [release_auditor]

  - id: files.write
    class: write-source
    risk_tier: medium
    tags: [state-change]
    fields: *path
    allowed_profiles: [path_scoped_writer, integrator]

  - id: git.merge
    target: git.merge
    risk_tier: high
    approval_required_for: [every merge]
    allowed_profiles: [integrator]

gatedPermissions:
  - id: read
    version: 1
    capabilities: [files.read, evidence.read]
    subject: {path: /srv/shop/**}
    gate:
      mode: doctrine
      doctrine:
        - {id: no-keys, hard: true, verdict: refuse, when: 'fields.path.endsWith(".pem")'}
        - {id: anything-else, verdict: admit, when: "true"}

  - id: write-owned
    version: 1
    capabilities: [files.write]
    profiles: [path_scoped_writer]
    subject: {path: /srv/shop/src/**|/srv/shop/test/**}
    gate: {decisions: standing}
    validity: {maxDuration: PT8H}

  - id: write-shared
    version: 1
    capabilities: [files.write]
    profiles: [integrator]
    subject: {path: /srv/shop/**}
    gate: {decisions: standing}
    validity: {maxDuration: PT8H}

  - id: merge
    version: 1
    capabilities: [git.merge]
    subject: {repo: [/srv/git/shop.git], base: main}
    gate: {groups: [maintainers, security]}
