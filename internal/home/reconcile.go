package home

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client/reconcile"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/wire"
)

// Reconcile has a probe list a tool's branches: its service if it has one,
// since that holds the read credential, and otherwise this process.
func (h *Home) Reconcile(ctx context.Context, probe string, r *api.ReconcileRequest) ([]*api.Reconciled, error) {
	a, err := h.Authority(ctx, nil)
	if err != nil {
		return nil, err
	}
	key, at, err := h.find(ctx, a, Who{Role: format.RoleProbe, Principal: probe}, true)
	if err != nil {
		return nil, err
	}
	if key != nil {
		return h.ReconcileAs(ctx, key, r)
	}
	c, err := h.Dial(at.URL, at.Principal, nil)
	if err != nil {
		return nil, err
	}
	return wire.List[*api.Reconciled](ctx, c, wire.Reconcile, r)
}

// ReconcileAs lists a tool's branches with a probe's key and the home's targets.
func (h *Home) ReconcileAs(ctx context.Context, key attest.Signer, r *api.ReconcileRequest) ([]*api.Reconciled, error) {
	c, err := h.Client(ctx, key)
	if err != nil {
		return nil, err
	}
	targets, err := h.Targets()
	if err != nil {
		return nil, err
	}
	return reconcile.Run(ctx, c, key, targets.Reconciler, r)
}
