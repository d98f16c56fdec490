package authority

import (
	"cmp"
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
)

// Branches implements [api.Authority].
func (s Session) Branches(ctx context.Context) ([]api.Branch, error) {
	return answer(ctx, s, func(t *tx) (all []api.Branch, _ error) {
		for _, name := range t.Names(rules.BranchTable) {
			b := rules.BranchAt(t, name)
			all = append(all, api.Branch{Repo: b.Repo, Base: b.Base, Since: b.Since, Confirmed: b.Confirmed(t)})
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
		history, err := open[format.History](t, id, set.Find(id))
		if err != nil {
			return nil, err
		}
		h := history.Body
		b, err := open[format.Binding](t, h.Binding)
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(t.stands(history.Envelope, history.By), t.stands(b.Envelope, nil)); err != nil {
			return nil, err
		}
		earlier, listed := rules.BranchOf(t, h.Repo, h.Base).Bypasses, &rules.Listed{History: history, Binding: b.Body, Time: t.Now()}
		if err := rules.Step(t, listed); err != nil {
			return nil, err
		}
		t.log(history.Envelope)
		return &api.Reconciled{
			Repo: h.Repo, Base: h.Base, Since: h.Since, Tip: h.Tip, Commits: len(h.Commits), Bypasses: listed.Bypasses, Earlier: earlier, History: id,
		}, nil
	}, format.RoleProbe)
}
