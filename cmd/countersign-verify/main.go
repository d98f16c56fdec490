// Countersign-verify checks Countersign's packets and exports, offline, against
// one pinned fingerprint. It has no database, policy engine or network client.
package main

import (
	"os"

	"github.com/countersign/countersign/internal/cli/offline"
	"github.com/countersign/countersign/internal/cli/shell"
)

func main() { os.Exit(shell.Main(offline.Run)) }
