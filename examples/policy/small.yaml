tools:
  - {id: git.merge, target: git.merge}

gatedPermissions:
  # A merge into main or a release branch takes two people, each time.
  - id: main
    version: 1
    capabilities: [git.merge]
    subject: {repo: [/srv/git/shop.git], base: main|release/*}
    gate: {threshold: 2}

  # For staging, one decision can admit a day of merges, up to 20 a work item.
  - id: staging
    version: 1
    capabilities: [git.merge]
    subject:
      repo: [/srv/git/shop.git]
      base: staging
    gate: {decisions: standing}
    validity: {maxDuration: P1D, maxEffects: 20}
