tools:
  - id: refund
    class: irreversible
    consequence: Sends money to the customer.
    fields: {order: {}, cents: {}}

known_bypasses:
  - {tool: refund, path: host, reason: The agent's own process holds the payment key.}

gatedPermissions:
  - id: refunds
    version: 1
    capabilities: [refund]
    subject: {order: ord_*, cents: {min: "1", max: "50000"}}
    gate: {decisions: standing}
    validity: {maxDuration: P1D}
