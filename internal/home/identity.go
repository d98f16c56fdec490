package home

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/home/kms"
)

// Who picks a key. Each member that is set must fit.
type Who struct {
	Role      format.Role
	Principal string
	// KeyFile is a private key, the public half of one that ssh-agent holds, or a reference to one in a KMS.
	KeyFile string
}

// Identity returns the key that who picks, under its current certificate. It
// looks in the key file, else in the home, else in ssh-agent.
func (h *Home) Identity(ctx context.Context, who Who) (*signed.Key, error) {
	if who.KeyFile != "" {
		if _, err := h.outsideKey(who.KeyFile); err != nil { // so that a joined home can call with it
			return nil, err
		}
	}
	// Only someone who is named is looked for in ssh-agent.
	candidates, err := h.certified(ctx, who, api.Concern{Keys: h.keysAtHand(), All: who.Principal != ""})
	if err != nil {
		return nil, err
	}
	if who.KeyFile != "" {
		return h.fromFile(who, candidates)
	}
	var found []*signed.Key
	for _, c := range candidates {
		// Doctrine's key is the authority's to use, not a person's.
		if signer := h.Signer(c.Key); signer != nil && c.Principal != api.Doctrine {
			found = append(found, &signed.Key{Signer: signer, Certificate: c})
		}
	}
	var unusable error
	if len(found) == 0 && h.Config.Key != "" {
		key, err := h.Identity(ctx, Who{who.Role, who.Principal, h.Path(h.Config.Key)})
		if err == nil {
			return key, nil
		} else if attest.ReasonOf(err) != attest.Forbidden {
			unusable = err
		}
	}
	for _, c := range candidates {
		if len(found) == 0 && who.Principal != "" {
			if signer, err := keyfile.AgentSigner(c.Key); err == nil {
				found = append(found, &signed.Key{Signer: signer, Certificate: c})
			}
		}
	}
	if len(found) == 0 && unusable != nil {
		return nil, unusable
	}
	return pick(who, found)
}

// Certified returns the current certificates that fit who's role and
// principal. If there is none, it says why.
func (h *Home) Certified(ctx context.Context, who Who) ([]*signed.Certificate, error) {
	return h.certified(ctx, who, api.Concern{All: true})
}

// certified is [Home.Certified] among the keys that a concern picks.
func (h *Home) certified(ctx context.Context, who Who, concern api.Concern) ([]*signed.Certificate, error) {
	concern.Role, concern.Principal = who.Role, who.Principal
	c, err := h.Excerpt(ctx, concern)
	if err != nil {
		return nil, err
	}
	var current []*signed.Certificate
	fault := attest.NotFound.Errorf("no key is certified as %s: see `countersign key list`", who)
	for _, key := range c.Keys() {
		if who.Role != "" && c.RoleOf(key) != who.Role || who.Principal != "" && c.NameOf(key) != who.Principal {
			continue
		}
		if cert, err := c.Current(c.Roots, c.State, key, c.State.Time); err != nil {
			fault = err
		} else {
			current = append(current, cert)
		}
	}
	if len(current) == 0 {
		return nil, fault
	}
	return current, nil
}

// keysAtHand returns the ids of the home's keys, and of those from outside that it has used.
func (h *Home) keysAtHand() []attest.ID {
	h.mu.Lock()
	defer h.mu.Unlock()
	ids := h.KeyIDs()
	for _, k := range h.outside {
		ids = append(ids, k.id)
	}
	return ids
}

func (w Who) String() string {
	switch {
	case w.Principal == "":
		return cmp.Or(string(w.Role), "anyone")
	case w.Role == "":
		return w.Principal
	}
	return w.Principal + " with the role " + string(w.Role)
}

// DefaultActor is the actor that init makes.
const DefaultActor = "agent"

var errNoKey = attest.BadInput.Errorf("this home has no private key")

func pick(who Who, found []*signed.Key) (*signed.Key, error) {
	var names []string
	for _, k := range found {
		names = append(names, k.Principal)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	switch {
	case len(found) == 0:
		return nil, fmt.Errorf("%w for %s: give one with --key, or add it to ssh-agent", errNoKey, who)
	case len(names) == 1:
		return found[len(found)-1], nil
	case who.Role == format.RoleActor && slices.Contains(names, DefaultActor):
		return pick(who, slices.DeleteFunc(found, func(k *signed.Key) bool { return k.Principal != DefaultActor }))
	}
	return nil, attest.BadInput.Errorf("say who you are with --as: one of %q", names)
}

func (h *Home) fromFile(who Who, candidates []*signed.Certificate) (*signed.Key, error) {
	key, err := h.outsideKey(who.KeyFile)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(candidates, func(c *signed.Certificate) bool { return c.Key.ID() == key.id })
	if i < 0 {
		return nil, attest.Forbidden.Errorf("the key in %s has no current certificate as %s: see `countersign key list`", who.KeyFile, who)
	}
	signer, err := key.signerFor(candidates[i].Key)
	return &signed.Key{Signer: signer, Certificate: candidates[i]}, err
}

// LoadKey is the function [LoadKey], but does not ask a KMS about a key that is pinned here.
func (r *Keyring) LoadKey(path string) (attest.ID, func(format.Key) (attest.Signer, error), error) {
	if k := r.pinned(kms.Reference(path)); k != nil {
		return loaded(k.KMS)
	}
	return LoadKey(path, r.passphrase)
}

func loaded(key *kms.Key) (attest.ID, func(format.Key) (attest.Signer, error), error) {
	return key.KeyID(), func(format.Key) (attest.Signer, error) { return key, nil }, nil
}

// LoadKey reads a private key, or the public half of one that ssh-agent or a KMS holds.
// It signs in the scheme of whichever description of the key it is then given.
func LoadKey(path string, passphrase func(path string) ([]byte, error)) (attest.ID, func(format.Key) (attest.Signer, error), error) {
	if kms.IsReference(path) {
		key, err := kms.Reference(path).Fetch(context.Background())
		if err != nil {
			return "", nil, err
		}
		return loaded(key)
	}
	if public, err := keyfile.ReadPublic(path); err == nil {
		return public.ID(), func(key format.Key) (attest.Signer, error) {
			signer, err := keyfile.AgentSigner(key)
			if errors.Is(err, keyfile.ErrNotInAgent) {
				err = attest.BadInput.Errorf("%s is a public key, and %v: give the private key, or ssh-add it", path, err)
			}
			return signer, err
		}, nil
	}
	private, err := readKey(path, passphrase)
	if err != nil {
		return "", nil, err
	}
	public, err := format.NewKey(private.Public())
	return public.ID(), func(key format.Key) (attest.Signer, error) { return keyfile.Signer(private, key.Scheme) }, err
}
