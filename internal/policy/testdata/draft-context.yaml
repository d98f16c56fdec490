# What the bindings printed in GPP's 12.1 and C.2 refer to.
x-tool: &tool
  class: write-source
  fields: {repository: {}, branch: {}, worktree: {}, sandbox: {}, artifact: {}}
x-evidence: &evidence {predicate_type: "https://example.com/check", signer: ci}

tools:
  - {<<: *tool, id: read, class: read}
  - {<<: *tool, id: write-source}
  - {<<: *tool, id: write-source-sandbox}
  - {<<: *tool, id: run-tests}
  - {<<: *tool, id: schema-validate}
scopes:
  - {id: WWMD, classes: [read, write-source]}
  - {id: WSID}
shapes:
  - {id: delivery-small, version: 1.0.0, stages: [{id: repair}]}
  - {id: build-studio, stages: [{id: plan}, {id: build}]}
evidence:
  - {<<: *evidence, id: backlog-item-claimed}
  - {<<: *evidence, id: research-receipt}
  - {<<: *evidence, id: buildPlan}
  - {<<: *evidence, id: planReview-passed}
  - {<<: *evidence, id: happyPathIntake-ready}
  - {<<: *evidence, id: implementation}
