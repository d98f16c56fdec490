package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/wire"
)

// A Dialer calls what `countersign serve` runs. Its clients follow no redirect
// and repeat no claim. They refuse a URL that is neither https nor on this
// machine, and report one that does not answer as [attest.Unavailable].
type Dialer struct {
	Root attest.ID     // the pinned fingerprint
	Key  attest.Signer // signs each request

	HTTP *http.Client     // by default, http.DefaultClient
	Now  func() time.Time // by default, time.Now
}

func (d Dialer) client(url, principal string) *wire.Client {
	return &wire.Client{URL: url, Root: d.Root, Principal: principal, Keys: []attest.Signer{d.Key}, HTTP: d.HTTP, Now: d.Now}
}

// Authority returns the authority at a URL.
func (d Dialer) Authority(url string) Authority {
	return wire.Ledger[Granted, ClaimRequest, Claimed, Inquiry, Unsettled]{Client: d.client(url, "")}
}

// Prober returns a prober that sends each request to the probe that it names,
// wherever that has told the authority at this URL that it is.
func (d Dialer) Prober(authorityURL string) Prober { return remoteProbe{d, authorityURL} }

type remoteProbe struct {
	Dialer
	authority string
}

func (p remoteProbe) Observe(ctx context.Context, request *attest.Set) (*attest.Set, error) {
	r, err := signed.Peek[format.ProbeRequest](request)
	if err != nil {
		return nil, err
	}
	at, err := wire.Call[wire.Location](ctx, p.client(p.authority, ""), wire.Locate, wire.Peer{Role: format.RoleProbe, Principal: r.Probe})
	if err != nil {
		return nil, err
	}
	return wire.Call[attest.Set](ctx, p.client(at.URL, r.Probe), wire.Observe, request)
}
