package rules

import (
	"fmt"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// A Suspension stops claims until it is resumed, and ends no approval. Any one
// approver can make it. To end it takes what the gates that it closes take.
type Suspension struct {
	format.Suspended
	ID       attest.ID   `json:"id"` // of the change
	By       string      `json:"by"`
	Reason   string      `json:"reason,omitempty"`
	Time     format.Time `json:"time"`
	Resumers []Resumer   `json:"resumers,omitempty"`
}

// A Resumer is one signature on the end of a suspension.
type Resumer struct {
	Releaser
	Presences []string `json:"presences,omitempty"` // that it shows
}

func (s Suspension) String() string {
	text := fmt.Sprintf("%s suspended %s on %s", s.By, s.Suspended, s.Time)
	if s.Reason != "" {
		text += " (" + s.Reason + ")"
	}
	return text
}

const suspensionsKey = "suspensions"

// Suspensions returns those that stand, oldest first.
func Suspensions(s State) []Suspension { return load[[]Suspension](s, suspensionsKey) }

func saveSuspensions(s State, all []Suspension) {
	if len(all) == 0 {
		s.Set(suspensionsKey, "")
		return
	}
	store(s, suspensionsKey, all)
}

// stops reports whether what is suspended has an actor's calls of a tool under a binding. A rename is no way out.
func stops(s State, what format.Suspended, binding, tool string, isActor func(string) bool) bool {
	switch what.Kind {
	case format.SuspendActor:
		return isActor(what.Name)
	case format.SuspendTool:
		return slices.Contains(namesOf(s, "tool", tool), what.Name)
	case format.SuspendBinding:
		return slices.Contains(namesOf(s, "binding", binding), what.Name)
	}
	return true
}

// NotSuspended checks that nothing stops an action from being spent under a binding.
func NotSuspended(s State, b *format.Binding, a *signed.Action) error {
	for _, suspension := range Suspensions(s) {
		if stops(s, suspension.Suspended, b.Name, a.Body.Tool, func(name string) bool { return name == a.By.Principal }) {
			return wait(attest.Suspended, "%s, so it waits until approvers resume that", suspension)
		}
	}
	return nil
}

// Closed returns the bindings in force under which suspending something stops any call.
func Closed(l Log, what format.Suspended) (closed []*format.Binding) {
	for _, b := range l.InForce() {
		for name, tool := range b.Body.Tools {
			if stops(l, what, b.Body.Name, name, func(actor string) bool { return slices.Contains(tool.Profiles, l.Get(key("profile", actor))) }) {
				closed = append(closed, b.Body)
				break
			}
		}
	}
	return closed
}

func suspend(l Log, e *Entry) error {
	c, by := e.Change.Body, e.Change.By
	if by != nil && by.Role != format.RoleApprover {
		return attest.Forbidden.Errorf("only an approver or the root can suspend, and %s is neither", by.Principal)
	}
	what := c.Suspended
	known := what == format.Suspended{Kind: format.SuspendAll} || what.Kind == format.SuspendActor && l.Get(key("profile", what.Name)) != ""
	if !known && (what.Kind == format.SuspendAll || len(Closed(l, what)) == 0) {
		return attest.NotFound.Errorf("there is no %s %.80q to suspend", what.Kind, what.Name)
	}
	// Suspending it again answers whoever has begun to resume it.
	all := slices.DeleteFunc(Suspensions(l), func(s Suspension) bool { return s.Suspended == what })
	saveSuspensions(l, append(all, Suspension{Suspended: what, ID: e.Leaf.ID, By: signerOf(e).Principal, Reason: c.Reason, Time: e.Time}))
	return nil
}

func resume(l Log, e *Entry) error {
	c, by, all := e.Change.Body, e.Change.By, Suspensions(l)
	i := slices.IndexFunc(all, func(s Suspension) bool { return s.ID == c.Target && s.Suspended == c.Suspended })
	if i < 0 {
		return attest.Conflict.Errorf("that suspension of %s has ended, or has been made anew: see `countersign status`", c.Suspended)
	}
	s := &all[i]
	if by != nil {
		r := Resumer{Releaser: signerOf(e)}
		for _, presence := range []string{format.PresenceTouch, format.PresenceVerified} {
			if e.Statement.SignedBy(by.Verifier(presence)) {
				r.Presences = append(r.Presences, presence)
			}
		}
		if err := s.mayResume(l, by.Certificate, r, e.Time); err != nil {
			return err
		}
		s.Resumers = append(slices.DeleteFunc(s.Resumers, func(other Resumer) bool { return other.Principal == r.Principal }), r)
	}
	if by == nil || s.Lacks(l, e.Point) == nil {
		all = slices.Delete(all, i, i+1)
	}
	saveSuspensions(l, all)
	return nil
}

// mayResume checks that a signature counts under some binding that the suspension closes.
func (s Suspension) mayResume(l Log, by *format.Certificate, r Resumer, now format.Time) (err error) {
	if by.Role != format.RoleApprover || !by.Human {
		return attest.HumanRequired.Errorf("only people who approve, or the root, can resume, and %s is neither", by.Principal)
	}
	for _, b := range Closed(l, s.Suspended) {
		if err = s.counts(l, forPeople(b), by, r, now); err == nil {
			break
		}
	}
	return err
}

func (s Suspension) counts(l Log, b *format.Binding, by *format.Certificate, r Resumer, now format.Time) error {
	if err := gate.Eligible(b, by, new(format.Certificate)); err != nil {
		return err
	}
	for _, actor := range l.HoldersAt(format.RoleActor, now) {
		if s.Suspended == (format.Suspended{Kind: format.SuspendActor, Name: actor.Principal}) {
			if err := gate.Eligible(b, by, actor.Certificate); err != nil {
				return err
			}
		}
	}
	if b.Gate.Presence != "" && !slices.Contains(r.Presences, b.Gate.Presence) {
		return attest.PresenceRequired.Errorf("binding %s needs a hardware key or passkey that attests %q, and the signature of %s does not", b.Name, b.Gate.Presence, by.Principal)
	}
	return nil
}

// Lacks says what the signatures that still hold at a point lack, or returns nil if they
// pass every gate that would open. A gate that takes no person asks for none of its own.
func (s Suspension) Lacks(l Log, at chain.Point) error {
	holding := slices.DeleteFunc(slices.Clone(s.Resumers), func(r Resumer) bool { return !r.holds(l, at) })
	for _, b := range Closed(l, s.Suspended) {
		if b.Enforcement != format.Enforced || b.Gate.Mode == format.ModeDoctrine {
			continue
		}
		var people []*format.Certificate
		for _, r := range holding {
			if c, _ := l.certificate(r.Certificate); s.counts(l, forPeople(b), c.Certificate, r, at.Time) == nil { // it holds, so it is there
				people = append(people, c.Certificate)
			}
		}
		if err := gate.Quorum(forPeople(b), "", people); err != nil {
			return wait(attest.ApprovalMissing, "resuming opens binding %s, for which %v, from the scope %s", b.Name, err, b.Owner)
		}
	}
	if len(holding) == 0 {
		return wait(attest.ApprovalMissing, "resuming needs an approval")
	}
	return nil
}
