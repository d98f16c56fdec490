package rules

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// An Allowance is where one total of a limit stands.
type Allowance struct {
	Binding  attest.ID    `json:"binding"`
	Name     string       `json:"name"`               // of that binding
	Decision attest.ID    `json:"decision,omitempty"` // the standing one whose limit it is, if it is not the binding's
	Limit    format.Limit `json:"limit"`
	For      string       `json:"for,omitempty"` // the value of the limit's By
	// Used and Left are empty for a limit that has a total for each value, if none is named.
	Used string `json:"used,omitempty"`
	Left string `json:"left,omitempty"`
	Near bool   `json:"near,omitzero"` // four fifths or more are used
	// With is the total with one more call, and Over says that this is too much.
	With string `json:"with,omitempty"`
	Over bool   `json:"over,omitzero"`
}

func (a Allowance) String() string {
	l := a.Limit
	if a.Used == "" {
		return l.String()
	}
	what := fmt.Sprintf("%s in the last %s", l.Measure(), l.Window())
	if l.By != "" {
		what += fmt.Sprintf(" for the %s %.200q", l.By, a.For)
	}
	if a.Over {
		return fmt.Sprintf("this would bring %s from %s to %s, over the limit of %s", what, a.Used, a.With, l.Most())
	}
	return fmt.Sprintf("%s: %s of %s used, %s left", what, a.Used, l.Most(), a.Left)
}

// Limited is the limits of a binding or of a standing decision, with where their totals are kept.
type Limited struct {
	template Allowance
	limits   []format.Limit
	owners   []string // the first is charged, and all of them count
}

// LimitsOf returns a binding's. They are counted by name, so that a new version or a rename refills nothing.
func LimitsOf(s State, b *signed.Binding) Limited {
	l := Limited{template: Allowance{Binding: b.ID(), Name: b.Body.Name}, limits: b.Body.Limits, owners: []string{"binding/" + b.Body.Name}}
	if len(l.limits) == 0 {
		return l
	}
	for _, name := range namesOf(s, "binding", b.Body.Name) {
		if name != b.Body.Name {
			l.owners = append(l.owners, "binding/"+name)
		}
	}
	return l
}

// LimitsOfDecision returns those of a decision under the binding of a name.
func LimitsOfDecision(d *signed.Decision, binding string) Limited {
	if len(d.Body.Standing.Limits) == 0 {
		return Limited{}
	}
	return Limited{Allowance{Binding: d.Body.Binding, Name: binding, Decision: d.ID()}, d.Body.Standing.Limits, []string{string(d.ID())}}
}

// meterOf leaves out the limit's size and window, so that changing those keeps its history.
func meterOf(owner string, l format.Limit, value string) meter {
	return meter(format.SumStrings([]string{owner, l.Sum, l.By, value}).Hex())
}

// maxAmountLength keeps an actor from making a total long.
const maxAmountLength = 40

func parseAmount(text string, longest int) (*big.Rat, bool) {
	if order, plain := match.CompareDecimals(text, "0"); !plain || order < 0 || len(text) > longest {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// measure returns what a call adds to a limit, and to which of its totals. A number
// in any spelling is one value, since a target would take it so.
func measure(l format.Limit, a *signed.Action) (amount *big.Rat, value string, _ error) {
	fields, has := a.Body.Fields, true
	if l.By == format.ByActor {
		value = a.By.Principal
	} else if l.By != "" {
		value, has = fields[l.By]
		value = match.Shortest(value)
	}
	if !has {
		return nil, "", attest.OutsideMatch.Errorf("a limit keeps a total for each %s, and the call has none", l.By)
	}
	if l.Sum == "" {
		return big.NewRat(1, 1), value, nil
	}
	amount, ok := parseAmount(fields[l.Sum], maxAmountLength)
	if !ok {
		return nil, "", attest.OutsideMatch.Errorf("a limit adds up %s, so that must be a plain decimal of up to %d characters and not below zero, and it is %.60q", l.Sum, maxAmountLength, fields[l.Sum])
	}
	return amount, value, nil
}

// allowance returns where a total stands, and would with an amount unless that is nil.
func (l Limited) allowance(s State, limit format.Limit, value string, now format.Time, amount *big.Rat) Allowance {
	used := new(big.Rat)
	for _, owner := range l.owners {
		used.Add(used, meterOf(owner, limit, value).after(s, now-format.Time(limit.Per)))
	}
	most, ok := parseAmount(limit.Most(), maxAmountLength)
	if !ok {
		most = big.NewRat(-1, 1) // so that a limit which cannot be read admits nothing
	}
	a := l.template
	a.Limit, a.For, a.Used, a.Left = limit, value, decimal(used), "0"
	if left := new(big.Rat).Sub(most, used); left.Sign() > 0 {
		a.Left = decimal(left)
	}
	a.Near = used.Cmp(new(big.Rat).Mul(most, big.NewRat(4, 5))) >= 0
	if amount != nil {
		with := new(big.Rat).Add(used, amount)
		a.With, a.Over = decimal(with), with.Cmp(most) > 0
	}
	return a
}

// For returns where each limit would stand with a call.
func (l Limited) For(s State, a *signed.Action, now format.Time) (all []Allowance, _ error) {
	for _, limit := range l.limits {
		amount, value, err := measure(limit, a)
		if err != nil {
			return nil, err
		}
		all = append(all, l.allowance(s, limit, value, now, amount))
	}
	return all, nil
}

// Now returns where each limit stands. Of one with many totals, it adds those that are near their end.
func (l Limited) Now(s State, now format.Time) (all []Allowance) {
	for _, limit := range l.limits {
		if limit.By == "" {
			all = append(all, l.allowance(s, limit, "", now, nil))
			continue
		}
		whole := l.template
		whole.Limit = limit
		all = append(all, whole)
		for _, value := range load[[]string](s, l.nearKey(limit)) {
			if a := l.allowance(s, limit, value, now, nil); a.Near {
				all = append(all, a)
			}
		}
	}
	return all
}

// nearKey lists the last few values whose totals came near their end.
func (l Limited) nearKey(limit format.Limit) string {
	return key("near", meterOf(l.owners[0], limit, ""))
}

func (l Limited) noteNear(s State, limit format.Limit, value string, at format.Time) {
	const most, longest = 20, 200
	if limit.By == "" || len(value) > longest || !l.allowance(s, limit, value, at, nil).Near {
		return
	}
	values := slices.DeleteFunc(load[[]string](s, l.nearKey(limit)), func(other string) bool { return other == value })
	store(s, l.nearKey(limit), append(values[max(0, len(values)+1-most):], value))
}

// spend charges a call at a time, or with the sign -1 gives that back. Limits that differ only in size or window share a meter.
func (l Limited) spend(s State, a *signed.Action, at format.Time, sign int64) {
	var charged []meter
	for _, limit := range l.limits {
		amount, value, err := measure(limit, a)
		if err != nil {
			continue // it ran in shadow, or against the rules
		}
		if m := meterOf(l.owners[0], limit, value); !slices.Contains(charged, m) {
			m.add(s, at, amount.Mul(amount, big.NewRat(sign, 1)))
			charged = append(charged, m)
		}
		l.noteNear(s, limit, value, at)
	}
}

// spendLimits is [Limited.spend] for c's binding and decisions.
func spendLimits(s State, c *chain.Chain, at format.Time, sign int64) {
	LimitsOf(s, c.Binding).spend(s, c.Action, at, sign)
	for _, d := range c.Decisions {
		LimitsOfDecision(d, c.Binding.Body.Name).spend(s, c.Action, at, sign)
	}
}

// Excesses are the limits of a binding that a call would exceed.
type Excesses []Allowance

// Exceeded returns those that people could allow. The error is for a call that nobody could.
func Exceeded(s State, b *signed.Binding, a *signed.Action, now format.Time) (Excesses, error) {
	all, err := LimitsOf(s, b).For(s, a, now)
	if err != nil {
		return nil, err
	}
	over := slices.DeleteFunc(all, func(a Allowance) bool { return !a.Over })
	if i := slices.IndexFunc(over, func(a Allowance) bool { return a.Limit.Hard }); i >= 0 {
		return nil, attest.LimitExceeded.Errorf("%s, which is hard in binding %s: no approval lifts it, so ask again when the window has moved on", over[i], b.Body.Name)
	}
	return over, nil
}

// Err returns nil if there are none, and otherwise what the call waits for.
func (over Excesses) Err() error {
	if len(over) == 0 {
		return nil
	}
	return wait(attest.LimitExceeded, "%s, so it takes people's exact approvals, made with that total in view", over[0])
}

// Allow checks that a decision may admit a call: its own limits have room, and if the
// binding's have none, it is a person's, is exact, and was made with each of those in view.
func (over Excesses) Allow(s State, d *signed.Decision, a *signed.Action, now format.Time) error {
	for i, excess := range over {
		if !d.By.Human || d.Body.IsStanding() || !slices.Contains(d.Body.Over, excess.Limit.ID()) {
			return over[i:].Err()
		}
	}
	own, err := LimitsOfDecision(d, "").For(s, a, now)
	if err != nil {
		return wait(attest.DecisionMismatch, "outside the standing decision of %s: %v", d.By.Principal, err)
	}
	if i := slices.IndexFunc(own, func(a Allowance) bool { return a.Over }); i >= 0 {
		return wait(attest.LimitExceeded, "under the standing decision of %s, %s", d.By.Principal, own[i])
	}
	return nil
}

// withinWindows checks c against the limits of its binding and its decisions.
func withinWindows(s State, c *chain.Chain, now format.Time) error {
	over, err := Exceeded(s, c.Binding, c.Action, now)
	if err != nil {
		return err
	}
	for _, d := range c.Decisions {
		if err := over.Allow(s, d, c.Action, now); err != nil {
			return err
		}
	}
	return nil
}

// wait returns a refusal that people can lift.
func wait(reason attest.Reason, message string, args ...any) error {
	return &attest.Error{Reason: reason, Message: fmt.Sprintf(message, args...), Waiting: true}
}
