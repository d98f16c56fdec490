package authority

import (
	"context"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// watchTime is how long after its claim a released write is still looked for.
const watchTime = 30 * 24 * time.Hour

// Unsettled implements [api.Authority].
func (s Session) Unsettled(ctx context.Context) ([]api.Unsettled, error) {
	return read(ctx, s, func(t *tx) (all []api.Unsettled, _ error) {
		for _, row := range t.ClaimedActions(t.caller.Principal, ledger.Unsettled, 0) {
			all = append(all, api.Unsettled{Action: row.ID, ClaimedAt: row.Since.Std(), Sealed: row.Receipt != ""})
		}
		for _, row := range t.ClaimedActions(t.caller.Principal, ledger.Released, t.Now().Add(-watchTime)) {
			if row.Receipt == "" || rules.ActionOf(t, row.ID).Retry(t) == "" {
				all = append(all, api.Unsettled{Action: row.ID, ClaimedAt: row.Since.Std(), Sealed: row.Receipt != "", Released: true})
			}
		}
		return all, nil
	}, format.RoleGateway)
}

// track files a spent action under how far the rules say that it has come.
func (t *tx) track(row *ledger.Action) {
	a := rules.ActionOf(t, row.ID)
	if a.Released {
		t.PutMemo(releasedMemos+"/"+string(row.ID), true, t.Now().Add(watchTime))
	}
	switch {
	case a.Counted || !a.Open():
		row.Progress = ledger.Closed
	case a.Released:
		row.Progress = ledger.Released
	default:
		row.Progress = ledger.Unsettled
	}
	t.PutAction(row)
}

// claimed returns the row of an action that the calling gateway has claimed.
func (t *tx) claimed(id attest.ID) (*ledger.Action, error) {
	row := t.Action(id)
	switch {
	case row == nil || row.Claim == "":
		return nil, attest.NotFound.Errorf("action %s has not been claimed", id.Short())
	case row.Gateway != t.caller.Principal:
		return nil, attest.GrantAudience.Errorf("action %s was claimed by another gateway", id.Short())
	}
	return row, nil
}

// Inquire implements [api.Authority].
func (s Session) Inquire(ctx context.Context, id attest.ID) (*api.Inquiry, error) {
	return read(ctx, s, func(t *tx) (*api.Inquiry, error) {
		row, err := t.claimed(id)
		if err != nil {
			return nil, err
		}
		a := rules.ActionOf(t, id)
		in := &api.Inquiry{Statements: t.gather(row.Claim), Claim: row.Claim, Manifest: a.Manifest, Wanted: a.Agreed != 0}
		c, err := chain.OpenClaim(t.Roots, in.Statements, row.Claim)
		if err != nil {
			return nil, err
		}
		in.Statements.Add(slices.Collect(t.gather(in.Manifest).All())...)
		if c.Tool.Probe == "" || !a.Open() && a.Dispatch != format.DispatchUnknown {
			return in, nil
		}
		key, err := t.key(format.RoleAttestor, nil)
		if err != nil {
			return nil, err
		}
		request, err := t.requestProbe(c, key)
		if err != nil {
			return nil, err
		}
		in.Request = request.ID()
		in.Statements.Add(request, key.Envelope())
		return in, nil
	}, format.RoleGateway)
}

// requestProbe signs a request that the probe look at a claimed action.
func (t *tx) requestProbe(c *chain.Chain, key *signed.Key) (*attest.Envelope, error) {
	from := max(t.dated(), c.Claim.Body.Time)
	return signed.Sign(&format.ProbeRequest{
		Action: c.Action.ID(), Binding: c.Binding.ID(), Claim: c.Claim.ID(), Probe: c.Tool.Probe,
		NotBefore: from, NotAfter: from.Add(format.MaxWindow), Nonce: t.nonce(), Signer: key.ID(),
	}, key)
}

// Seal implements [api.Authority].
func (s Session) Seal(ctx context.Context, set *attest.Set) error {
	id, err := signed.Only(set, format.KindManifest)
	if err != nil {
		return err
	}
	brought := slices.Concat(signed.OfKind(set, format.KindManifest), signed.OfKind(set, format.KindObservation), signed.OfKind(set, format.KindProbeRequest))
	brought = s.checked(brought...)
	return s.do(ctx, func(t *tx) error {
		if t.Logged(id) {
			return nil
		}
		return t.seal(brought[0], brought[1:])
	}, format.RoleGateway)
}

// seal logs a manifest, and signs its receipt.
func (t *tx) seal(manifest *attest.Envelope, brought []*attest.Envelope) error {
	key, err := t.key(format.RoleAttestor, nil)
	if err != nil {
		return err
	}
	receipt, err := signed.Sign(&format.Receipt{Manifest: manifest.ID(), Index: t.Size(), Time: t.Now(), Signer: key.ID()}, key)
	if err != nil {
		return err
	}
	e, err := t.entry(manifest, append(brought, receipt)...)
	if err != nil {
		return err
	}
	c := e.Chain
	row, err := t.claimed(c.Action.ID())
	if err != nil {
		return err
	}
	if err := t.enter(e); err != nil {
		return err
	}
	if t.store(receipt); c.Observation != nil {
		t.store(c.Request.Envelope, c.Observation.Envelope)
	}
	if earlier := c.Manifest.Body.Supersedes; earlier != "" {
		t.Set(supersededKey(earlier), string(row.Receipt))
	}
	row.Receipt = receipt.ID()
	t.track(row)
	return nil
}
