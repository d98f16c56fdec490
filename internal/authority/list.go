package authority

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/format"
)

// A page of a list ends at so many actions, at [pageBytes] of their statements,
// or once so many have been looked at.
const (
	pageActions = 200
	scanActions = 1000
)

// Pending implements [api.Authority].
func (s Session) Pending(ctx context.Context) ([]*api.Status, error) {
	return api.AllPages(ctx, s.PendingPage)
}

// PendingPage returns one page of [Session.Pending].
func (s Session) PendingPage(ctx context.Context, p *api.Page) ([]*api.Status, error) {
	after, err := parsePlace(p.After)
	if err != nil {
		return nil, err
	}
	pending := search{Filter: &api.Filter{Conditions: api.PendingConditions}, own: true}
	return read(ctx, s, func(t *tx) ([]*api.Status, error) {
		// This list says on its last action where it goes on, so no page but the last is empty.
		for {
			page, err := t.page(t.PendingActions(t.whose(pending.Filter), after), pending, 0)
			if err != nil {
				return nil, err
			}
			if n := len(page.Actions); n > 0 {
				page.Actions[n-1].Next = page.Next
			}
			if len(page.Actions) > 0 || page.Next == "" {
				return page.Actions, nil
			}
			after, _ = parsePlace(page.Next)
		}
	})
}

// releasedMemos is the folder that names each released action for a while after
// the last news of it, so that people can be told.
const releasedMemos = "released"

// Recent lists, of what the caller may read, every unresolved action, up to n
// others that were decided on and no longer wait, and those that were lately
// released or have landed since. The newest is first.
func (s Session) Recent(ctx context.Context, n int) ([]*api.Status, error) {
	return read(ctx, s, func(t *tx) (all []*api.Status, _ error) {
		rows := append(t.UnresolvedActions(), t.DecidedActions(n)...)
		for _, name := range t.MemoNames(releasedMemos) {
			if row := t.Action(attest.ID(path.Base(name))); row != nil {
				rows = append(rows, *row)
			}
		}
		slices.SortFunc(rows, newestFirst)
		for _, row := range slices.Compact(rows) {
			status, err := t.look(&row, search{Filter: new(api.Filter), own: true})
			if err != nil {
				return nil, err
			}
			if status != nil {
				all = append(all, status)
			}
		}
		return all, nil
	})
}

func newestFirst(x, y ledger.Action) int {
	return cmp.Or(cmp.Compare(y.Since, x.Since), cmp.Compare(x.ID, y.ID))
}

// parsePlace returns the row after which a list goes on. It is the zero row for "".
func parsePlace(next string) (ledger.Action, error) {
	if next == "" {
		return ledger.Action{}, nil
	}
	since, id, _ := strings.Cut(next, "-")
	seconds, err := strconv.ParseInt(since, 10, 64)
	if err != nil || !format.IsHex(id) {
		return ledger.Action{}, attest.BadInput.Errorf("%.80q is not the `next` of an earlier page", next)
	}
	return ledger.Action{Since: format.Time(seconds), ID: attest.ID("sha256:" + id)}, nil
}

// page describes the first of the rows that a search picks. A limit of 0 is the largest.
func (t *tx) page(rows iter.Seq[ledger.Action], s search, limit int) (*api.Listing, error) {
	limit = min(cmp.Or(limit, pageActions), pageActions)
	page := new(api.Listing)
	var size, scanned int
	var last ledger.Action
	for row := range rows {
		if len(page.Actions) == limit || size > pageBytes || scanned == scanActions {
			page.Next = fmt.Sprintf("%d-%s", int64(last.Since), last.ID.Hex())
			break
		}
		scanned, last = scanned+1, row
		status, err := t.look(&row, s)
		if err != nil {
			return nil, err
		}
		if status == nil {
			continue
		}
		page.Actions = append(page.Actions, status)
		for e := range status.Statements.All() {
			size += len(format.Bytes(e))
		}
	}
	return page, nil
}
