version: 1
root: sha256:1ea34052cbae79a8dfdc16835735217b3aad95f7b87c6d770480db32406f18f6
ledger: ledger.db
