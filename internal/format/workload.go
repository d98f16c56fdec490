package format

import (
	"errors"
	"reflect"
)

// A Workload makes a binding a rule. It admits no tool: it lets the authority
// certify as an actor any job that an outside issuer vouches for.
type Workload struct {
	ActsFor  []string `json:"actsFor,omitempty"`
	Audience string   `json:"audience"`
	Claims   Match    `json:"claims"` // of the token, as text
	Issuer   string   `json:"issuer"`
	// KeyBound says that the token's audience must bind the job's key.
	KeyBound       bool     `json:"keyBound,omitzero"`
	Life           int64    `json:"life"` // the most seconds that a job's certificate may last
	Principal      string   `json:"principal"`
	Profile        string   `json:"profile,omitempty"`
	Qualifications []string `json:"qualifications,omitempty"`
}

// NewRule returns the binding for a workload. No rule reads its gate.
func NewRule(name string, w Workload) *Binding {
	return &Binding{Name: name, Owner: Default, Enforcement: Enforced, Gate: Gate{Mode: ModeHuman, Threshold: 1}, Tools: map[string]Tool{}, Workload: w}
}

// IsRule reports whether b is for a workload, and not for tools.
func (b *Binding) IsRule() bool { return !reflect.ValueOf(&b.Workload).Elem().IsZero() }

func (b *Binding) validateRule() error {
	w := b.Workload
	if len(b.Tools) > 0 {
		return errors.New("a rule for a workload admits no tool")
	}
	if w.Issuer == "" || w.Principal == "" || len(w.Claims) == 0 {
		return errors.New("a rule needs an issuer, a principal and a claim to match")
	}
	return names(w.Claims)
}

// A Job makes a certificate one that the authority signed under a rule, in
// place of the root. It carries all that it rests on, so that it opens alone.
type Job struct {
	Attestor Carried           `json:"attestor"` // the certificate of the key that signs this one
	Claims   map[string]string `json:"claims"`   // the authority's word for what the issuer said
	Rule     Carried           `json:"rule"`
	Token    ID                `json:"token"` // stands for the issuer's token, which is spent once
}

// IsJob reports whether c is a job's certificate.
func (c *Certificate) IsJob() bool { return c.Job.Token != "" }

func (j *Job) validate() error {
	if max(len(j.Attestor.Signatures), len(j.Rule.Signatures)) > MaxSignatures {
		return errors.New("a statement that it carries has too many signatures")
	}
	return names(j.Claims)
}

// Carried is a signed statement inside another.
type Carried struct {
	Payload    []byte   `json:"payload"`
	Signatures [][]byte `json:"signatures"`
}
