package rules

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// Work is the state of a work item. One that was never opened has no Shape.
type Work struct {
	Shape      string             `json:"shape"`
	Stage      string             `json:"stage"`
	Visit      attest.ID          `json:"visit,omitempty"`   // what put it in its stage
	Stopped    string             `json:"stopped,omitempty"` // the stop condition that fired
	Narrowings []format.Narrowing `json:"narrowings,omitempty"`
}

// WorkOf returns the state of a work item.
func WorkOf(s State, id string) Work {
	w := load[Work](s, key("work", id))
	if w.Shape == "" && id == format.Default {
		return Work{Shape: format.DefaultShape, Stage: format.Default}
	}
	return w
}

// Open checks that the work item with this id is open.
func (w Work) Open(id string) error {
	switch {
	case w.Shape == "":
		return attest.WorkNotOpen.Errorf("the work %q was never opened: see `countersign work open`", id)
	case w.Stopped != "":
		return attest.WorkNotOpen.Errorf("the work %q was stopped: %s", id, w.Stopped)
	}
	return nil
}

// Under reports whether a binding is attached to the work's present stage.
func (w Work) Under(b *format.Binding) bool {
	return b.Attach.Shape == w.Shape && b.Attach.Stage == w.Stage
}

// InForce returns, of the current bindings, those that govern a tool in the
// work's stage. An enforced one displaces those in shadow, and break-glass comes last.
func (w Work) InForce(current []*signed.Binding, tool string) []*signed.Binding {
	var ordinary, breakGlass, unenforced []*signed.Binding
	for _, b := range current {
		switch _, bound := b.Body.Tools[tool]; {
		case !bound || !w.Under(b.Body):
		case b.Body.Enforcement != format.Enforced:
			unenforced = append(unenforced, b)
		case b.Body.BreakGlass:
			breakGlass = append(breakGlass, b)
		default:
			ordinary = append(ordinary, b)
		}
	}
	if len(ordinary)+len(breakGlass) == 0 {
		return unenforced
	}
	return append(ordinary, breakGlass...)
}

// Admitting returns the bindings in force that pass a check, or else why none does.
func (w Work) Admitting(current []*signed.Binding, tool string, check func(*format.Binding) error) ([]*signed.Binding, error) {
	var passed []*signed.Binding
	var fault error
	for _, b := range w.InForce(current, tool) {
		if err := check(b.Body); err != nil {
			fault = cmp.Or(fault, err)
		} else {
			passed = append(passed, b)
		}
	}
	switch {
	case len(passed) > 0:
		return passed, nil
	case fault != nil:
		return nil, fault
	case slices.ContainsFunc(current, func(b *signed.Binding) bool { return b.Body.Tools[tool].Class != "" }):
		return nil, attest.StageMismatch.Errorf("no binding admits the tool %s in stage %s of %s", tool, w.Stage, w.Shape)
	}
	return nil, attest.ToolNotBound.Errorf("no published binding admits the tool %q for this actor: see `countersign policy show`", tool)
}

// Keeps reports whether no narrowing has taken a tool away, by its name or by
// matching a field that it lacks. A transition is not reach, so none takes that.
func (w Work) Keeps(name string, tool format.Tool) bool {
	return name == format.AdvanceTool || !slices.ContainsFunc(w.Narrowings, func(n format.Narrowing) bool {
		for field := range n.Match {
			if _, has := tool.Fields[field]; !has {
				return true
			}
		}
		return len(n.Tools) > 0 && !slices.Contains(n.Tools, name)
	})
}

// Reachable checks an action against its work item and its actor's latest profile.
func Reachable(s State, b *format.Binding, action *signed.Action) error {
	a, w := action.Body, WorkOf(s, action.Body.Work)
	if err := w.Open(a.Work); err != nil {
		return err
	}
	if err := SameProfile(s, action.By.Certificate); err != nil {
		return err
	}
	advance := a.Tool == format.AdvanceTool
	switch {
	case !w.Under(b) || advance && (a.Fields["from"] != w.Stage || a.Fields["to"] == ""):
		return attest.StageMismatch.Errorf("the work %q is in stage %s of %s, and this belongs to another", a.Work, w.Stage, w.Shape)
	case !w.Keeps(a.Tool, b.Tools[a.Tool]):
		return attest.WorkNarrowed.Errorf("the work %q was narrowed to other tools than %s", a.Work, a.Tool)
	}
	for _, n := range w.Narrowings {
		if err := match.Check(n.Match, a.Fields); err != nil && !advance {
			return attest.WorkNarrowed.Errorf("the work %q was narrowed: %v", a.Work, err)
		}
		if err := match.Confined(n.Match, a.Fields); err != nil && !advance && Upgraded(s) {
			return attest.WorkNarrowed.Errorf("the work %q was narrowed: %v", a.Work, err)
		}
	}
	if !Upgraded(s) {
		return nil
	}
	return gate.Confined(b, b.Match, a.Fields)
}

// NotLapsed checks that nothing has ended a decision since it was made: the work
// has stayed in its stage, and a standing decision's actor has kept its profile.
func NotLapsed(s State, d *signed.Decision) error {
	if err := inVisit(s, d); err != nil {
		return err
	}
	return inTenure(s, d)
}

func inVisit(s State, d *signed.Decision) error {
	w := WorkOf(s, d.Body.Work)
	if err := w.Open(d.Body.Work); err != nil {
		return err
	}
	if d.Body.Visit != w.Visit {
		return attest.StageMismatch.Errorf("the work %q has left the stage in which %s decided", d.Body.Work, d.By.Principal)
	}
	return nil
}

// changeWork opens, stops or narrows work. The binding is the one in force that the change names.
func changeWork(s State, change *signed.Change, b *format.Binding) error {
	c := change.Body
	w := WorkOf(s, c.Work)
	if err := mayChangeWork(change, b); err != nil {
		return err
	}
	if w.Shape != "" && w.Shape != b.Attach.Shape {
		return attest.StageMismatch.Errorf("the work %q has the shape %s, and binding %s is of %s", c.Work, w.Shape, b.Name, b.Attach.Shape)
	}
	switch closed := w.Open(c.Work); {
	case c.Op == format.OpOpen && closed == nil:
		return attest.Conflict.Errorf("the work %q is already open", c.Work)
	case c.Op == format.OpOpen:
		// Work that was stopped resumes its stage: leaving that takes a transition's gate.
		if w.Shape == "" || format.VersionOf(change.Envelope) == 1 {
			w.Shape, w.Stage = b.Attach.Shape, b.Attach.First
		}
		w.Visit, w.Stopped = change.ID(), ""
	case closed != nil:
		return closed
	case c.Op == format.OpStop:
		w.Stopped = cmp.Or(c.Reason, "no condition was named")
	default:
		w.Narrowings = append(w.Narrowings, c.Narrowing)
	}
	store(s, key("work", c.Work), w)
	return nil
}

// mayChangeWork checks that the root signed the change, or a person who decides for b's owner.
func mayChangeWork(change *signed.Change, b *format.Binding) error {
	by := change.By
	if by == nil {
		return nil
	}
	if err := gate.DecidesFor(b, by.Certificate); err != nil || by.Human || change.Body.Op == format.OpStop {
		return err
	}
	return attest.HumanRequired.Errorf("%s is automated, and may stop work but make no other change", by.Principal)
}
