package format

import (
	"errors"
	"reflect"
)

// An Action is one thing that an actor asks to do.
type Action struct {
	Arguments ID                `json:"arguments"` // a commitment
	Epoch     ID                `json:"epoch,omitempty"`
	Ext       Object            `json:"ext,omitempty"`
	Fields    map[string]string `json:"fields,omitempty"`
	Nonce     string            `json:"nonce"`
	Signer    ID                `json:"signer"`
	Time      Time              `json:"time"`
	Tool      string            `json:"tool"`
	Work      string            `json:"work"`
}

// Kind implements [Predicate].
func (*Action) Kind() Kind            { return KindAction }
func (a *Action) header() Header      { return Header{Signer: a.Signer} }
func (a *Action) subjects() []subject { return about("arguments", a.Arguments) }
func (a *Action) validate() error     { return names(a.Fields) }

// The verdicts of a gate.
const (
	Admit    = "admit"
	Refuse   = "refuse"
	Hold     = "hold"
	Escalate = "escalate"
)

// A Decision is one approver's verdict, on one action or on a class of them.
type Decision struct {
	Action      ID       `json:"action,omitempty"`
	Binding     ID       `json:"binding"`
	Combination []string `json:"combination,omitempty"` // the binding's, to show that the approver saw it
	Despite     []ID     `json:"despite,omitempty"`     // the objections to the same thing that the approver was shown
	Doctrine    string   `json:"doctrine,omitempty"`    // the clause that decided
	Epoch       ID       `json:"epoch,omitempty"`       // the last restore, so that the next one voids it
	Evidence    []ID     `json:"evidence,omitempty"`
	Ext         Object   `json:"ext,omitempty"`
	Nonce       string   `json:"nonce"`
	NotAfter    Time     `json:"notAfter"`
	NotBefore   Time     `json:"notBefore"`
	Over        []ID     `json:"over,omitempty"` // the limits that the approver was shown the action to exceed
	Reason      string   `json:"reason,omitempty"`
	Signer      ID       `json:"signer"`
	Standing    Standing `json:"standing,omitzero"`
	Verdict     string   `json:"verdict"`
	Visit       ID       `json:"visit,omitempty"` // what put the work in its stage, so that re-entering revives nothing
	Work        string   `json:"work"`
}

// Standing is the class of actions that a standing decision admits.
type Standing struct {
	Actor      string  `json:"actor"`
	Example    ID      `json:"example,omitempty"` // the action that the approver was shown
	Limits     []Limit `json:"limits,omitempty"`
	Match      Match   `json:"match,omitempty"`
	MaxEffects int64   `json:"maxEffects,omitzero"`
	Private    ID      `json:"private,omitempty"` // a commitment to the example's private arguments, under its salt
	Profile    string  `json:"profile"`
	Tool       string  `json:"tool,omitempty"` // or else every tool of the binding
}

// IsStanding reports whether d covers a class of actions and not just one.
func (d *Decision) IsStanding() bool { return d.Action == "" }

// Kind implements [Predicate].
func (*Decision) Kind() Kind       { return KindDecision }
func (d *Decision) header() Header { return Header{Signer: d.Signer} }

func (d *Decision) subjects() []subject {
	if d.IsStanding() {
		return about("binding", d.Binding)
	}
	return about("action", d.Action)
}

func (d *Decision) needsVersion2() bool {
	return len(d.Despite)+len(d.Over)+len(d.Standing.Limits) > 0 || d.Standing.Example != "" || d.Standing.Private != ""
}

func (d *Decision) validate() error {
	if err := oneOf("verdict", d.Verdict, Admit, Refuse, Hold, Escalate); err != nil {
		return err
	}
	switch standing := d.IsStanding(); {
	case standing && d.Standing.Actor == "", !standing && !reflect.ValueOf(&d.Standing).Elem().IsZero():
		return errors.New("it must cover either one action or one actor")
	case standing && d.Verdict != Admit:
		return errors.New("a standing decision can only admit")
	}
	if err := interval(d.NotBefore, d.NotAfter); err != nil {
		return err
	}
	return names(d.Standing.Match)
}

// A Grant lets one gateway claim one action.
type Grant struct {
	Action    ID         `json:"action"`
	Binding   ID         `json:"binding"`
	Decisions []ID       `json:"decisions,omitempty"`
	Evidence  []Evidence `json:"evidence,omitempty"`
	Ext       Object     `json:"ext,omitempty"`
	Gateway   string     `json:"gateway"`
	Nonce     string     `json:"nonce"`
	NotAfter  Time       `json:"notAfter"`
	NotBefore Time       `json:"notBefore"`
	Signer    ID         `json:"signer"`
	Waived    string     `json:"waived,omitempty"` // in shadow, the reason for which enforcement would have refused
}

// Evidence is an attestation that the authority checked on intake.
type Evidence struct {
	Certificate   ID     `json:"certificate,omitempty"` // its signer's, if that is one of ours
	Digest        ID     `json:"digest"`                // of the original
	PredicateType string `json:"predicateType"`
	Signer        string `json:"signer"`
	Subject       string `json:"subject"` // the value of the field that it is about
}

// Kind implements [Predicate].
func (*Grant) Kind() Kind            { return KindGrant }
func (g *Grant) header() Header      { return Header{Signer: g.Signer} }
func (g *Grant) subjects() []subject { return about("action", g.Action) }

func (g *Grant) validate() error {
	if len(g.Decisions)+len(g.Evidence) > MaxStatements {
		return OverLimit("one action's decisions and evidence", MaxStatements, "statements")
	}
	if !distinct(g.Decisions) {
		return errors.New("a decision is cited twice")
	}
	return interval(g.NotBefore, g.NotAfter)
}

// A Claim says that an action is spent.
type Claim struct {
	Action    ID       `json:"action"`
	Budgets   []Budget `json:"budgets"`  // the binding's, then each standing decision's
	Claimant  ID       `json:"claimant"` // the gateway's certificate
	EffectKey ID       `json:"effectKey,omitempty"`
	Ext       Object   `json:"ext,omitempty"`
	Grant     ID       `json:"grant"`
	Index     int64    `json:"index"`
	Journal   Tip      `json:"journal"`
	Nonce     string   `json:"nonce"`
	Signer    ID       `json:"signer"`
	Time      Time     `json:"time"`
}

// A Budget is how many effects a binding or decision has had, this one included.
type Budget struct {
	Count int64 `json:"count"`
	ID    ID    `json:"id"`
}

// Kind implements [Predicate].
func (*Claim) Kind() Kind            { return KindClaim }
func (c *Claim) header() Header      { return Header{Signer: c.Signer} }
func (c *Claim) subjects() []subject { return about("action", c.Action) }
func (*Claim) validate() error       { return nil }
