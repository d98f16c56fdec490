package service

import (
	"context"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/oidc"
	"github.com/countersign/countersign/internal/transport/wire"
)

// serveJobs trades tokens for certificates. An issuer is asked between two calls
// of the authority, so a slow one holds no lock and no snapshot.
func (s *Server) serveJobs(a *authority.Authority, tokens *oidc.Verifier) {
	handle(s, wire.Job, func(ctx context.Context, _ *format.Certificate, in *wire.Trade) (*attest.Set, error) {
		if in.Life < 0 {
			return nil, attest.BadInput.Errorf("a certificate's life cannot be negative")
		}
		key, err := in.Key()
		if err != nil {
			return nil, err
		}
		issuers, err := a.Issuers(ctx, in.Root)
		if err != nil {
			return nil, err
		}
		token, err := tokens.Verify(ctx, in.Token, issuers)
		if err != nil {
			return nil, err
		}
		cert, err := a.CertifyJob(ctx, &authority.Applicant{Token: *token, Key: key, Principal: in.Principal, Life: in.Life})
		if err != nil {
			return nil, err
		}
		roots, err := a.Roots(ctx)
		if err != nil {
			return nil, err
		}
		return attest.NewSet(append(slices.Collect(roots.All()), cert.Envelope())...), nil
	})
}
