package cli

import (
	"slices"
	"strings"
)

// readers are the commands that open a home and leave it as they found it. They
// renew no certificate, so a wrong clock does no lasting harm through them.
var readers = []string{"pending", "log", "status", "work list", "policy show", "show", "export", "journal export", "journal publish", "key list", "work show", "policy diff", "inbox list", "doctor", "ledger backup"}

// onlyReads reports whether the command that is running changes nothing.
func (a *app) onlyReads() bool {
	if a.running == nil {
		return false
	}
	if dryRun, _ := a.running.Flags().GetBool("dry-run"); dryRun {
		return true
	}
	_, path, _ := strings.Cut(a.running.CommandPath(), " ")
	return slices.Contains(readers, path)
}
