package policy

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/internal/format"
)

// A View shows the stages of a design or of one work item. Both are drawn from
// compiled bindings, so they have the same ids and show what really runs.
type View struct {
	Version   int               `json:"version"` // of this format
	Work      *Work             `json:"work,omitempty"`
	Shapes    []*ShapeView      `json:"shapes"`
	Workloads []*format.Binding `json:"workloads,omitempty"`
	Findings  Findings          `json:"findings"`
}

// Work is what the records hold of a work item. The view adds nothing to it.
type Work struct {
	ID        string              `json:"id"`
	Shape     string              `json:"shape"`
	Stage     string              `json:"stage"`
	Stopped   string              `json:"stopped,omitempty"`   // the condition that fired
	Narrowed  []string            `json:"narrowed,omitempty"`  // each narrowing, in words
	Decisions map[string][]string `json:"decisions,omitempty"` // in words, by the binding's name
	Totals    map[string][]string `json:"totals,omitempty"`    // of its limits, likewise
	Reachable []string            `json:"reachable"`           // tools
}

// A ShapeView is a shape with its stages, the first one first.
type ShapeView struct {
	ID     string       `json:"id"`
	Stages []*StageView `json:"stages"`
}

// A StageView is a stage with what is attached to it.
type StageView struct {
	ID          string        `json:"id"`
	Accountable string        `json:"accountable,omitempty"` // known only to the design
	Current     bool          `json:"current,omitzero"`      // its bindings are in force for the work
	Bindings    []BindingView `json:"bindings"`
	Transitions []BindingView `json:"transitions"`
}

// A BindingView is a binding, and for a transition the stage that it leads to.
type BindingView struct {
	To      string          `json:"to,omitempty"`
	Binding *format.Binding `json:"binding"`
}

// View returns the design. It shows what it can of a policy that fails its
// checks, and the findings with it.
func (p *Policy) View(live map[string][]string) *View {
	c := p.build(live)
	v := &View{Version: 1, Workloads: c.rules, Findings: c.Findings}
	bindings := c.bindings()
	for _, name := range sortedKeys(c.shapes) {
		s, view := c.shapes[name], &ShapeView{ID: name}
		for _, st := range s.Stages {
			view.stage(st.ID).Accountable = st.Accountable
		}
		if view.attach(bindings) || s.node != nil || len(c.Shapes) == 0 {
			v.Shapes = append(v.Shapes, view)
		}
	}
	return v
}

// WorkView returns a work item among the published bindings. Of the findings,
// which come from the policy's source if that is at hand, it keeps C-6 and C-8.
func WorkView(w Work, published []*format.Binding, findings Findings) *View {
	view := &ShapeView{ID: w.Shape}
	view.attach(published)
	view.stage(w.Stage).Current = w.Stopped == ""
	findings = slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Code != "C-6" && f.Code != "C-8" })
	return &View{Version: 1, Work: &w, Shapes: []*ShapeView{view}, Findings: findings}
}

func (s *ShapeView) stage(id string) *StageView {
	i := slices.IndexFunc(s.Stages, func(st *StageView) bool { return st.ID == id })
	if i < 0 {
		i, s.Stages = len(s.Stages), append(s.Stages, &StageView{ID: id})
	}
	return s.Stages[i]
}

// attach puts the shape's bindings in their stages, and reports whether it has
// any. Stages that it does not know yet come in the order that work meets them.
func (s *ShapeView) attach(all []*format.Binding) bool {
	left := slices.DeleteFunc(slices.Clone(all), func(b *format.Binding) bool { return b.Attach.Shape != s.ID || b.IsRule() })
	if len(left) == 0 {
		return false
	}
	slices.SortFunc(left, func(a, b *format.Binding) int { return cmp.Compare(a.Name, b.Name) })
	s.stage(left[0].Attach.First)
	for i := 0; len(left) > 0; i++ {
		if i == len(s.Stages) {
			s.stage(left[0].Attach.Stage) // no transition leads to it
		}
		st := s.Stages[i]
		left = slices.DeleteFunc(left, func(b *format.Binding) bool {
			if b.Attach.Stage != st.ID {
				return false
			}
			if _, moves := b.Tools[format.AdvanceTool]; moves && len(b.Match["to"].Equals) == 1 {
				st.Transitions = append(st.Transitions, BindingView{s.stage(b.Match["to"].Equals[0]).ID, b})
			} else {
				st.Bindings = append(st.Bindings, BindingView{Binding: b})
			}
			return true
		})
	}
	return true
}
