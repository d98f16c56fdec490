package gateway

import (
	"context"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// claim is [Gateway.Claim], once there is room for the target's answer.
func (g *Gateway) claim(ctx context.Context, t *Ticket) error {
	seen, err := readMemory(g.memory.path, t.view)
	if err != nil {
		return err
	}
	request := &ClaimRequest{Grant: attest.NewSet(t.chain.Grant.Envelope), Nonce: format.Nonce()}
	if seen.Log.Size > 0 {
		// A checkpoint is only our word. The claim in which it ends is the authority's, and can freeze it.
		request.Checkpoint, request.Seen = seen.Log.String(), seen.Claim
	}
	journal := t.view.Tip
	claimed, err := g.config.Authority.Claim(ctx, request)
	if err != nil || t.Counted() {
		return err
	}
	c, err := g.openClaim(ctx, t, claimed, request.Nonce)
	if err != nil {
		return err // it is not shown to be ours, so we cannot vouch that nothing is sent
	}
	if err := g.mayWrite(ctx, t, seen.Log, journal, claimed, c); err != nil {
		_, _ = g.Seal(ctx, t.Action(), Result{Dispatch: NotSent, Reason: attest.ReasonOf(err)}) // or else Recover settles it
		return err
	}
	t.claimed, t.inquiry = c, &Inquiry{Statements: t.view.Gather(claimed.Request, c.Set(), claimed.Claim), Claim: c.Claim.ID(), Request: claimed.Request}
	return nil
}

// mayWrite checks a claim of ours against the log and the journal that were seen before it, and remembers it.
func (g *Gateway) mayWrite(ctx context.Context, t *Ticket, seen format.Checkpoint, journal format.Tip, claimed *Claimed, c *chain.Chain) error {
	log, err := extends(seen, claimed, c)
	if err != nil {
		return err
	}
	if c.Claim.Body.Journal.Length < journal.Length {
		_, _ = g.directory.Sync(ctx) // which shows the authority what it has lost
		return attest.LedgerRolledBack.Errorf("the claim saw a shorter journal than this gateway had seen before it")
	}
	if err := g.memory.remember(t.view, log, c); err != nil {
		return err
	}
	if err := c.Admit(t.view, c.ClaimedAt()); err != nil {
		return err
	}
	if err := c.CheckGrant(g.now()); err != nil {
		return err
	}
	return ctx.Err()
}

// openClaim checks that a claim is the answer to this very request.
func (g *Gateway) openClaim(ctx context.Context, t *Ticket, claimed *Claimed, nonce string) (*chain.Chain, error) {
	claim, err := signed.OpenOnly[format.Claim](t.view.Roots(), claimed.Claim)
	if err != nil || t.view.Saw(claim.Body.Index, claim.Body.Journal.Length, claim.Body.Journal.Hash) != nil {
		// The journal may have grown since the grant was checked.
		view, err := g.directory.Sync(ctx)
		if err != nil {
			return nil, err
		}
		t.view = view
	}
	id, err := signed.Only(claimed.Claim, format.KindClaim)
	if err != nil {
		return nil, err
	}
	c, err := chain.OpenClaim(t.view.Roots(), t.view.Gather(id, t.chain.Set(), claimed.Claim), id)
	if err != nil {
		return nil, err
	}
	b := c.Claim.Body
	if b.Nonce != nonce || b.Grant != t.chain.Grant.ID() || c.Claimant.Key.ID() != g.config.Key.KeyID() {
		return nil, attest.ActionSpent.Errorf("the claim answers another request than this one")
	}
	return c, t.view.Saw(b.Index, b.Journal.Length, b.Journal.Hash)
}

// extends checks that the log which ends in the claim extends the one seen.
func extends(seen format.Checkpoint, claimed *Claimed, c *chain.Chain) (log format.Checkpoint, _ error) {
	at, proofs := c.ClaimedAt(), format.LinesOf(claimed.Claim).Proofs
	leaf := format.Leaf{ID: c.Claim.ID(), Kind: format.KindClaim, Time: at.Time}
	if log.UnmarshalText([]byte(claimed.Checkpoint)) != nil || log.Size != at.Index+1 || len(proofs) != 1 ||
		tlog.CheckRecord(proofs[0].Hashes, log.Size, log.Hash, at.Index, leaf.Hash()) != nil {
		return log, attest.ProofInvalid.Errorf("the authority did not prove that the claim is in its log")
	}
	consistency := make(tlog.TreeProof, len(claimed.Consistency))
	for i, h := range claimed.Consistency {
		copy(consistency[i][:], h)
	}
	// Strictly longer: a log that ends where we last saw it repeats an old claim.
	if seen.Size > 0 && (seen.Size >= log.Size || tlog.CheckTree(consistency, log.Size, log.Hash, seen.Size, seen.Hash) != nil) {
		return log, attest.LedgerRolledBack.Errorf("the log does not extend the one that this gateway last saw")
	}
	return log, nil
}
