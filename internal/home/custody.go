package home

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/home/kms"
)

// Unprotected reports whether whoever can read the key's file can sign with it.
func (k *LocalKey) Unprotected() bool { return keyfile.Usable(k.Path, nil) != nil }

// sight says how a key is kept here. An unprotected one is shared if the home
// also has the ledger, or a key that is certified. Of one in a KMS that is then
// unknown, since only the KMS knows who may use it.
func (h *Home) sight(c *ceremony.Ceremony, id attest.ID) format.Custody {
	k := h.WithID(id)
	if k == nil {
		return ""
	}
	other := func(held *signed.Certificate) bool { return held.Key.ID() != id && h.WithID(held.Key.ID()) != nil }
	switch alone := h.Joined() && !slices.ContainsFunc(c.Held(), other); {
	case alone:
	case k.KMS != nil:
		return format.CustodyUnknown
	case k.Unprotected():
		return format.CustodyShared
	}
	return format.CustodyProtected
}

// RootLocked reports whether a key of the root is here under a passphrase.
func (h *Home) RootLocked(root *format.Root) bool {
	return slices.ContainsFunc(root.Keys, func(key format.Key) bool {
		k := h.WithID(key.ID())
		return k != nil && k.KMS == nil && !k.Unprotected()
	})
}

// attended reports whether renewal waits for a person.
func (h *Home) attended(root *format.Root) bool {
	return h.RootLocked(root) || h.rootInKMS(root) || !h.Joined() && !h.HoldsRoot(root)
}

// lapsing returns the warning that certificates are due, or nil if none is.
func lapsing(c *ceremony.Ceremony) error {
	due := c.Due()
	if len(due) == 0 {
		return nil
	}
	first := slices.MinFunc(due, func(a, b *signed.Certificate) int { return cmp.Compare(a.NotAfter, b.NotAfter) })
	return attest.CertificateExpired.Errorf("%s is certified only until %s, and renewal takes the root's key: run `countersign key renew`", first.Principal, first.NotAfter)
}

// A deciding key is one of the root's, in any version, or an approver's that is not revoked.
type deciding struct {
	format.Key
	holder string
}

func decidingKeys(c *ceremony.Ceremony) (all []deciding) {
	for _, e := range c.Roots.Versions() {
		for _, key := range format.PredicateOf(c.Find(e.ID())).(*format.Root).Keys {
			all = append(all, deciding{key, "the root"})
		}
	}
	for _, held := range c.Held() {
		if ceremony.Decides(held.Certificate) {
			all = append(all, deciding{held.Key, held.Principal})
		}
	}
	return all
}

// Exposed returns the root's and the approvers' keys that lie here with no passphrase.
func (h *Home) Exposed(c *ceremony.Ceremony) (exposed []*LocalKey) {
	for _, key := range decidingKeys(c) {
		if k := h.WithID(key.ID()); k != nil && !slices.Contains(exposed, k) && k.Unprotected() {
			exposed = append(exposed, k)
		}
	}
	return exposed
}

// InKMS returns the root's and the approvers' keys that are pinned here.
func (h *Home) InKMS(c *ceremony.Ceremony) (all []*LocalKey) {
	for _, key := range decidingKeys(c) {
		if k := h.WithID(key.ID()); k != nil && k.KMS != nil && !slices.Contains(all, k) {
			all = append(all, k)
		}
	}
	return all
}

// Protect puts a passphrase on keys, and drafts the certificates that follow from
// that. If it is cut short, every key is whole, and running it again finishes the work.
func (h *Home) Protect(c *ceremony.Ceremony, exposed []*LocalKey, passphrase []byte) error {
	was := map[attest.ID]format.Custody{}
	for _, k := range exposed {
		was[k.id] = h.sight(c, k.id)
		if _, err := k.private(); err != nil { // read now, so that this process need not ask for the passphrase
			return err
		}
		if err := keyfile.Protect(k.Path, passphrase); err != nil {
			return err
		}
	}
	c.Sight = func(id attest.ID) format.Custody { return h.sight(c, id).And(was[id].Past()) }
	c.Attended = h.attended(c.Root)
	return c.Restate()
}

// CheckForAgent refuses if this process could sign as the root or as an approver,
// since the agent that it serves has the same files and environment.
func (h *Home) CheckForAgent(ctx context.Context) error {
	files := h.usableFiles()
	c, err := h.Excerpt(ctx, api.Concern{Keys: slices.AppendSeq(append(keyfile.InAgent(), h.referred()...), maps.Keys(files))})
	if err != nil {
		return err
	}
	const refusal = "an agent is not served from here, since it could sign as %s: "
	deciders := decidingKeys(c)
	for _, key := range deciders {
		switch path := files[key.ID()]; {
		case path != "" && keyfile.Usable(path, nil) == nil:
			return attest.Forbidden.Errorf(refusal+"$COUNTERSIGN_PASSPHRASE opens %s. Unset it for the agent, or `countersign key protect` keeps nothing from it", key.holder, path)
		case path != "" && h.WithID(key.ID()) != nil && h.WithID(key.ID()).Path == path:
			return attest.Forbidden.Errorf(refusal+"%s has no passphrase. Run `countersign key protect`", key.holder, path)
		case path != "":
			return attest.Forbidden.Errorf(refusal+"%s has no passphrase. Move it out of the agent's reach, since `countersign key protect` covers only the home's own keys", key.holder, path)
		case key.Application != "": // a FIDO signature counts only with a touch
			continue
		}
		// An agent's list does not show which keys it asks about before it signs.
		if _, err := keyfile.AgentSigner(key.Key); err == nil {
			return attest.Forbidden.Errorf(refusal+"ssh-agent holds that key, where `countersign key protect` does not reach. Unset SSH_AUTH_SOCK for the agent, or use a FIDO key", key.holder)
		}
	}
	for _, k := range h.InKMS(c) {
		holder := deciders[slices.IndexFunc(deciders, func(key deciding) bool { return key.ID() == k.id })].holder
		switch err := signed.Try(ctx, k.KMS); {
		case err == nil:
			return attest.Forbidden.Errorf(refusal+"the KMS lets this process use the key in %s. Give the agent credentials that the KMS refuses for that key", holder, k.Path)
		case !kms.Denied(err):
			return attest.Unavailable.Errorf("an agent is served only once the KMS has denied it the key in %s, and %v", k.Path, err)
		}
	}
	return nil
}

// referred returns the ids of the keys in a KMS that are pinned here.
func (h *Home) referred() (ids []attest.ID) {
	for _, k := range h.All() {
		if k.KMS != nil {
			ids = append(ids, k.id)
		}
	}
	return ids
}

// usableFiles finds, by id, the private keys that this process can open. It goes
// by content, so a copy under another name counts.
func (h *Home) usableFiles() map[attest.ID]string {
	var paths []string
	if h.Config.Key != "" {
		paths = append(paths, h.Path(h.Config.Key))
	}
	entries, _ := os.ReadDir(h.Path(KeysDir)) // what cannot be read cannot be used
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".pub") {
			paths = append(paths, filepath.Join(h.Path(KeysDir), entry.Name()))
		}
	}
	found := map[attest.ID]string{}
	for _, path := range paths {
		if private := keyfile.Usable(path, h.Secret); private != nil {
			key, _ := format.NewKey(private.Public()) // it has been read as one
			found[key.ID()] = path
		}
	}
	return found
}
