package authority

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// Branches implements [api.Authority].
func (s Session) Branches(ctx context.Context) ([]api.Branch, error) {
	return read(ctx, s, func(t *tx) (all []api.Branch, _ error) {
		for _, name := range t.Names(rules.BranchTable) {
			if b := rules.BranchAt(t, name); t.readsBranch(b.Repo, b.Base) {
				all = append(all, api.Branch{Repo: b.Repo, Base: b.Base, Since: b.Since, Landed: b.Landed})
			}
		}
		return all, nil
	}, format.RoleProbe)
}

// Reconcile implements [api.Authority].
func (s Session) Reconcile(ctx context.Context, set *attest.Set) (*api.Reconciled, error) {
	id, err := signed.Only(set, format.KindHistory)
	if err != nil {
		return nil, err
	}
	return answer(ctx, s, func(t *tx) (*api.Reconciled, error) {
		if t.Logged(id) {
			return nil, attest.Conflict.Errorf("history %s is already in the log", id.Short())
		}
		e, err := t.entry(set.Find(id))
		if err != nil {
			return nil, err
		}
		h := e.History.Body
		earlier := rules.BranchOf(t, h.Repo, h.Base).Bypasses
		if err := t.enter(e); err != nil {
			return nil, err
		}
		return &api.Reconciled{
			Repo: h.Repo, Base: h.Base, Since: h.Since, Tip: h.Tip, Commits: len(h.Commits), Bypasses: e.Bypasses, Earlier: earlier, History: id,
		}, nil
	}, format.RoleProbe)
}
