version: 1
root: sha256:b6333c4ccf908c6b9dd15c0b29190eaa4352dfff216908adcb4dea7fcda18ac0
ledger: ledger.db
