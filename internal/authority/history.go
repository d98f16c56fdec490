package authority

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// These bound what one request costs, however long the history is.
const (
	tallyActions  = 2 * scanActions
	listStanding  = 1000
	standingAfter = 30 * 24 * time.Hour // how long one that has run out is still listed
)

// Actions implements [api.History].
func (s Session) Actions(ctx context.Context, q *api.Query) (*api.Listing, error) {
	f := q.Filter
	if err := checkFilter(&f); err != nil {
		return nil, err
	}
	if q.Limit < 0 {
		return nil, attest.BadInput.Errorf("a page's limit cannot be negative")
	}
	after, err := parsePlace(q.After)
	if err != nil {
		return nil, err
	}
	if q.Pending && len(f.Conditions) == 0 {
		f.Conditions = api.PendingConditions
	}
	return read(ctx, s.forAssessors(), func(t *tx) (*api.Listing, error) {
		if q.Pending {
			return t.page(t.PendingActions(t.whose(&f), after), search{Filter: &f, own: true}, q.Limit)
		}
		return t.page(t.ActionsIn(t.span(&f, after)), search{Filter: &f}, q.Limit)
	})
}

func checkFilter(f *api.Filter) error {
	for _, c := range f.Conditions {
		if !slices.Contains(api.Conditions, c) {
			return attest.BadInput.Errorf("%.40q is no state of an action: use one of %s", c, strings.Join(api.Conditions, ", "))
		}
	}
	if len(f.Text) > 1<<10 {
		return format.OverLimit("the text to search for", 1<<10, "bytes")
	}
	return nil
}

// whose returns the one actor whose actions could be listed, or "".
func (t *tx) whose(f *api.Filter) string {
	if t.caller.Role == format.RoleActor {
		return t.caller.Principal // it may read no others
	}
	return f.Actor
}

// span returns the least part of the index that holds all that a filter picks after a place.
func (t *tx) span(f *api.Filter, after ledger.Action) ledger.Span {
	s := ledger.Span{Actor: t.whose(f), Since: f.Since, Before: ledger.Action{Since: cmp.Or(f.Until, format.Never)}}
	if e := t.find(f.Under); e != nil && t.reads(e) {
		if d, ok := format.PredicateOf(e).(*format.Decision); ok && d.IsStanding() {
			s.Actor, s.Since = cmp.Or(s.Actor, d.Standing.Actor), max(s.Since, d.NotBefore)
			s.Before.Since = min(s.Before.Since, d.NotAfter+1)
		}
	}
	if after.ID != "" && after.Since < s.Before.Since {
		s.Before = after
	}
	settled := func(condition string) bool { return condition != api.Claimed && condition != format.Unresolved }
	if len(f.Conditions) > 0 && !slices.ContainsFunc(f.Conditions, settled) {
		s.Progress = ledger.Unsettled
	}
	return s
}

// A search is a filter as the caller applies it.
type search struct {
	*api.Filter
	// own leaves out what the caller may see but has no part in.
	own bool
}

// look describes an action if the caller may see it and the search picks it, and else returns nil.
func (t *tx) look(row *ledger.Action, s search) (*api.Status, error) {
	if row.Since < s.Since || s.Until != 0 && row.Since >= s.Until || s.Actor != "" && row.Actor != s.Actor {
		return nil, nil
	}
	a, err := open[format.Action](t, row.ID)
	if err != nil {
		return nil, err
	}
	if !s.picksAction(a.Body) || !s.own && !t.readsAction(a) {
		return nil, nil
	}
	status, readable, err := t.status(row, a)
	if err != nil {
		return nil, err
	}
	if s.own && !readable && t.caller.Role != format.RoleAssessor || !s.picksStatus(status) || !s.picksText(a, status) {
		return nil, nil
	}
	return status, nil
}

func (s search) picksAction(a *format.Action) bool {
	for name, want := range s.Fields {
		if value, has := a.Fields[name]; !has || value != want {
			return false
		}
	}
	return (s.Tool == "" || s.Tool == a.Tool) && (s.Work == "" || s.Work == a.Work)
}

func (s search) picksStatus(status *api.Status) bool {
	switch {
	case len(s.Conditions) > 0 && !slices.Contains(s.Conditions, status.Condition):
		return false
	case s.Awaits != "" && !status.Awaits(s.Awaits):
		return false
	case s.Under != "" && !(status.Spent() && slices.ContainsFunc(status.Decisions, func(d api.Decision) bool { return d.ID == s.Under })):
		return false
	}
	return s.Approver == "" || slices.ContainsFunc(slices.Concat(status.Decisions, status.Uncited), func(d api.Decision) bool {
		return d.Approver == s.Approver && (d.Standing.Actor == "" || d.Lapsed == nil)
	})
}

func (s search) picksText(a *signed.Action, status *api.Status) bool {
	if s.Text == "" {
		return true
	}
	parts := []string{a.Body.Tool, a.By.Principal, a.Body.Work}
	for name, value := range a.Body.Fields {
		parts = append(parts, name+"="+value)
	}
	for _, d := range slices.Concat(status.Decisions, status.Uncited) {
		parts = append(parts, d.Approver, d.Reason)
	}
	text := strings.ToLower(strings.Join(parts, "\n"))
	for word := range strings.FieldsSeq(strings.ToLower(s.Text)) {
		// A short number would begin too many ids by chance.
		isID := len(word) >= 6 && strings.HasPrefix(a.ID().Hex(), strings.TrimPrefix(word, "sha256:"))
		if !isID && !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

// Tally implements [api.History].
func (s Session) Tally(ctx context.Context, f *api.Filter) (*api.Tally, error) {
	if err := checkFilter(f); err != nil {
		return nil, err
	}
	return read(ctx, s.forAssessors(), func(t *tx) (*api.Tally, error) {
		tally := &api.Tally{Conditions: map[string]int64{}, Unattainable: t.unattainable()}
		unsettled := t.span(f, ledger.Action{})
		unsettled.Progress = ledger.Unsettled
		if err := t.tally(tally, t.ActionsIn(unsettled), search{Filter: f}); err != nil {
			return nil, err
		}
		return tally, t.tally(tally, t.PendingActions(t.whose(f), ledger.Action{}), search{Filter: f, own: true})
	})
}

func (t *tx) unattainable() (all []api.Unattainable) {
	approvers := t.holders(format.RoleApprover)
	for _, b := range t.InForce() {
		if b.Body.Enforcement != format.Enforced || !t.readsBinding(b.Body) {
			continue
		}
		for _, tool := range slices.Sorted(maps.Keys(b.Body.Tools)) {
			if err := gate.Quorum(b.Body, tool, eligible(b.Body, approvers, nobody)); err != nil {
				all = append(all, api.Unattainable{Binding: b.Body.Name, Owner: b.Body.Owner, Lacks: err.Error()})
				break
			}
		}
	}
	return all
}

func (t *tx) tally(tally *api.Tally, rows iter.Seq[ledger.Action], s search) error {
	var scanned int
	for row := range rows {
		if scanned++; scanned > tallyActions {
			tally.Partial = true
			break
		}
		status, err := t.look(&row, s)
		if err != nil {
			return err
		}
		if status == nil {
			continue
		}
		tally.Conditions[status.Condition]++
		if t.caller.Role == format.RoleApprover && status.Awaits(t.caller.Principal) {
			tally.Yours++
		}
	}
	return nil
}

// Standing implements [api.History].
func (s Session) Standing(ctx context.Context) ([]api.Decision, error) {
	return read(ctx, s.forAssessors(), func(t *tx) (all []api.Decision, _ error) {
		for _, d := range t.openDecisions(t.StandingDecisions(t.Now().Add(-standingAfter), listStanding)) {
			b, published := t.published(d.Body.Binding).(*format.Binding)
			if !published || !t.readsStanding(d.Body) {
				continue
			}
			heard, _ := t.describe(d)
			heard.Work, heard.BindingName = d.Body.Work, b.Name
			if heard.Lapsed == nil {
				heard.Lapsed = api.AsError(t.Index.Stands(t.Find(d.Body.Binding), journal.Now))
			}
			all = append(all, heard)
		}
		t.date(all)
		return all, nil
	})
}

// Works implements [api.History].
func (s Session) Works(ctx context.Context, p *api.Page) (*api.Works, error) {
	return read(ctx, s.forAssessors(), func(t *tx) (*api.Works, error) {
		works, ids := new(api.Works), t.NamesIn("work", p.After, pageActions)
		if len(ids) == pageActions {
			works.Next = ids[len(ids)-1]
		}
		// The default work is open without ever having been opened.
		if p.After < format.Default && (works.Next == "" || format.Default < works.Next) {
			ids = slices.Compact(slices.Sorted(slices.Values(append(ids, format.Default))))
		}
		for _, id := range ids {
			w := rules.WorkOf(t, id)
			unused := id == format.Default && !slices.ContainsFunc(t.InForce(), func(b *signed.Binding) bool { return w.Under(b.Body) })
			if !unused && t.readsShape(w.Shape) {
				works.Items = append(works.Items, api.Work{ID: id, Work: w})
			}
		}
		return works, nil
	})
}
