package authority

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
)

// ending adds to an impact the approvals that could still admit a call under a
// binding. Doctrine's are left out, since it would make them again.
func (t *tx) ending(impact *api.Impact, binding attest.ID) {
	if b, ok := t.published(binding).(*format.Binding); !ok || !t.readsBinding(b) {
		return
	}
	for _, d := range t.openDecisions(t.UnspentDecisions(t.Now())) {
		if d.Body.Binding != binding || d.Body.Verdict != format.Admit || d.By.Principal == api.Doctrine && !d.By.Human {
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
