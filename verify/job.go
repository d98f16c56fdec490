package verify

import (
	"maps"

	"github.com/countersign/countersign/internal/core/signed"
)

// A Job is a run of a pipeline that was certified as an actor under a rule.
// That its issuer made these claims is the authority's word: no token is kept.
type Job struct {
	Rule   string            `json:"rule"`
	Issuer string            `json:"issuer"`
	Claims map[string]string `json:"claims"`
}

// jobOf returns nil for a key that the root itself certified.
func jobOf(c *signed.Certificate) *Job {
	if !c.IsJob() {
		return nil
	}
	rule := signed.RuleOf(c.Certificate)
	return &Job{rule.Name, rule.Workload.Issuer, maps.Clone(c.Job.Claims)}
}
