package home

import (
	"cmp"
	"context"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/oidc"
	"github.com/countersign/countersign/internal/policy/platform"
	"github.com/countersign/countersign/internal/transport/wire"
	"github.com/countersign/countersign/keys"
)

// A Job is what a job asks for in return for its token.
type Job struct {
	Token     oidc.Source
	Audience  string // of its rule, if the source chooses the token's
	Principal string
	Life      time.Duration
}

// Trade has a joined home's authority certify one of its keys on a job's token.
// It is safe to repeat.
func (h *Home) Trade(ctx context.Context, key format.Key, j Job) (*format.Certificate, error) {
	token, err := j.Token(ctx, platform.BoundAudience(cmp.Or(j.Audience, platform.DefaultAudience), key.ID()))
	if err != nil {
		return nil, err
	}
	trade := &wire.Trade{Root: h.Config.Root, Token: token, Public: key.Public, Principal: j.Principal, Life: format.Seconds(j.Life + time.Second - 1)}
	if trade.Proof, err = h.Signer(key).Sign(trade.Message()); err != nil {
		return nil, err
	}
	c, err := h.dialKeyless(h.Config.Authority)
	if err != nil {
		return nil, err
	}
	set, err := wire.Call[attest.Set](ctx, c, wire.Job, trade)
	if err != nil {
		return nil, err
	}
	roots, err := keys.OpenRoots(h.Config.Root, set)
	if err != nil {
		return nil, err
	}
	id, err := signed.Only(set, format.KindCertificate)
	if err != nil {
		return nil, err
	}
	cert, err := signed.OpenCertificate(roots, set, id)
	if err != nil {
		return nil, err
	}
	if !cert.IsJob() || cert.Key.ID() != key.ID() {
		return nil, attest.LinkMismatch.Errorf("the authority answered with a certificate that is not this job's")
	}
	return cert.Certificate, nil
}
