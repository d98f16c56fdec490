package authority

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// ending adds to an impact the approvals that could still admit a call, and that
// rest on the target. Doctrine's are left out, since it would make them again.
func (t *tx) ending(impact *api.Impact, target attest.ID) {
	if b, ok := t.published(target).(*format.Binding); ok && !t.readsBinding(b) {
		return
	}
	for _, d := range t.openDecisions(t.UnspentDecisions(t.Now())) {
		if d.Body.Verdict != format.Admit || d.By.Principal == api.Doctrine && !d.By.Human || !t.restsOn(d, target) {
			continue
		}
		switch heard, err := t.describe(d); {
		case err != nil:
		case t.reads(d.Envelope):
			impact.Ends = append(impact.Ends, heard)
		default:
			impact.Unlisted++
		}
	}
}

// restsOn reports whether revoking the target takes away a decision's binding,
// its signer's certificate, or that of the actor whose action it is about.
func (t *tx) restsOn(d *signed.Decision, target attest.ID) bool {
	hit := func(by *signed.Certificate) bool { return slices.Contains(journal.Targets(by.Envelope()), target) }
	if d.Body.Binding == target || hit(d.By) {
		return true
	}
	if d.Body.IsStanding() {
		return false
	}
	action, err := open[format.Action](t, d.Body.Action)
	return err == nil && hit(action.By)
}
