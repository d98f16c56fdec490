package home

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/transport/secure"
	"github.com/countersign/countersign/internal/transport/wire"
	"github.com/countersign/countersign/keys"
)

const sessionsDir = "sessions"

// Joined reports whether the home's authority is a service.
func (h *Home) Joined() bool { return h.Config.Authority != "" }

// Dial returns a client for a service. With a nil key it calls with whichever
// of the home's keys the service lets in.
func (h *Home) Dial(url, principal string, key attest.Signer) (*wire.Client, error) {
	c, err := h.dialKeyless(url)
	if err != nil {
		return nil, err
	}
	c.Principal = principal
	if key != nil {
		c.Keys = []attest.Signer{h.withSession(key)}
		return c, nil
	}
	c.Keys, err = h.callers()
	return c, err
}

func (h *Home) dialKeyless(url string) (*wire.Client, error) {
	client, err := h.HTTP()
	return &wire.Client{URL: url, Root: h.Config.Root, HTTP: client, Now: h.Now}, err
}

// HTTP returns the client with which the home reaches services.
func (h *Home) HTTP() (*http.Client, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.http != nil {
		return h.http, nil
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 100
	if h.Config.CA != "" {
		trust, err := secure.Trusting(h.Path(h.Config.CA))
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = trust
	}
	h.http = &http.Client{Transport: transport}
	return h.http, nil
}

// withSession has a key that is not in one of the home's files, and so may want a
// touch or a call to a KMS, open a session in place of signing each request.
func (h *Home) withSession(key attest.Signer) attest.Signer {
	if k := h.WithID(key.KeyID()); k != nil && k.KMS == nil {
		return key
	}
	return &wire.Session{Signer: key, File: filepath.Join(h.Path(sessionsDir), key.KeyID().Hex()+".json")}
}

// callers returns every key that the home can call with, those named on the
// command line first.
func (h *Home) callers() ([]attest.Signer, error) {
	var fault error
	if h.Config.Key != "" {
		_, fault = h.outsideKey(h.Path(h.Config.Key))
	}
	h.mu.Lock()
	outside := slices.Clone(h.outside)
	h.mu.Unlock()
	var all []attest.Signer
	for _, k := range outside {
		public, _ := keyfile.ReadPublic(k.path) // a private key needs no description
		signer, err := k.signerFor(public)
		if err == nil {
			all = append(all, h.withSession(signer))
		} else if fault == nil {
			fault = err
		}
	}
	for _, k := range h.Signers() {
		all = append(all, h.withSession(k))
	}
	if len(all) == 0 {
		return nil, fault
	}
	return all, nil
}

// An outsideKey is what [LoadKey] returned, kept so that a passphrase is asked for once.
type outsideKey struct {
	path      string
	id        attest.ID
	signerFor func(format.Key) (attest.Signer, error)
}

func (h *Home) outsideKey(path string) (_ *outsideKey, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.IndexFunc(h.outside, func(k *outsideKey) bool { return k.path == path }); i >= 0 {
		return h.outside[i], nil
	}
	k := &outsideKey{path: path}
	if k.id, k.signerFor, err = h.LoadKey(path); err != nil {
		return nil, err
	}
	h.outside = append(h.outside, k)
	return k, nil
}

// RemoteRoot returns the newest root of a joined home's authority, checked
// against the pin. It needs no key.
func (h *Home) RemoteRoot(ctx context.Context) (*format.Root, error) {
	c, err := h.dialKeyless(h.Config.Authority)
	if err != nil {
		return nil, err
	}
	set, err := wire.Call[attest.Set](ctx, c, wire.Roots, wire.Empty{})
	if err != nil {
		return nil, err
	}
	if err := journal.CheckPin(set, h.Config.Root); err != nil {
		return nil, err
	}
	roots, err := keys.OpenRoots(h.Config.Root, set)
	if err != nil {
		return nil, err
	}
	return format.Decode[format.Root](set.Find(roots.Newest()))
}

// find returns the key with which this process can be a gateway or a probe, or
// else where that service is. An address in the configuration settles it.
func (h *Home) find(ctx context.Context, a api.Authority, who Who, preferService bool) (*signed.Key, *wire.Location, error) {
	if preferService || h.Config.Addresses[who.Principal] != "" {
		if at, err := h.Locate(ctx, a, who); err == nil {
			return nil, at, nil
		}
	}
	key, err := h.Identity(ctx, who)
	if err == nil || attest.ReasonOf(err) == attest.Unavailable {
		return key, nil, err
	}
	at, unlocated := h.Locate(ctx, a, who)
	if unlocated != nil && !errors.Is(err, errNoKey) {
		return nil, nil, err // the key has expired, say, which is also why no service has it
	}
	return nil, at, unlocated
}

// Holds reports whether a key is in the home, or is one from outside that it has used.
func (h *Home) Holds(id attest.ID) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.WithID(id) != nil || slices.ContainsFunc(h.outside, func(k *outsideKey) bool { return k.id == id })
}

// Locate returns where this home reaches a gateway or a probe that is a service.
func (h *Home) Locate(ctx context.Context, a api.Authority, who Who) (*wire.Location, error) {
	at := &wire.Location{Principal: who.Principal}
	if h.Config.Addresses[who.Principal] == "" {
		announced, err := a.Locate(ctx, &wire.Peer{Role: who.Role, Principal: who.Principal})
		if err != nil {
			return nil, err
		}
		// The audience is ours to choose, and not the authority's.
		at.Principal, at.URL = cmp.Or(who.Principal, announced.Principal), announced.URL
	}
	at.URL = cmp.Or(h.Config.Addresses[at.Principal], at.URL)
	return at, nil
}
