package report

import (
	"slices"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/verify"
)

// unproved says what the kind of an action's target leaves open, or returns "".
func unproved(a *verify.Action) string {
	if !slices.Contains(a.Limitations, format.NoCompareAndSwap) {
		return ""
	}
	return "that nobody else set the tag just before the write, or has moved it since: a registry has no compare-and-swap"
}
