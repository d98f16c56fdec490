package authority

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// admit returns what admits an action now. If nothing does, it returns nil and
// leaves the refusal to be logged.
func (t *tx) admit(a *signed.Action) (*chain.Chain, error) {
	hearings, err := t.judge(a)
	if err == nil {
		err = hearings[0].obstacle
	}
	if err != nil {
		return nil, t.refuse(a, err)
	}
	return hearings[0].admitted, nil
}

// Grant implements [api.Authority].
func (s Session) Grant(ctx context.Context, id attest.ID) (*api.Granted, error) {
	return answer(ctx, s.lightly(), func(t *tx) (*api.Granted, error) {
		_, a, err := t.action(id)
		if err != nil {
			return nil, err
		}
		c, err := t.admit(a)
		if c == nil {
			return nil, err
		}
		if err := c.CheckGateway(t.caller); err != nil {
			return nil, err
		}
		key, err := t.key(format.RoleIssuer, nil)
		if err != nil {
			return nil, err
		}
		basis := c.Basis()
		g, err := signed.Sign(&format.Grant{
			Action: id, Binding: basis.Binding, Decisions: basis.Decisions, Evidence: basis.Evidence, Waived: basis.Waived,
			Gateway: c.Tool.Gateway, NotBefore: t.dated(), NotAfter: t.dated().Add(format.MaxWindow), Nonce: t.nonce(), Signer: key.ID(),
		}, key)
		if err != nil {
			return nil, err
		}
		set := t.gather(g.ID(), g)
		if c, err = chain.OpenGrant(t.Roots, set, g.ID()); err != nil {
			return nil, err
		}
		arguments := t.Arguments(id)
		granted := &api.Granted{Statements: set, Arguments: arguments.Data, Salt: arguments.Salt, Released: t.watched(c)}
		granted.Examples, granted.Journal = t.exampleSalts(c.Decisions...), api.Tip(t.Trust.Tip())
		s.held.Add(g.ID(), g)
		return granted, c.Admit(t.Index, t.point())
	}, format.RoleGateway)
}

// watched returns a released attempt at c's effect that the calling gateway could look at again, or "".
func (t *tx) watched(c *chain.Chain) attest.ID {
	id := rules.ReleasedAttempt(t, c)
	if id == "" {
		return ""
	}
	if _, err := t.claimed(id); err != nil {
		return ""
	}
	return id
}

// Claim implements [api.Authority]. Its commit is the one point at which an
// action becomes spent: if the reply is lost after that, nobody writes.
func (s Session) Claim(ctx context.Context, r *api.ClaimRequest) (*api.ClaimReply, error) {
	id, err := signed.Only(r.Grant, format.KindGrant)
	if err != nil && len(vouchers(r.Seen)) > 0 {
		return new(api.ClaimReply), s.show(ctx, r.Seen)
	}
	if err != nil {
		return nil, err
	}
	var seen format.Checkpoint
	if r.Checkpoint != "" {
		err = seen.UnmarshalText([]byte(r.Checkpoint))
	}
	if err != nil || !format.IsName(r.Nonce) {
		return nil, attest.BadInput.Errorf("a claim takes a nonce of 1 to 128 printable characters, and a checkpoint or none")
	}
	brought := s.checked(r.Grant.Find(id))
	return answer(ctx, s, func(t *tx) (*api.ClaimReply, error) {
		if !t.extends(seen) {
			// It freezes in this very turn, or another gateway could claim before it did.
			if t.confront(r.Seen); t.refusal != nil {
				return nil, nil
			}
			return nil, attest.LedgerRolledBack.Errorf("the log does not extend the one that the gateway last saw: if the ledger was restored, the root must sign `countersign ledger resume`")
		}
		c, err := chain.OpenGrant(t.Roots, t.gather(id, brought...), id)
		if err != nil {
			return nil, err
		}
		if err := c.CheckGateway(t.caller); err != nil {
			return nil, err
		}
		if !gate.TakesGrant(c.Binding.Body, c.Action.Body.Tool) {
			return new(api.ClaimReply), t.count(c)
		}
		return t.claim(c, r.Nonce, seen.Size)
	}, format.RoleGateway)
}

func (t *tx) claim(c *chain.Chain, nonce string, seen int64) (*api.ClaimReply, error) {
	if err := t.governs(c); err != nil {
		return nil, t.refuse(c.Action, err)
	}
	key, err := t.key(format.RoleAttestor, nil)
	if err != nil {
		return nil, err
	}
	effectKey, err := gate.EffectKey(c.Tool, c.Action.Body)
	if err != nil {
		return nil, t.refuse(c.Action, err)
	}
	// If the rules refuse the claim, its signature never leaves this call.
	claim, err := signed.Sign(&format.Claim{
		Action: c.Action.ID(), Grant: c.Grant.ID(), Claimant: t.callerID, Nonce: nonce, Budgets: rules.Budgets(t, c), EffectKey: effectKey,
		Index: t.Size(), Time: t.Now(), Journal: t.Trust.Tip(), Signer: key.ID(),
	}, key)
	if err != nil {
		return nil, err
	}
	e, err := t.entry(claim, c.Grant.Envelope)
	if err != nil {
		return nil, err
	}
	claimed := &api.ClaimReply{Claim: attest.NewSet(claim, key.Envelope())}
	if c.Tool.Probe != "" { // first, so that an attempt which lacks this signature keeps no claim
		request, err := t.requestProbe(e.Chain, key)
		if err != nil {
			return nil, err
		}
		claimed.Request = request.ID()
		claimed.Claim.Add(request)
	}
	if err := t.enter(e); err != nil {
		return nil, t.refuse(c.Action, err)
	}
	t.store(c.Grant.Envelope)
	t.PutAction(&ledger.Action{ID: c.Action.ID(), Progress: ledger.Unsettled, Since: t.Now(), Gateway: c.Tool.Gateway, Claim: claim.ID()})

	claimed.Checkpoint = t.checkpoint(t.Size()).String()
	format.LinesOf(claimed.Claim).Proofs = []format.Proof{t.ProveLeaf(e.Index, t.Size())}
	if seen > 0 {
		for _, h := range t.ProveTree(seen, t.Size()) {
			claimed.Consistency = append(claimed.Consistency, h[:])
		}
	}
	return claimed, nil
}

// Count implements [api.Authority].
func (s Session) Count(ctx context.Context, id attest.ID) (*api.Status, error) {
	return answer(ctx, s, func(t *tx) (*api.Status, error) {
		_, a, err := t.action(id)
		if err != nil {
			return nil, err
		}
		if a.By.Principal != t.caller.Principal {
			return nil, attest.Forbidden.Errorf("an actor counts only its own calls")
		}
		c, err := t.admit(a)
		if c == nil {
			return nil, err
		}
		if c.Tool.Gateway != "" || gate.TakesGrant(c.Binding.Body, a.Body.Tool) {
			return nil, t.refuse(a, attest.GrantAudience.Errorf("%s takes a grant, so it runs only through a gateway", a.Body.Tool))
		}
		return &api.Status{Action: id, State: api.Counted, Bindings: []attest.ID{c.Binding.ID()}, Statements: c.Set()}, t.count(c)
	}, format.RoleActor)
}

// count spends an action that leaves a record and no packet.
func (t *tx) count(c *chain.Chain) error {
	if err := t.governs(c); err != nil {
		return t.refuse(c.Action, err)
	}
	b := c.Basis()
	err := t.record(format.Record{
		Event: format.EventCall, Action: b.Action, Actor: c.Action.By.Principal, Tool: c.Action.Body.Tool,
		Binding: b.Binding, Decisions: b.Decisions, Evidence: b.Evidence, Reason: b.Waived,
	})
	if err != nil {
		return t.refuse(c.Action, err)
	}
	t.PutAction(&ledger.Action{ID: b.Action, Progress: ledger.Closed, Since: t.Now()})
	return nil
}
