tools:
  - id: pay
    target:
      kind: command
      write: {argv: [pay, write, "${order}"]}
      read: {argv: [pay, read, "${order}"], fields: {status: /status}}
    effect_key: [order]
    expect: {status: {literal: paid}}
gatedPermission: {id: payments, version: 1, capabilities: [pay], gate: {decisions: standing}}
