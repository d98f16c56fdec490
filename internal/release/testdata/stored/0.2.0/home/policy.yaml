# An agent may refund an order, once, for up to 500.00, if a person agrees.
schema_version: 1

tools:
  - {id: git.merge, target: {kind: git.merge, queue: true}}
  - id: publish
    effect_key: [version]
    target:
      kind: http
      write: {method: PUT, url: "http://127.0.0.1:43001/downloads/${version}/${artifact_name}", body: "${artifact_bytes}"}
      read: {url: "http://127.0.0.1:43001/downloads/${version}/${artifact_name}", fields: {artifact: sha256}}
  - id: payments.refund
    class: irreversible
    effect: financial
    consequence: Sends money to the customer. It cannot be called back.
    target:
      kind: http
      write:
        method: POST
        url: https://payments.example.com/v1/refunds
        headers:
          Idempotency-Key: ${effect_key}
        json:
          order: ${order}
          amount: ${amount}
          currency: ${currency}
          note: ${/note} # an argument and not a field, so no evidence shows it
      # The probe finds the refund by the same key, even if the reply was lost.
      read:
        url: https://payments.example.com/v1/refunds/${effect_key}
        fields:
          order: /order # each of these three must equal the action's field
          amount: /amount
          currency: /currency
          status: /status
    effect_key: [order] # a second refund of one order is refused
    expect:
      status: {literal: succeeded}

gatedPermission:
  id: refunds
  version: 1
  capabilities: [payments.refund]
  subject:
    order: ord_*
    currency: EUR
    amount: {min: "0.01", max: "500.00"} # compared exactly, as decimals
  gate:
    mode: accountable-human
    threshold: 1
    decisions: standing # one decision may cover many refunds
  limits: [{sum: amount, max: 300, per: 24h, hard: true}]
gatedPermissions:
  - {id: merges, version: 1, capabilities: [git.merge]}
  - {id: releases, version: 1, capabilities: [publish]}
workloads:
  - id: refund-job
    version: 1
    principal: refunder
    issuer: http://127.0.0.1:45281
    audience: https://authority.example.com
    gitlab: {project_id: 20, namespace_id: 72, pipeline_source: push, ref_protected: true}
