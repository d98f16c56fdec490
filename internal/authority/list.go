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

// A page of a list ends at so many actions, or at [pageBytes] of their statements.
const pageActions = 200

// Pending implements [api.Authority].
func (s Session) Pending(ctx context.Context) ([]*api.Status, error) {
	return api.AllPages(ctx, s.PendingPage)
}

// PendingPage returns one page of [Session.Pending].
func (s Session) PendingPage(ctx context.Context, p *api.Page) ([]*api.Status, error) {
	return s.page(ctx, p, func(t *tx, after ledger.Action) iter.Seq[ledger.Action] {
		if t.caller.Role == format.RoleActor {
			return t.PendingActions(t.caller.Principal, after) // it may read no others
		}
		return t.PendingActions("", after)
	}, func(status *api.Status) bool { return status.State != api.Refused })
}

// releasedMemos is the folder that names each released action for a while after
// the last news of it, so that people can be told.
const releasedMemos = "released"

// Recent lists, of what the caller may read, every unresolved action, up to n
// others that were decided on and no longer wait, and those that were lately
// released or have landed since. The newest is first.
func (s Session) Recent(ctx context.Context, n int) ([]*api.Status, error) {
	rows := func(t *tx, after ledger.Action) iter.Seq[ledger.Action] {
		rows := append(t.UnresolvedActions(), t.DecidedActions(n)...)
		for _, name := range t.MemoNames(releasedMemos) {
			if row := t.Action(attest.ID(path.Base(name))); row != nil {
				rows = append(rows, *row)
			}
		}
		slices.SortFunc(rows, newestFirst)
		return slices.Values(filter(slices.Compact(rows), func(row ledger.Action) bool { return after.ID == "" || newestFirst(after, row) < 0 }))
	}
	return api.AllPages(ctx, func(ctx context.Context, p *api.Page) ([]*api.Status, error) {
		return s.page(ctx, p, rows, func(*api.Status) bool { return true })
	})
}

func newestFirst(x, y ledger.Action) int {
	return cmp.Or(cmp.Compare(y.Since, x.Since), cmp.Compare(x.ID, y.ID))
}

// page describes those of the rows after p's place that the caller may read and that are listed.
func (s Session) page(ctx context.Context, p *api.Page, rows func(*tx, ledger.Action) iter.Seq[ledger.Action], listed func(*api.Status) bool) ([]*api.Status, error) {
	var after ledger.Action
	if p.After != "" {
		since, id, _ := strings.Cut(p.After, "-")
		seconds, err := strconv.ParseInt(since, 10, 64)
		if err != nil || !format.IsHex(id) {
			return nil, attest.BadInput.Errorf("%.80q is not the `next` of an earlier page", p.After)
		}
		after = ledger.Action{Since: format.Time(seconds), ID: attest.ID("sha256:" + id)}
	}
	return read(ctx, s, func(t *tx) (page []*api.Status, _ error) {
		var size int
		var last ledger.Action
		for row := range rows(t, after) {
			if len(page) == pageActions || size > pageBytes {
				page[len(page)-1].Next = fmt.Sprintf("%d-%s", int64(last.Since), last.ID.Hex())
				break
			}
			a, err := open[format.Action](t, row.ID)
			if err != nil {
				return nil, err
			}
			status, readable, err := t.status(&row, a)
			if err != nil {
				return nil, err
			}
			if !readable || !listed(status) {
				continue
			}
			page, last = append(page, status), row
			for e := range status.Statements.All() {
				size += len(format.Bytes(e))
			}
		}
		return page, nil
	})
}
