package cli

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
)

// earlierRules returns the other versions of the rule of a name, on which a
// revocation by that name must also fall: a job keeps the version that certified it.
func earlierRules(c *ceremony.Ceremony, name string, r *api.Revocation) (ids []attest.ID) {
	if c.Last(name) != r.Target {
		return nil
	}
	running := c.Running()
	for e := range c.Statements.All() {
		b, ok := format.PredicateOf(e).(*format.Binding)
		if ok && b.IsRule() && b.Name == name && e.ID() != r.Target && (r.All || r.Since != 0 || jobsUnder(running, e.ID()) > 0) {
			ids = append(ids, e.ID())
		}
	}
	return ids
}

// jobsUnder counts the certificates that rest on any of the targets.
func jobsUnder(jobs []*signed.Certificate, targets ...attest.ID) (n int) {
	for _, job := range jobs {
		if slices.ContainsFunc(journal.Targets(job.Envelope()), func(id attest.ID) bool { return slices.Contains(targets, id) }) {
			n++
		}
	}
	return n
}

// impactOf returns what a revocation would do, if it also fell on some earlier versions of a rule.
func (a *app) impactOf(s *home.Session, r api.Revocation, earlier []attest.ID) (*api.Impact, error) {
	impact, err := s.Authority.Impact(a.ctx, &r)
	if err != nil {
		return nil, err
	}
	for _, r.Target = range earlier {
		more, err := s.Authority.Impact(a.ctx, &r)
		if err != nil {
			return nil, err
		}
		impact.Voided, impact.Ends, impact.Unlisted = append(impact.Voided, more.Voided...), append(impact.Ends, more.Ends...), impact.Unlisted+more.Unlisted
	}
	return impact, nil
}
