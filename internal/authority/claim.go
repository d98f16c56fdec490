package authority

import (
	"cmp"
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/chain"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/gate"
	"github.com/countersign/countersign/internal/journal"
	"github.com/countersign/countersign/internal/ledger"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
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

// Grant implements [gateway.Authority].
func (s Session) Grant(ctx context.Context, id attest.ID) (*gateway.Granted, error) {
	return answer(ctx, s, func(t *tx) (*gateway.Granted, error) {
		_, a, err := t.action(id)
		if err != nil {
			return nil, err
		}
		c, err := t.admit(a)
		if c == nil {
			return nil, err
		}
		key, err := t.key(format.RoleIssuer, nil)
		if err := cmp.Or(c.CheckGateway(t.caller), err); err != nil {
			return nil, err
		}
		basis := c.Basis()
		g, err := signed.Sign(&format.Grant{
			Action: id, Binding: basis.Binding, Decisions: basis.Decisions, Evidence: basis.Evidence, Waived: basis.Waived,
			Gateway: c.Tool.Gateway, NotBefore: t.Now(), NotAfter: t.Now().Add(format.MaxWindow), Nonce: format.Nonce(), Signer: key.ID(),
		}, key)
		if err != nil {
			return nil, err
		}
		set := t.gather(g.ID(), g)
		if c, err = chain.OpenGrant(t.roots, set, g.ID()); err != nil {
			return nil, err
		}
		arguments := t.Arguments(id)
		return &gateway.Granted{Statements: set, Arguments: arguments.Data, Salt: arguments.Salt}, c.Admit(t.index, t.point())
	}, format.RoleGateway)
}

// Claim implements [gateway.Authority]. Its commit is the one point at which an
// action becomes spent: if the reply is lost after that, nobody writes.
func (s Session) Claim(ctx context.Context, r *gateway.ClaimRequest) (*gateway.Claimed, error) {
	id, err := signed.Only(r.Grant, format.KindGrant)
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
	return answer(ctx, s, func(t *tx) (*gateway.Claimed, error) {
		if seen.Size > t.Size() || seen.Size > 0 && t.TreeHash(seen.Size) != seen.Hash {
			return nil, attest.LedgerRolledBack.Errorf("the log does not extend the one that the gateway last saw: if the ledger was restored, the root must sign `countersign ledger resume`")
		}
		c, err := chain.OpenGrant(t.roots, t.gather(id, r.Grant.Find(id)), id)
		if err != nil {
			return nil, err
		}
		if err := c.CheckGateway(t.caller); err != nil {
			return nil, err
		}
		if !gate.TakesGrant(c.Binding.Body, c.Action.Body.Tool) {
			return new(gateway.Claimed), t.count(c)
		}
		spent := &rules.Spent{Chain: c, Time: t.Now()}
		if err := t.spend(spent); err != nil {
			return nil, t.refuse(c.Action, err)
		}
		return t.claim(spent, r.Nonce, seen.Size)
	}, format.RoleGateway)
}

// spend checks everything again under the lock, and then charges for the action.
func (t *tx) spend(spent *rules.Spent) error {
	c := spent.Chain
	if t.Action(c.Action.ID()) == nil {
		return attest.NotFound.Errorf("the action was never proposed to this ledger")
	}
	if err := cmp.Or(rules.ActionOf(t, c.Action.ID()).Unspent(), c.Admit(t.index, t.point())); err != nil {
		return err
	}
	if err := t.governs(c); err != nil {
		return err
	}
	for _, d := range c.Decisions {
		if !t.Logged(d.ID()) {
			return attest.NotPublished.Errorf("the decision of %s is not in the log", d.By.Principal)
		}
	}
	return rules.Step(t, spent)
}

func (t *tx) claim(spent *rules.Spent, nonce string, seen int64) (*gateway.Claimed, error) {
	c := spent.Chain
	key, err := t.key(format.RoleAttestor, nil)
	if err != nil {
		return nil, err
	}
	claim, err := signed.Sign(&format.Claim{
		Action: c.Action.ID(), Grant: c.Grant.ID(), Claimant: t.callerID, Nonce: nonce, Budgets: spent.Budgets, EffectKey: spent.EffectKey,
		Index: t.Size(), Time: t.Now(), Journal: t.index.TipAt(journal.Now), Signer: key.ID(),
	}, key)
	if err != nil {
		return nil, err
	}
	t.store(c.Grant.Envelope)
	index := t.log(claim)
	t.PutAction(&ledger.Action{ID: c.Action.ID(), Progress: ledger.Unsettled, Since: t.Now(), Gateway: c.Tool.Gateway, Claim: claim.ID()})

	claimed := &gateway.Claimed{Claim: attest.NewSet(claim, key.Envelope()), Checkpoint: t.checkpoint().String()}
	format.LinesOf(claimed.Claim).Proofs = []format.Proof{t.ProveLeaf(index)}
	if seen > 0 {
		for _, h := range t.ProveTree(seen) {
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
	if err := t.spend(&rules.Spent{Chain: c, Time: t.Now()}); err != nil {
		return t.refuse(c.Action, err)
	}
	b := c.Basis()
	t.record(format.Record{
		Event: format.EventCall, Action: b.Action, Actor: c.Action.By.Principal, Tool: c.Action.Body.Tool,
		Binding: b.Binding, Decisions: b.Decisions, Evidence: b.Evidence, Reason: b.Waived,
	})
	t.PutAction(&ledger.Action{ID: b.Action, Progress: ledger.Closed, Since: t.Now()})
	return nil
}
