package web

import (
	"net/http"
	"slices"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/inbox/brief"
)

const recentActions = 20

// A list is the actions that the reader may see, by what they ask of them.
type list struct {
	Yours, Landed, Unresolved, Others, Recent []*brief.Brief
	Works                                     []string
	// After and Next are where this page of pending actions begins, and where the next does.
	After, Next string
}

// list returns pending and recent actions: those of one work item, or with no id all.
func (q *request) list(pending []*api.Status, work string) (*list, error) {
	recent, err := q.session.Recent(q.ctx, recentActions)
	if err != nil {
		return nil, err
	}
	reviews, err := q.client.Reviews(q.ctx, append(pending, recent...))
	if err != nil {
		return nil, err
	}
	l := new(list)
	for _, r := range reviews {
		binding, _ := r.Shown("") // fails only for a name
		b := brief.Of(r, binding)
		l.Works = append(l.Works, b.Work)
		switch {
		case work != "" && b.Work != work:
		case slices.Contains(b.Awaited, q.me.Principal):
			l.Yours = append(l.Yours, b)
		case b.Landed:
			l.Landed = append(l.Landed, b)
		case b.State == format.Unresolved:
			l.Unresolved = append(l.Unresolved, b)
		case b.Open || b.State == api.Claimed:
			l.Others = append(l.Others, b)
		default:
			l.Recent = append(l.Recent, b)
		}
	}
	l.Works = slices.Compact(slices.Sorted(slices.Values(l.Works)))
	return l, nil
}

func (q *request) listPage() error {
	page := &api.Page{After: q.r.URL.Query().Get("after")}
	pending, err := q.session.PendingPage(q.ctx, page)
	if err != nil {
		return err
	}
	l, err := q.list(pending, "")
	if err != nil {
		return err
	}
	l.After, l.Next = page.After, api.Next(pending)
	return q.render(http.StatusOK, "list", "Inbox", l)
}
