version: 1
root: sha256:4b3a5534b34a78102980356294c7c3f8f7f0e4fd94c7b7e7849bf311ea60b4b1
ledger: ledger.db
