tools:
  - id: refund # it has no target, so your own code runs it
    class: outward
    consequence: Sends money back to a customer.
    fields: {order: {from: /order}, amount: {from: /amount}}

known_bypasses:
  - {tool: refund, path: host, reason: The agent's own code can skip the guard.}

gatedPermissions:
  - id: refunds
    version: 1
    capabilities: [refund]
    subject: {order: ord_*, amount: {min: "0.01", max: "500"}}
    gate: {threshold: 1, decisions: standing}
    validity: {maxDuration: P1D}
