package ceremony

import (
	"reflect"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// A Span is certificates that say the same of one key, and that cover it with no gap.
type Span struct {
	*format.Certificate // the first
	Until               format.Time
	Statements          []*attest.Envelope
}

// continues reports whether next says exactly what a certificate does, custody
// included, and starts before the key's cover ends. Another version of the root
// does not count, since its keys may have been replaced for being stolen.
func continues(c *format.Certificate, until format.Time, next *format.Certificate) bool {
	return c.Root == next.Root && terms(*c) == terms(*next) && reflect.DeepEqual(c.Ext, next.Ext) && c.NotBefore <= next.NotBefore && next.NotBefore <= until
}

// Spans gathers the certificates among statements. Each is in exactly one span.
func Spans(statements []*attest.Envelope) (spans []*Span) {
	for _, e := range statements {
		c, ok := format.PredicateOf(e).(*format.Certificate)
		if !ok {
			continue
		}
		if n := len(spans); n == 0 || !continues(spans[n-1].Certificate, spans[n-1].Until, c) {
			spans = append(spans, &Span{Certificate: c})
		}
		last := spans[len(spans)-1]
		last.Until, last.Statements = max(last.Until, c.NotAfter), append(last.Statements, e)
	}
	return spans
}

// Renewed returns the standing certificates that the drafts carry on, so that
// whoever signs offline can tell a renewal from a grant.
func (c *Ceremony) Renewed() (earlier []*attest.Envelope) {
	for _, span := range Spans(c.drafts) {
		all := c.standing(span.Key.ID())
		if i := slices.IndexFunc(all, func(held *signed.Certificate) bool {
			return continues(held.Certificate, held.NotAfter, span.Certificate)
		}); i >= 0 {
			earlier = append(earlier, c.Find(all[i].ID()))
		}
	}
	return earlier
}

// Renews reports whether a file shows that a span only carries on a certificate
// which the same root has signed. It cannot show that this was not revoked since.
func (s *Span) Renews(file *attest.Set) bool {
	roots, err := keys.OpenRoots(s.Root, file)
	if err != nil {
		return false
	}
	for e := range file.All() {
		earlier, ok := format.PredicateOf(e).(*format.Certificate)
		if !ok || !continues(earlier, earlier.NotAfter, s.Certificate) {
			continue
		}
		if _, err := roots.Certificate(file, e.ID()); err == nil {
			return true
		}
	}
	return false
}
