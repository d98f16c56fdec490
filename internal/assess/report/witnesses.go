package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/revocation"
	"github.com/countersign/countersign/verify"
)

// WitnessNote returns what stands beside the verdict.
func (p Packet) WitnessNote() string { return witnessNote(p.Witnessed, p.Checks) }

// WitnessNote returns what stands beside the verdict.
func (a *Audit) WitnessNote() string { return witnessNote(a.Witnessed, a.Checks) }

func witnessNote(w *revocation.Witnessed, checks []verify.Check) string {
	switch {
	case w != nil:
		return fmt.Sprintf("witnessed by %s: by their clocks, the log stood so no later than %s", strings.Join(w.By, ", "), stamp(w.NoLaterThan))
	case slices.Contains(checks, verify.Check{Name: "witnesses", Status: verify.NotRun}):
		return "no witness was checked, so the authority could have shown someone else another log"
	}
	return "not witnessed as the policy asks"
}
