package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/inbox/brief"
)

// A standing approval is made in three steps, each a page whose address holds
// the answers so far: whose calls of what, within which limits, and all that this admits.

type scopePage struct {
	Work string
	Form url.Values

	Actors []string
	Offers []offer

	Scope   *client.Scope
	Fields  []string
	Windows []time.Duration
	Lives   []time.Duration
	Life    time.Duration
	Mistake string

	Facts []brief.Fact
	Seen  attest.ID
	Back  string
}

// An offer is a tool under a binding that takes standing decisions.
type offer struct{ Binding, Tool string }

// String returns the offer as a form gives it. No name holds a space.
func (o offer) String() string { return o.Binding + " " + o.Tool }

func (q *request) scopePage() error {
	if err := q.r.ParseForm(); err != nil {
		return attest.BadInput.Errorf("the form cannot be read: %v", err)
	}
	p := &scopePage{Work: cmp.Or(q.r.Form.Get("work"), format.Default), Form: q.r.Form}
	step := q.chooseLimits
	if !p.Form.Has("offer") {
		step = q.chooseOffer
	}
	if err := step(p); err != nil {
		return err
	}
	status := http.StatusOK
	if p.Mistake != "" {
		status = http.StatusBadRequest
	}
	return q.render(status, "scope", "New standing approval", p)
}

func (q *request) chooseOffer(p *scopePage) error {
	w, err := q.client.Work(q.ctx, p.Work)
	if err != nil {
		return err
	}
	p.Actors = slices.Sorted(maps.Keys(w.Actors()))
	for _, b := range w.Published {
		if b.Body.Gate.Standing && w.Under(b.Body) && gate.DecidesFor(b.Body, q.me.Certificate) == nil {
			for _, tool := range slices.Sorted(maps.Keys(b.Body.Tools)) {
				p.Offers = append(p.Offers, offer{b.Body.Name, tool})
			}
		}
	}
	return nil
}

func (q *request) chooseLimits(p *scopePage) (err error) {
	if p.Scope, err = q.client.Scope(q.ctx, offered(p.Form)); err != nil {
		return err
	}
	b := p.Scope.Binding.Body
	p.Fields = slices.Sorted(maps.Keys(b.Tools[p.Scope.Tool].Fields))
	p.Windows = []time.Duration{24 * time.Hour, time.Hour, 7 * 24 * time.Hour, 30 * 24 * time.Hour}
	p.Lives, p.Life = lives(b)
	if life, err := readLife(p.Form); err == nil {
		p.Life = life
	}
	if !p.Form.Has("review") {
		return nil
	}
	scope, decision, err := q.standingDecision(p.Form)
	if err != nil && attest.ReasonOf(err) == attest.Unavailable {
		return err
	}
	if err != nil {
		p.Mistake = err.Error()
		return nil
	}
	back := maps.Clone(p.Form)
	back.Del("review")
	// The decision ends with the certificate that it names, whatever it says itself.
	p.Facts, p.Seen, p.Back = brief.Scope(scope, min(decision.NotAfter, q.me.NotAfter)), seenScope(decision), "?"+back.Encode()
	return nil
}

// offered returns the class of the first step, which has no limits.
func offered(form url.Values) client.Class {
	binding, tool, _ := strings.Cut(form.Get("offer"), " ")
	return client.Class{Work: form.Get("work"), Actor: form.Get("actor"), Binding: binding, Tool: tool}
}

// standingDecision drafts the decision that the form describes.
func (q *request) standingDecision(form url.Values) (*client.Scope, *format.Decision, error) {
	class, err := readClass(form)
	if err != nil {
		return nil, nil, err
	}
	life, err := readLife(form)
	if err != nil {
		return nil, nil, err
	}
	scope, err := q.client.Scope(q.ctx, class)
	if err != nil {
		return nil, nil, err
	}
	decision, err := scope.Decision(q.me, client.Terms{Verdict: format.Admit, Reason: q.reason(), Life: life})
	return scope, decision, err
}

// readClass reads the form. An empty box sets no limit, and one that cannot be read is never taken for empty.
func readClass(form url.Values) (class client.Class, err error) {
	class = offered(form)
	if class.Match, err = readMatch(form); err != nil {
		return class, err
	}
	if class.Count, err = readCount(form.Get("count")); err != nil {
		return class, err
	}
	window := func(name string) int64 {
		per, _ := time.ParseDuration(form.Get(name)) // Scope refuses a limit that has no window
		return format.Seconds(per)
	}
	if sum, most := form.Get("sum"), strings.TrimSpace(form.Get("max")); sum != "" || most != "" {
		if sum == "" || most == "" {
			return class, attest.BadInput.Errorf("a total needs both the field to add up and the most that it may reach")
		}
		class.Limits = append(class.Limits, format.Limit{Sum: sum, Max: most, Per: window("sum-per"), By: form.Get("sum-by")})
	}
	calls, err := readCount(form.Get("calls"))
	if calls > 0 {
		class.Limits = append(class.Limits, format.Limit{Count: calls, Per: window("calls-per"), By: form.Get("calls-by")})
	}
	return class, err
}

func readCount(text string) (int64, error) {
	if text = strings.TrimSpace(text); text == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(text, 10, 53)
	if err != nil || n < 1 {
		return 0, attest.BadInput.Errorf("the number of calls must be a whole number from 1, and %.40q is not", text)
	}
	return n, nil
}

func readMatch(form url.Values) (format.Match, error) {
	rules := format.Match{}
	for name := range form {
		field, isRule := strings.CutPrefix(name, "value.")
		value := strings.TrimSpace(form.Get(name))
		if !isRule || value == "" {
			continue
		}
		_, decimal := match.CompareDecimals(value, value)
		switch test := form.Get("test." + field); {
		case test == "is":
			rules[field] = format.Rule{Equals: []string{value}}
		case test == "matches":
			rules[field] = format.Rule{Pattern: value}
		case test == "is at most" && decimal:
			rules[field] = format.Rule{Max: value}
		case test == "is at least" && decimal:
			rules[field] = format.Rule{Min: value}
		default:
			return nil, attest.BadInput.Errorf("the rule for %.80s needs a number such as 99.50, and %.40q is not one", field, value)
		}
	}
	return rules, nil
}

// Tests are those that [readMatch] knows.
func (*scopePage) Tests() []string { return []string{"is", "matches", "is at most", "is at least"} }

// seenScope stands for all that a standing decision names and that can change while its page is open.
func seenScope(d *format.Decision) attest.ID {
	return format.Sum(fmt.Appendf(nil, "%s %s %q", d.Binding, d.Visit, d.Standing.Profile))
}

func (q *request) scopeOptions() error {
	form, err := url.ParseQuery(q.r.PostForm.Get("scope"))
	if err != nil {
		return attest.BadInput.Errorf("the form cannot be read: %v", err)
	}
	_, decision, err := q.standingDecision(form)
	if err != nil {
		return err
	}
	if q.r.PostForm.Get("seen") != string(seenScope(decision)) {
		return attest.Conflict.Errorf("the policy, the work or the actor has changed since you opened this page: load it again, and read it before you sign")
	}
	return q.askDecision(decision)
}

func (q *request) approveScope() error {
	id, err := q.takeDecision()
	if err != nil {
		return err
	}
	return q.done(standingPath(id))
}
