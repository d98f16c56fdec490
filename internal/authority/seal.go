package authority

import (
	"context"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/chain"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/ledger"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
)

// Unsettled implements [gateway.Authority].
func (s Session) Unsettled(ctx context.Context) ([]gateway.Unsettled, error) {
	return answer(ctx, s, func(t *tx) (all []gateway.Unsettled, _ error) {
		for _, row := range t.UnsettledActions(t.caller.Principal) {
			all = append(all, gateway.Unsettled{Action: row.ID, ClaimedAt: row.Since.Std(), Sealed: row.Receipt != ""})
		}
		return all, nil
	}, format.RoleGateway)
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

// Inquire implements [gateway.Authority].
func (s Session) Inquire(ctx context.Context, id attest.ID) (*gateway.Inquiry, error) {
	return answer(ctx, s, func(t *tx) (*gateway.Inquiry, error) {
		row, err := t.claimed(id)
		if err != nil {
			return nil, err
		}
		in := &gateway.Inquiry{Statements: t.gather(row.Claim), Claim: row.Claim, Manifest: rules.ActionOf(t, id).Manifest}
		c, err := chain.OpenClaim(t.roots, in.Statements, row.Claim)
		if err != nil {
			return nil, err
		}
		in.Statements.Add(slices.Collect(t.gather(in.Manifest).All())...)
		if c.Tool.Probe == "" || row.Progress == ledger.Closed {
			return in, nil
		}
		key, err := t.key(format.RoleAttestor, nil)
		if err != nil {
			return nil, err
		}
		request, err := signed.Sign(&format.ProbeRequest{
			Action: id, Binding: c.Binding.ID(), Claim: row.Claim, Probe: c.Tool.Probe,
			NotBefore: t.Now(), NotAfter: t.Now().Add(format.MaxWindow), Nonce: format.Nonce(), Signer: key.ID(),
		}, key)
		if err != nil {
			return nil, err
		}
		in.Request = request.ID()
		in.Statements.Add(request, key.Envelope())
		return in, nil
	}, format.RoleGateway)
}

// Seal implements [gateway.Authority].
func (s Session) Seal(ctx context.Context, set *attest.Set) error {
	id, err := signed.Only(set, format.KindManifest)
	if err != nil {
		return err
	}
	brought := slices.Concat(signed.OfKind(set, format.KindManifest), signed.OfKind(set, format.KindObservation), signed.OfKind(set, format.KindProbeRequest))
	return s.do(ctx, func(t *tx) error {
		if t.Logged(id) {
			return nil
		}
		c, err := chain.OpenManifest(t.roots, t.gather(id, brought...), id)
		if err != nil {
			return err
		}
		row, err := t.claimed(c.Action.ID())
		if err != nil {
			return err
		}
		if row.Claim != c.Claim.ID() {
			return attest.LinkMismatch.Errorf("the manifest names a claim that is not in the log")
		}
		if err := c.Seal(t.index, t.point()); err != nil {
			return err
		}
		if err := rules.Step(t, rules.Sealed{Manifest: c.Manifest}); err != nil {
			return err
		}
		return t.receive(row, c)
	}, format.RoleGateway)
}

// receive logs a manifest, and signs its receipt.
func (t *tx) receive(row *ledger.Action, c *chain.Chain) error {
	key, err := t.key(format.RoleAttestor, nil)
	if err != nil {
		return err
	}
	receipt, err := signed.Sign(&format.Receipt{Manifest: c.Manifest.ID(), Index: t.log(c.Manifest.Envelope), Time: t.Now(), Signer: key.ID()}, key)
	if err != nil {
		return err
	}
	if t.store(receipt); c.Observation != nil {
		t.store(c.Request.Envelope, c.Observation.Envelope)
	}
	if earlier := c.Manifest.Body.Supersedes; earlier != "" {
		t.Set(supersededKey(earlier), string(row.Receipt))
	}
	if row.Receipt = receipt.ID(); c.Manifest.Body.Outcome != format.Unresolved {
		row.Progress = ledger.Closed
	}
	t.PutAction(row)
	return nil
}
