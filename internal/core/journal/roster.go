package journal

import (
	"cmp"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// A Roster is the statements that a journal publishes, in its order. Their
// signatures are checked when they are first asked for.
type Roster struct {
	Statements *attest.Set
	Restores   []attest.ID

	roots    []*attest.Envelope
	byKey    map[attest.ID][]attest.ID // certificates
	keyOrder []attest.ID
	byName   map[string]attest.ID // the last binding of each name
}

// NewRoster returns an empty roster.
func NewRoster() *Roster {
	return &Roster{Statements: new(attest.Set), byKey: map[attest.ID][]attest.ID{}, byName: map[string]attest.ID{}}
}

// Add adds a root, a certificate, a binding or a restore, and ignores any other.
func (r *Roster) Add(e *attest.Envelope) {
	if r.Find(e.ID()) != nil {
		return
	}
	switch p := format.PredicateOf(e).(type) {
	case *format.Root:
		r.roots = append(r.roots, e)
	case *format.Certificate:
		key := p.Key.ID()
		if r.byKey[key] == nil {
			r.keyOrder = append(r.keyOrder, key)
		}
		r.byKey[key] = append(r.byKey[key], e.ID())
	case *format.Binding:
		r.byName[p.Name] = e.ID()
	case *format.Change:
		if p.Op != format.OpRestore {
			return
		}
		r.Restores = append(r.Restores, e.ID())
	default:
		return
	}
	r.Statements.Add(e)
}

// Find returns a statement of the roster, or nil.
func (r *Roster) Find(id attest.ID) *attest.Envelope { return r.Statements.Find(id) }

// RootSet returns a new set of the roots.
func (r *Roster) RootSet() *attest.Set { return attest.NewSet(r.roots...) }

// Keys returns the id of every certified key, oldest first.
func (r *Roster) Keys() []attest.ID { return r.keyOrder }

// Certificates returns a key's authentic certificates, oldest first.
func (r *Roster) Certificates(roots *keys.Roots, key attest.ID) []*signed.Certificate {
	var all []*signed.Certificate
	for _, id := range r.byKey[key] {
		if c, err := signed.OpenCertificate(roots, r.Statements, id); err == nil {
			all = append(all, c)
		}
	}
	return all
}

// Current returns the certificate under which a key signs now.
func (r *Roster) Current(roots *keys.Roots, j Standing, key attest.ID, now format.Time) (*signed.Certificate, error) {
	return signed.Current(r.Certificates(roots, key), now, func(e *attest.Envelope) error { return j.Stands(e, Now) })
}

// Holders returns the current certificate of each key that has a role.
func (r *Roster) Holders(roots *keys.Roots, j Standing, role format.Role, now format.Time) []*signed.Certificate {
	var all []*signed.Certificate
	for _, key := range r.keyOrder {
		if r.RoleOf(key) != role {
			continue
		}
		if c, err := r.Current(roots, j, key, now); err == nil {
			all = append(all, c)
		}
	}
	return all
}

// First returns a key's first certificate, or nil. Its role and its name are the key's for good.
func (r *Roster) First(key attest.ID) *format.Certificate {
	if ids := r.byKey[key]; len(ids) > 0 {
		return format.PredicateOf(r.Find(ids[0])).(*format.Certificate)
	}
	return nil
}

// RoleOf returns the role that a key was first certified for, or "".
func (r *Roster) RoleOf(key attest.ID) format.Role {
	if first := r.First(key); first != nil {
		return first.Role
	}
	return ""
}

// Last returns the last binding published under a name, even if retired, or "".
func (r *Roster) Last(name string) attest.ID { return r.byName[name] }

// Bindings returns the bindings that stand, by name.
func (r *Roster) Bindings(roots *keys.Roots, j Standing) []*signed.Binding {
	var all []*signed.Binding
	for id := range maps.Values(r.byName) {
		if b, err := signed.Open[format.Binding](roots, r.Statements, id); err == nil && j.Stands(b.Envelope, Now) == nil {
			all = append(all, b)
		}
	}
	slices.SortFunc(all, func(a, b *signed.Binding) int { return cmp.Compare(a.Body.Name, b.Body.Name) })
	return all
}

// CheckPin checks that a caller's pin is one of the roots.
func (r *Roster) CheckPin(pin attest.ID) error { return CheckPin(r.Statements, pin) }

// CheckPin checks that a pin is one of the roots in a set.
func CheckPin(published *attest.Set, pin attest.ID) error {
	if e := published.Find(pin); e == nil || format.KindOf(e) != format.KindRoot {
		return attest.RootMismatch.Errorf("this service is not under the root %s: check the URL and the fingerprint", pin)
	}
	return nil
}

// Clone returns a roster that can grow while r is read.
func (r *Roster) Clone() *Roster {
	c := &Roster{
		Statements: attest.NewSet(slices.Collect(r.Statements.All())...), Restores: slices.Clip(r.Restores),
		roots: slices.Clip(r.roots), byKey: maps.Clone(r.byKey), keyOrder: slices.Clip(r.keyOrder), byName: maps.Clone(r.byName),
	}
	for key, ids := range c.byKey {
		c.byKey[key] = slices.Clip(ids)
	}
	return c
}
