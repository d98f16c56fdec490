package web

import (
	"net/http"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
)

// The inbox's first page has only so many of what is urgent, and of what is recent.
const (
	urgentRows = 3
	recentRows = 5
)

type listPage struct {
	Search *search
	// These count what the search finds. Plus is "+" if there were too many to count.
	Urgent, Yours, Open int64
	Plus                string
	Link                func(name, value string) string

	Top    []*action
	Found  *listing
	Recent []*action
}

func (q *request) listPage() error {
	s, err := q.search()
	if err != nil {
		return err
	}
	s.Show = q.r.FormValue("show")
	tally, err := q.session.Tally(q.ctx, &s.Filter)
	if err != nil {
		return err
	}
	urgent, err := q.urgent(s, tally)
	if err != nil {
		return err
	}
	p := &listPage{Search: s, Urgent: int64(len(urgent)), Yours: tally.Yours, Link: q.link}
	for _, condition := range api.PendingConditions {
		p.Open += tally.Conditions[condition]
	}
	if tally.Partial {
		p.Plus = "+"
	}
	switch s.Show {
	case "urgent":
		p.Found = new(listing)
		p.Found.Briefs, err = q.briefs(cut(q, p.Found, urgent))
	case "open":
		p.Found, err = q.find(api.Query{Filter: s.Filter, Pending: true})
	case "":
		err = q.front(p, urgent)
	default:
		err = attest.NotFound.Errorf("there is no such list")
	}
	if err != nil {
		return err
	}
	return q.render(http.StatusOK, "list", "Inbox", p)
}

// urgent returns what will not come right by itself, gravest first: writes that landed after
// their release or have no known outcome, and actions that cannot go on as they are.
func (q *request) urgent(s *search, tally *api.Tally) (urgent []*api.Status, _ error) {
	if !s.Any() {
		released, err := q.session.Recent(q.ctx, 0)
		if err != nil {
			return nil, err
		}
		urgent = slices.DeleteFunc(released, func(s *api.Status) bool { return !s.Landed() })
	}
	for _, condition := range []string{format.Unresolved, api.Stalled, api.Stranded} {
		if tally.Conditions[condition] == 0 {
			continue
		}
		query := api.Query{Filter: s.Filter, Pending: slices.Contains(api.PendingConditions, condition), Limit: int(tally.Conditions[condition])}
		query.Conditions = []string{condition}
		found, err := api.Search(q.ctx, q.session, query, 0)
		if err != nil {
			return nil, err
		}
		urgent = append(urgent, found.Actions...)
	}
	return urgent, nil
}

// front lists what waits for the reader. Its first page also has what is urgent and what is recent.
func (q *request) front(p *listPage, urgent []*api.Status) (err error) {
	yours := api.Query{Filter: p.Search.Filter, Pending: true}
	yours.Awaits = q.me.Principal
	if p.Found, err = q.find(yours); err != nil || p.Found.First != "" {
		return err
	}
	if p.Top, err = q.briefs(urgent[:min(len(urgent), urgentRows)]); err != nil {
		return err
	}
	latest := api.Query{Filter: p.Search.Filter, Limit: recentRows + urgentRows}
	latest.Conditions = slices.DeleteFunc(slices.Clone(api.Conditions), func(c string) bool { return c == api.Waiting })
	found, err := q.session.Actions(q.ctx, &latest)
	if err != nil {
		return err
	}
	recent := slices.DeleteFunc(found.Actions, func(s *api.Status) bool {
		return slices.ContainsFunc(p.Top, func(b *action) bool { return b.Action == s.Action })
	})
	p.Recent, err = q.briefs(recent[:min(len(recent), recentRows)])
	return err
}
