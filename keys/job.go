package keys

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/scheme"
)

// underRule is [Roots.signedBy] for a job's well-formed certificate: the root
// signed its rule, an attestor signed it, and it gives no more than the rule does.
func (r *Roots) underRule(e *attest.Envelope) (*format.Root, error) {
	c := format.PredicateOf(e).(*format.Certificate)
	v, err := r.namedBy(e)
	if err != nil {
		return nil, err
	}
	w, err := r.workload(c.Job.Rule)
	if err != nil {
		return nil, err
	}
	if err := r.attested(e, c); err != nil {
		return nil, err
	}
	if !onTerms(c, w) {
		return nil, attest.RoleMismatch.Errorf("a job's certificate makes %s something other than the actor that its rule names", c.Principal)
	}
	if err := match.Check(w.Claims, c.Job.Claims); err != nil {
		return nil, attest.OutsideMatch.Errorf("the job that is certified as %s is not one that its rule admits: %v", c.Principal, err)
	}
	if life := int64(c.NotAfter - c.NotBefore); life > w.Life {
		return nil, attest.CertificateTooLong.Errorf("the certificate of %s lasts %d seconds, and its rule allows %d", c.Principal, life, w.Life)
	}
	return v.Root, nil
}

func (r *Roots) workload(carried format.Carried) (*format.Workload, error) {
	e, err := scheme.Uncarry(carried)
	if err != nil {
		return nil, err
	}
	if format.KindOf(e) == format.KindBinding {
		if err := r.Signed(e); err != nil {
			return nil, err
		}
		if rule := format.PredicateOf(e).(*format.Binding); rule.IsRule() {
			return &rule.Workload, nil
		}
	}
	return nil, attest.LinkMismatch.Errorf("%s is named as a job's rule but is not one", e.ID().Short())
}

// attested checks that an attestor signed a job's certificate, while certified.
func (r *Roots) attested(e *attest.Envelope, c *format.Certificate) error {
	carried, err := scheme.Uncarry(c.Job.Attestor)
	if err != nil {
		return err
	}
	attestor, err := r.certificate(carried)
	if err != nil {
		return err
	}
	if !e.SignedBy(scheme.Verifier(attestor.body.Key, "")) {
		return attest.SignatureInvalid.Errorf("the certificate of %s is not signed by the key of %s", c.Principal, attestor.Principal())
	}
	if attestor.body.Role != format.RoleAttestor {
		return attest.RoleMismatch.Errorf("a job's certificate needs the role %s, and %s has %s", format.RoleAttestor, attestor.Principal(), attestor.Role())
	}
	return attestor.ValidAt(c.NotBefore.Std())
}

func onTerms(c *format.Certificate, w *format.Workload) bool {
	return c.Role == format.RoleActor && !c.Human && len(c.Owners)+len(c.Groups) == 0 && c.Operator == "" &&
		c.Principal == w.Principal && c.Profile == w.Profile && slices.Equal(c.ActsFor, w.ActsFor) && slices.Equal(c.Qualifications, w.Qualifications)
}
