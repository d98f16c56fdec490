// Countersign lets an agent or a pipeline act only under a signed decision, at
// most once, and leaves evidence that a stranger can check offline.
package main

import (
	"os"

	"github.com/countersign/countersign/internal/cli"
)

func main() { os.Exit(cli.Main()) }
