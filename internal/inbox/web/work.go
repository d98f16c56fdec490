package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/inbox/brief"
	"github.com/countersign/countersign/internal/policy"
)

type workPage struct {
	*policy.View
	Actions *listing
}

func (q *request) workPage() error {
	w, err := q.client.Work(q.ctx, cmp.Or(q.r.FormValue("id"), format.Default))
	if err != nil {
		return err
	}
	var p workPage
	if p.View, err = brief.Work(w, "", nil); err != nil {
		return attest.NotFound.Errorf("%v", err)
	}
	p.Actions, err = q.find(api.Query{Filter: api.Filter{Work: w.ID}})
	if err != nil {
		return err
	}
	return q.render(http.StatusOK, "work", "Work "+w.ID, p)
}

// Facts describes a binding as `work show` does.
func (p workPage) Facts(b policy.BindingView) (facts []brief.Fact) {
	for _, row := range p.Rows(b) {
		if row[0] != "" {
			facts = append(facts, brief.Fact{Label: row[0]})
		}
		last := &facts[len(facts)-1]
		last.Lines = append(last.Lines, row[1])
	}
	return facts
}

// Attached returns a stage's bindings, and then its transitions.
func (workPage) Attached(s *policy.StageView) []policy.BindingView {
	return slices.Concat(s.Bindings, s.Transitions)
}
