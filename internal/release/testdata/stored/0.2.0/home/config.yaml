version: 1
root: sha256:c95e19a62793a53b689b23740314f3bd313a316b5ab81f8b428eff022b5ad70a
ledger: ledger.db
