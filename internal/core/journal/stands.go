package journal

import (
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Standing is a journal, verified or the authority's own.
type Standing interface {
	Stands(e *attest.Envelope, index int64) error
}

// Stands checks that an authentic statement could be relied on at a log index.
// It goes by log order alone, never by a time that a key wrote. The signer's
// certificate is a statement of its own, and needs its own check.
func (x *Index) Stands(e *attest.Envelope, index int64) error {
	if err := format.Check(e); err != nil {
		return err
	}
	if err := x.Unrevoked(e, index); err != nil {
		return err
	}
	var epoch attest.ID
	switch p := format.PredicateOf(e).(type) {
	case *format.Binding:
		return x.inForce(e, index)
	case *format.Certificate:
		if err := x.inForce(e, index); err != nil || !p.IsJob() {
			return err
		}
		x.mu.RLock()
		published, _ := x.publication(e.ID())
		x.mu.RUnlock()
		return x.MayCertify(p, published)
	case *format.Action:
		epoch = p.Epoch
	case *format.Decision:
		epoch = p.Epoch
	case *format.Change:
		epoch = p.Epoch
	default:
		return nil
	}
	if epoch != x.Epoch(index) {
		return attest.VoidedByRestore.Errorf("%s is from before the ledger was last restored: make it again", name(e))
	}
	return nil
}

// MayCertify checks that a job's rule and attestor stand at the index at which
// its certificate enters the log. After that, only revoking the rule ends it, or
// a revocation that reaches back: a new policy or key stops no job half way.
func (x *Index) MayCertify(job *format.Certificate, index int64) error {
	for _, e := range carriedBy(job) {
		if err := x.Stands(e, index); err != nil {
			return err
		}
	}
	return nil
}

// carriedBy returns the rule and the attestor's certificate of a job, or nothing.
func carriedBy(c *format.Certificate) []*attest.Envelope {
	if !c.IsJob() {
		return nil
	}
	return []*attest.Envelope{attest.New(c.Job.Rule.Payload), attest.New(c.Job.Attestor.Payload)}
}

// Unrevoked is the part of [Index.Stands] that can be asked before a statement is published.
func (x *Index) Unrevoked(e *attest.Envelope, index int64) error {
	for _, target := range Targets(e) {
		if r := x.Revocation(target); r != nil && r.Cutoff <= index {
			return attest.Revoked.Errorf("%s was revoked as %s on %s%s", name(e), r.Reason, r.Time, reach(r))
		}
	}
	return nil
}

func (x *Index) inForce(e *attest.Envelope, index int64) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	published, ok := x.publication(e.ID())
	switch at, retired := x.retired[e.ID()]; {
	case !ok || published >= index:
		return attest.NotPublished.Errorf("%s had not entered the journal when it was used", name(e))
	case x.rootAt(published) != format.HeaderOf(e).Root:
		return attest.NotPublished.Errorf("%s entered the journal when its root version was not current", name(e))
	case retired && at < index:
		return attest.BindingRetired.Errorf("%s had been replaced or retired", name(e))
	}
	return nil
}

// Targets returns each id whose revocation voids a well-formed statement.
func Targets(e *attest.Envelope) []attest.ID {
	c, ok := format.PredicateOf(e).(*format.Certificate)
	if !ok {
		return []attest.ID{e.ID()}
	}
	key, principal := format.HolderOf(e)
	if c.IsJob() {
		return []attest.ID{e.ID(), key, principal, format.Sum(c.Job.Rule.Payload)}
	}
	return []attest.ID{e.ID(), key, principal}
}

func name(e *attest.Envelope) string {
	switch p := format.PredicateOf(e).(type) {
	case *format.Certificate:
		return "the key of " + p.Principal
	case *format.Binding:
		return fmt.Sprintf("binding %s version %s", p.Name, p.Version)
	}
	return fmt.Sprintf("%s %s", format.KindOf(e), e.ID().Short())
}

func reach(r *format.Entry) string {
	switch r.Cutoff {
	case r.Index:
		return ""
	case 0:
		return ", for all time"
	}
	return fmt.Sprintf(", back to log entry %d", r.Cutoff)
}
