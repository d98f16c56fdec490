package policy

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/visible"
)

// An Effect is what a change does to what can be admitted.
type Effect string

// The effects of a change. Whatever cannot be shown to be one of the first two
// is taken to widen.
const (
	Explicit Effect = "makes explicit"
	Narrows  Effect = "narrows"
	Widens   Effect = "widens"
)

// and returns the effect of two changes together.
func (e Effect) and(other Effect) Effect {
	if e == Widens || e == Narrows && other != Widens {
		return e
	}
	return other
}

// A Diff is what publishing would do.
type Diff struct {
	Publish []*format.Binding `json:"-"` // new or changed
	Retire  []string          `json:"-"` // names that are gone
	Changes []Change          `json:"changes"`
	Refused []string          `json:"refused,omitempty"` // why it cannot be published
	Afresh  []string          `json:"afresh,omitempty"`  // the keys and budgets that are given up on purpose

	current, next []*format.Binding
}

// A Change is all that differs in one binding.
type Change struct {
	Binding  string   `json:"binding"`
	Workload bool     `json:"workload,omitzero"` // it is a rule for jobs
	From     string   `json:"from,omitempty"`    // its version; none if it is new
	To       string   `json:"to,omitempty"`      // none if it is retired
	Effect   Effect   `json:"effect"`
	Details  []Detail `json:"details"`
	Ends     []string `json:"ends,omitempty"` // the decisions that end with it, if a ledger was asked
}

// A Detail is one difference.
type Detail struct {
	Effect Effect `json:"effect"`
	What   string `json:"what"`
}

func (c *Change) note(effect Effect, what string, args ...any) {
	c.Effect = c.Effect.and(effect)
	c.Details = append(c.Details, Detail{effect, visible.Line(fmt.Sprintf(what, args...))})
}

// Plan compares the published bindings with those of a policy. A binding that
// differs only in where it came from is left alone, since publishing it again
// would void the decisions made under it.
func Plan(published, next []*format.Binding) *Diff {
	d := &Diff{current: published, next: next}
	before, after := byName(published), byName(next)
	anyDrawn := false
	for _, name := range union(sortedKeys(before), sortedKeys(after)) {
		a, b := before[name], after[name]
		c := Change{Binding: name, Effect: Explicit}
		switch {
		case a == nil && b.IsRule():
			c.To, d.Publish = b.Version, append(d.Publish, b)
			c.note(Widens, "is new, and %s", strings.Join(DescribeRule(b.Workload), "; "))
		case b == nil && a.IsRule():
			c.From, d.Retire = a.Version, append(d.Retire, name)
			c.note(Narrows, "is retired, and certifies no more jobs")
		case a == nil:
			c.To, d.Publish = b.Version, append(d.Publish, b)
			c.note(unlessOff(b, Widens), "is new, for %s", join(sortedKeys(b.Tools)))
		case b == nil:
			c.From, d.Retire = a.Version, append(d.Retire, name)
			c.note(unlessOff(a, Narrows), "is retired")
		case same(a, b):
			continue
		case a.IsRule() != b.IsRule():
			d.Refused = append(d.Refused, visible.Line(name+" cannot be a binding in one version and a workload in another: give the new one another id"))
			continue
		default:
			c.From, c.To, d.Publish = a.Version, b.Version, append(d.Publish, b)
			c.compare(a, b)
		}
		if c.Workload = cmp.Or(a, b).IsRule(); c.Effect == Narrows && !c.Workload {
			c.displaces(a, b, published, next)
			c.liftsObjections(a, b, next)
			c.uncovers(a, b, next)
		}
		if c.Effect != Explicit && c.From == c.To {
			refusal, drawn := c.oldVersion(a, b)
			d.Refused, anyDrawn = append(d.Refused, refusal), anyDrawn || drawn
		}
		d.Changes = append(d.Changes, c)
	}
	if anyDrawn {
		d.Refused = append(d.Refused, keepApart)
	}
	d.checkBypasses(published)
	return d
}

func byName(bindings []*format.Binding) map[string]*format.Binding {
	m := map[string]*format.Binding{}
	for _, b := range bindings {
		m[b.Name] = b
	}
	return m
}

func unlessOff(b *format.Binding, e Effect) Effect {
	if b.Enforcement == format.Off {
		return Explicit
	}
	return e
}

// content returns b without what says only where it came from.
func content(b *format.Binding) *format.Binding {
	c := *b
	c.Author, c.Policy, c.Replaces, c.Root = "", "", "", ""
	return &c
}

func same(a, b *format.Binding) bool { return equal(content(a), content(b)) }

// equal compares as a signature would, for which nil and empty are one.
func equal[T any](a, b T) bool {
	x, errX := format.Marshal(a)
	y, errY := format.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

// displaces notes where taking away admits more, because an enforced binding
// displaces those in shadow: one that steps aside may uncover a waived gate,
// and one that leaves the shadow may open a way that was closed.
func (c *Change) displaces(a, b *format.Binding, published, next []*format.Binding) {
	for _, id := range sortedKeys(a.Tools) {
		was := inForce(published, a.Attach, id)
		for _, now := range inForce(next, a.Attach, id) {
			switch {
			case slices.ContainsFunc(was, func(w *format.Binding) bool { return w.Name == now.Name }):
			case now == b && a.Enforcement == format.Shadow:
				c.note(Widens, "is no longer displaced for %s", id)
			case now != b && now.Enforcement == format.Shadow && a.Enforcement == format.Enforced:
				c.note(Widens, "leaves %s to the shadow binding %s", id, now.Name)
			}
		}
	}
}

// liftsObjections notes the other way in which taking away admits more. What a
// binding's doctrine objects to, no other binding admits, so a call that it no
// longer covers may be left to one that has no such clause.
func (c *Change) liftsObjections(a, b *format.Binding, next []*format.Binding) {
	for _, id := range sortedKeys(a.Tools) {
		if a.Enforcement != format.Enforced || b != nil && equal(objectionTerms(a, id), objectionTerms(b, id)) {
			continue
		}
		for _, other := range inForce(next, a.Attach, id) {
			if other == b || a.BreakGlass && !other.BreakGlass {
				continue
			}
			if i := slices.IndexFunc(a.Gate.Doctrine, func(k format.Clause) bool { return objects(k) && !upholds(other, a, k) }); i >= 0 {
				c.note(Widens, "may leave %s to %s, which lacks the clause %s", id, other.Name, a.Gate.Doctrine[i].Name)
			}
		}
	}
}

func objects(k format.Clause) bool {
	return k.Hard || k.Verdict == format.Refuse || k.Verdict == format.Escalate
}

// objectionTerms returns all that settles which calls of a tool b objects to.
func objectionTerms(b *format.Binding, tool string) []any {
	return []any{b.Enforcement, b.Tools[tool].Profiles, b.Qualified, b.Match, b.Evidence, b.Gate.Doctrine}
}

// upholds reports whether other makes the objection that a's clause k does.
func upholds(other, a *format.Binding, k format.Clause) bool {
	return other.Gate.Escalation == a.Gate.Escalation && equal(other.Evidence, a.Evidence) &&
		(k.Hard && slices.Contains(other.Gate.Doctrine, k) || slices.Equal(other.Gate.Doctrine, a.Gate.Doctrine))
}

// inForce returns the bindings that would govern a tool in a stage.
func inForce(bindings []*format.Binding, at format.Attach, tool string) (governing []*format.Binding) {
	var current []*signed.Binding
	for _, b := range bindings {
		current = append(current, &signed.Binding{Body: b})
	}
	for _, b := range (rules.Work{Shape: at.Shape, Stage: at.Stage}).InForce(current, tool) {
		governing = append(governing, b.Body)
	}
	return governing
}

// checkBypasses keeps the list of known paths from growing for any tool that
// is published already.
func (d *Diff) checkBypasses(published []*format.Binding) {
	known := map[string][]string{}
	for _, b := range published {
		for id := range b.Tools {
			known[id] = union(known[id], bypassesOf(b)[id])
		}
	}
	for _, b := range d.Publish {
		for _, id := range sortedKeys(b.Tools) {
			names := intersect(union(b.Tools[id].Formerly, []string{id}), sortedKeys(known))
			added := bypassesOf(b)[id]
			for _, name := range names {
				added = minus(added, known[name])
			}
			if len(names) > 0 && len(added) > 0 {
				d.Refused = append(d.Refused, visible.Line(fmt.Sprintf(
					"known_bypasses may only shrink, and %s gains %s: close the path, or retire %s first", id, join(added), b.Name)))
			}
		}
	}
}

// Effect returns the effect of all the changes together, or "" if there is none.
func (d *Diff) Effect() (effect Effect) {
	for _, c := range d.Changes {
		effect = effect.and(c.Effect)
	}
	return effect
}

// Err says why the changes cannot be published, if they cannot.
func (d *Diff) Err() error {
	if len(d.Refused) == 0 {
		return nil
	}
	return attest.PolicyRefused.Errorf("%s", strings.Join(d.Refused, "\n"))
}

func (d *Diff) String() string {
	if len(d.Changes) == 0 {
		return "No binding changes.\n"
	}
	var b strings.Builder
	for _, c := range d.Changes {
		versions := cmp.Or(c.From, c.To)
		if c.To != "" && c.To != versions {
			versions += " to " + c.To
		}
		fmt.Fprintf(&b, "%s (version %s) %s\n", visible.Line(c.Binding), visible.Line(versions), c.Effect)
		for _, detail := range c.Details {
			fmt.Fprintf(&b, "    %-14s  %s\n", detail.Effect, detail.What)
		}
		if c.Workload && c.From != "" {
			fmt.Fprintf(&b, "    %-14s  %s\n", "keeps", "the certificates of running jobs, which only `countersign revoke` ends")
		}
		for _, decision := range c.Ends {
			fmt.Fprintf(&b, "    %-14s  %s\n", "ends", decision)
		}
	}
	for _, what := range d.Afresh {
		fmt.Fprintf(&b, "afresh: %s\n", what)
	}
	return b.String()
}

// Loses reports whether a retirement does what publishing the binding again
// might not undo: it ends a decision, lets a weaker one that it displaced take over, or takes
// away one that has been used and that neither formerly nor afresh names.
func (d *Diff) Loses(used, afresh []string) bool {
	for _, b := range d.next {
		used = minus(used, b.Formerly)
	}
	published := byName(d.current)
	return slices.ContainsFunc(d.Changes, func(c Change) bool {
		if !slices.Contains(d.Retire, c.Binding) {
			return false
		}
		uncovers := c.Effect == Widens && slices.ContainsFunc(d.next, func(b *format.Binding) bool {
			return published[b.Name] != nil && len(shared(published[c.Binding], b)) > 0
		})
		return uncovers || len(c.Ends) > 0 || slices.Contains(minus(used, afresh), c.Binding)
	})
}

// Restated returns the connectors behind each binding whose capabilities change
// without widening it. Only C-6 can confirm that they reach nothing new.
func (p *Policy) Restated(d *Diff) (connectors []string) {
	before, after := byName(d.current), byName(d.next)
	for _, c := range d.Changes {
		a, b := before[c.Binding], after[c.Binding]
		if a == nil || b == nil || c.Effect == Widens || len(minus(b.Capabilities, a.Capabilities)) == 0 {
			continue
		}
		for _, t := range p.Tools {
			_, bound := b.Tools[t.ID]
			if connector, _ := t.mcp(); bound && connector != "" {
				connectors = union(connectors, []string{connector})
			}
		}
	}
	return connectors
}
