package brief

import (
	"fmt"

	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/policy/platform"
)

// describeJob says which run of a pipeline the actor is, if it is one.
func (b *Brief) describeJob(actor *signed.Certificate) {
	if !actor.IsJob() {
		return
	}
	rule := signed.RuleOf(actor.Certificate)
	word := fmt.Sprintf("certified under the rule %s; it is the authority's word that %s vouched for this", rule.Name, rule.Workload.Issuer)
	b.term("Job", append(platform.Describe(actor.Job.Claims), word)...)
}
