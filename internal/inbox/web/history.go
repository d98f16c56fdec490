package web

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
)

var periods = map[string]time.Duration{"hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour, "month": 31 * 24 * time.Hour}

func (q *request) historyPage() error {
	s, err := q.search()
	if err != nil {
		return err
	}
	approvers, err := q.approvers()
	if err != nil {
		return err
	}
	s.Approver = s.menu(q, "approver", "Decided by", approvers)
	if state := s.menu(q, "state", "State", api.Conditions); state != "" {
		s.Conditions = []string{state}
	}
	if last := s.menu(q, "last", "In the last", []string{"hour", "day", "week", "month"}); last != "" {
		if periods[last] == 0 {
			return attest.BadInput.Errorf("the period must be an hour, a day, a week or a month")
		}
		s.Since = format.At(q.Now().Add(-periods[last]))
	}
	found, err := q.find(api.Query{Filter: s.Filter})
	if err != nil {
		return err
	}
	return q.render(http.StatusOK, "history", "History", struct {
		Search *search
		Found  *listing
	}{s, found})
}

// approvers returns the reader, and then those who share a scope with them.
func (q *request) approvers() ([]string, error) {
	view, err := q.directory.Sync(q.ctx)
	if err != nil {
		return nil, err
	}
	others := map[string]bool{}
	for _, c := range view.Holders(view.Roots(), view, format.RoleApprover, format.At(q.Now())) {
		if c.Principal != q.me.Principal && slices.ContainsFunc(c.Owners, func(owner string) bool { return slices.Contains(q.me.Owners, owner) }) {
			others[c.Principal] = true
		}
	}
	return append([]string{q.me.Principal}, slices.Sorted(maps.Keys(others))...), nil
}
