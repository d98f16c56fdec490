package verify

import (
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/format"
)

// A Decision is one approval.
type Decision struct {
	ID        attest.ID `json:"id"`
	Approver  string    `json:"approver"`
	Kind      string    `json:"kind"` // [Exact], [Standing] or [Automated]
	Human     bool      `json:"human"`
	Scheme    string    `json:"scheme"`
	Standing  bool      `json:"standing"`
	NotBefore time.Time `json:"notBefore"` // by the signer's clock; a decision states no other time of signing
	NotAfter  time.Time `json:"notAfter"`
	Reason    string    `json:"reason,omitempty"`   // in the signer's words
	Doctrine  string    `json:"doctrine,omitempty"` // the clause that decided
	Scope     *Scope    `json:"scope,omitempty"`    // if it is standing, whoever signed it
	// Use is how many effects the claim counts against a standing decision, this one included.
	Use int64 `json:"use,omitzero"`
}

// The kinds of approval.
const (
	Exact     = "exact"     // a person approved this one action
	Standing  = "standing"  // a person approved a class of actions
	Automated = "automated" // no person decided
)

// A Scope is the class of actions that a standing decision admits, within its work and binding.
type Scope struct {
	Actor      string               `json:"actor"`
	Profile    string               `json:"profile"`
	Tool       string               `json:"tool,omitempty"` // or else every tool of the binding
	Match      map[string]FieldRule `json:"match,omitempty"`
	MaxEffects int64                `json:"maxEffects,omitzero"`
	Limits     []Limit              `json:"limits,omitempty"` // only an audit checks them
}

// A FieldRule constrains one field. Every member that is set must hold.
type FieldRule struct {
	Equals  []string `json:"equals,omitempty"`
	Max     string   `json:"max,omitempty"`
	Min     string   `json:"min,omitempty"`
	Pattern string   `json:"pattern,omitempty"`
}

// A Limit bounds the number of calls, or the sum of a field, in any span of Per seconds.
type Limit struct {
	By    string `json:"by,omitempty"`
	Count int64  `json:"count,omitzero"`
	Hard  bool   `json:"hard,omitzero"`
	Max   string `json:"max,omitempty"`
	Per   int64  `json:"per"`
	Sum   string `json:"sum,omitempty"`
}

func (l Limit) String() string { return format.Limit(l).String() }

func decisionsOf(c *chain.Chain) []Decision {
	var all []Decision
	for _, signed := range c.Decisions {
		d := decisionOf(signed.ID(), signed.Body, signed.By.Certificate)
		if c.Claim != nil && d.Standing {
			d.Use = countOf(c.Claim.Body.Budgets, d.ID)
		}
		all = append(all, d)
	}
	return all
}

func decisionOf(id attest.ID, body *format.Decision, by *format.Certificate) Decision {
	d := Decision{
		ID: id, Approver: by.Principal, Kind: Exact, Human: by.Human, Scheme: by.Key.Scheme,
		NotBefore: body.NotBefore.Std(), NotAfter: body.NotAfter.Std(), Reason: body.Reason, Doctrine: body.Doctrine,
	}
	if body.IsStanding() {
		d.Kind, d.Standing, d.Scope = Standing, true, scopeOf(body.Standing)
	}
	if !by.Human {
		d.Kind = Automated
	}
	return d
}

func scopeOf(s format.Standing) *Scope {
	scope := &Scope{Actor: s.Actor, Profile: s.Profile, Tool: s.Tool, Match: map[string]FieldRule{}, MaxEffects: s.MaxEffects}
	for name, rule := range s.Match {
		scope.Match[name] = FieldRule{slices.Clone(rule.Equals), rule.Max, rule.Min, rule.Pattern}
	}
	for _, limit := range s.Limits {
		scope.Limits = append(scope.Limits, Limit(limit))
	}
	return scope
}

func countOf(budgets []format.Budget, id attest.ID) int64 {
	for _, b := range budgets {
		if b.ID == id {
			return b.Count
		}
	}
	return 0
}
