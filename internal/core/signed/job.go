package signed

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
)

// CertifyJob signs a job's certificate, on the terms of a rule. It does not check the claims.
func CertifyJob(rule *Binding, attestor *Key, root attest.ID, key format.Key, claims map[string]string, token attest.ID, notBefore, notAfter format.Time) (_ *attest.Envelope, err error) {
	w, job := rule.Body.Workload, format.Job{Claims: claims, Token: token}
	if job.Rule, err = scheme.Carry(rule.Envelope); err != nil {
		return nil, err
	}
	if job.Attestor, err = scheme.Carry(attestor.Envelope()); err != nil {
		return nil, err
	}
	return Sign(&format.Certificate{
		Job: job, Key: key, Role: format.RoleActor, Root: root, NotBefore: notBefore, NotAfter: notAfter,
		Principal: w.Principal, Profile: w.Profile, ActsFor: w.ActsFor, Qualifications: w.Qualifications,
	}, attestor.Signer)
}

// RuleOf returns the rule of a job's certificate that has been opened, or nil for any other.
func RuleOf(c *format.Certificate) *format.Binding {
	rule, _ := format.PredicateOf(attest.New(c.Job.Rule.Payload)).(*format.Binding)
	return rule
}
