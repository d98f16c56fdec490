package ceremony

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// OfJob returns a key's certificate if the key is a job's, which has one and no more. It is not checked.
func (c *Ceremony) OfJob(key attest.ID) *format.Certificate {
	for term := range c.Terms(key) {
		if cert, ok := format.PredicateOf(c.Find(term.ID())).(*format.Certificate); ok && cert.IsJob() {
			return cert
		}
	}
	return nil
}

// Running returns the current certificates of jobs.
func (c *Ceremony) Running() (jobs []*signed.Certificate) {
	for _, key := range c.Keys() {
		if !c.Covers(key, c.State.Time) || c.OfJob(key) == nil {
			continue
		}
		if cert, err := c.Current(c.Roots, c.State, key, c.State.Time); err == nil {
			jobs = append(jobs, cert)
		}
	}
	return jobs
}

// PublishedPolicy is [Ceremony.Published] with the rules for jobs.
func (c *Ceremony) PublishedPolicy() (all []*format.Binding) {
	for _, b := range c.Policy(c.Roots, c.State) {
		all = append(all, b.Body)
	}
	return all
}
