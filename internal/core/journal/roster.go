package journal

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// A Roster is the statements that a journal publishes, in its order. Their
// signatures are checked when they are first asked for.
type Roster struct {
	// Statements are those that were added. A roster from a [Snapshot] has
	// others too, which only [Roster.Find] gives.
	Statements *attest.Set
	Restores   []attest.ID

	roots    []*attest.Envelope
	byKey    map[attest.ID]holder
	keyOrder []attest.ID
	byName   map[string]attest.ID // the last binding of each name

	// A snapshot's statements are read when they are first wanted: from its
	// copies, or else through read if it lists them.
	copies map[digest][]byte
	listed table
	read   func(attest.ID) *attest.Envelope
	loaded *sync.Map // of each id, its *attest.Envelope
}

// A holder is a key's certificates. The role and the name of the first are the key's for good.
type holder struct {
	role      format.Role
	principal string
	terms     terms
}

// NewRoster returns an empty roster.
func NewRoster() *Roster {
	return &Roster{Statements: new(attest.Set), byKey: map[attest.ID]holder{}, byName: map[string]attest.ID{}}
}

// Add adds a root, a certificate, a binding or a restore, and ignores any other.
func (r *Roster) Add(e *attest.Envelope) {
	if r.Statements.Find(e.ID()) != nil || r.copies != nil && r.copies[digestOf(e.ID())] != nil {
		return
	}
	switch p := format.PredicateOf(e).(type) {
	case *format.Root:
		r.roots = append(r.roots, e)
	case *format.Certificate:
		key := p.Key.ID()
		h, known := r.byKey[key]
		if !known {
			h, r.keyOrder = holder{role: p.Role, principal: p.Principal}, append(r.keyOrder, key)
		}
		h.terms = h.terms.add(Term{digestOf(e.ID()), p.NotBefore, p.NotAfter})
		r.byKey[key] = h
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
func (r *Roster) Find(id attest.ID) *attest.Envelope {
	e := r.Statements.Find(id)
	if e != nil || r.loaded == nil {
		return e
	}
	if loaded, ok := r.loaded.Load(id); ok {
		return loaded.(*attest.Envelope)
	}
	if line := r.copies[digestOf(id)]; line != nil {
		e, _ = attest.ParseEnvelope(line)
	} else if _, listed := r.listed.search(id); listed && r.read != nil {
		e = r.read(id)
	}
	if e == nil || e.ID() != id {
		return nil
	}
	loaded, _ := r.loaded.LoadOrStore(id, e)
	return loaded.(*attest.Envelope)
}

// Reading returns r with a way to read the statements that its snapshot lists.
// With none, it finds only those that have been read before. The two share all
// else, so nothing may be added to either.
func (r *Roster) Reading(read func(attest.ID) *attest.Envelope) *Roster {
	reading := *r
	reading.read = read
	return &reading
}

// SetWith returns a set that holds a statement if the roster has it. It must not be changed.
func (r *Roster) SetWith(id attest.ID) *attest.Set {
	if r.Statements.Find(id) != nil {
		return r.Statements
	}
	if e := r.Find(id); e != nil {
		return attest.NewSet(e)
	}
	return new(attest.Set)
}

// Certificate opens a certificate of the roster.
func (r *Roster) Certificate(roots *keys.Roots, id attest.ID) (*signed.Certificate, error) {
	return signed.OpenCertificate(roots, r.SetWith(id), id)
}

// Terms yields those of a key's certificates, newest first. It reads no statement.
func (r *Roster) Terms(key attest.ID) iter.Seq[Term] {
	return func(yield func(Term) bool) {
		all := r.byKey[key].terms
		for i := all.len() - 1; i >= 0; i-- {
			if !yield(all.at(i)) {
				return
			}
		}
	}
}

// RootSet returns a new set of the roots.
func (r *Roster) RootSet() *attest.Set { return attest.NewSet(r.roots...) }

// Keys returns the id of every certified key, oldest first.
func (r *Roster) Keys() []attest.ID { return r.keyOrder }

// Certificates returns a key's authentic certificates, oldest first.
func (r *Roster) Certificates(roots *keys.Roots, key attest.ID) []*signed.Certificate {
	var all []*signed.Certificate
	for term := range r.Terms(key) {
		if c, err := r.Certificate(roots, term.ID()); err == nil {
			all = append(all, c)
		}
	}
	slices.Reverse(all)
	return all
}

// Current returns the certificate under which a key signs now, by the rule of
// [signed.Current]. It opens none whose term shows that it cannot be the one.
func (r *Roster) Current(roots *keys.Roots, j Standing, key attest.ID, now format.Time) (*signed.Certificate, error) {
	stands := func(e *attest.Envelope) error { return j.Stands(e, Now) }
	for term := range r.Terms(key) {
		if !now.Within(term.NotBefore, term.NotAfter) {
			continue
		}
		if c, err := r.Certificate(roots, term.ID()); err == nil && stands(c.Envelope()) == nil {
			return c, nil
		}
	}
	for term := range r.Terms(key) {
		if last, err := r.Certificate(roots, term.ID()); err == nil {
			return signed.Current([]*signed.Certificate{last}, now, stands)
		}
	}
	return signed.Current(nil, now, stands)
}

// Holders returns the current certificate of each key that has a role.
func (r *Roster) Holders(roots *keys.Roots, j Standing, role format.Role, now format.Time) []*signed.Certificate {
	var all []*signed.Certificate
	for _, key := range r.keyOrder {
		if r.RoleOf(key) != role || !r.Covers(key, now) {
			continue
		}
		if c, err := r.Current(roots, j, key, now); err == nil {
			all = append(all, c)
		}
	}
	return all
}

// Covers reports whether one of a key's terms includes a time.
func (r *Roster) Covers(key attest.ID, now format.Time) bool {
	for term := range r.Terms(key) {
		if now.Within(term.NotBefore, term.NotAfter) {
			return true
		}
	}
	return false
}

// RoleOf returns the role that a key was first certified for, which is the key's for good, or "".
func (r *Roster) RoleOf(key attest.ID) format.Role { return r.byKey[key].role }

// NameOf returns the principal that a key was first certified for, who is the key's for good, or "".
func (r *Roster) NameOf(key attest.ID) string { return r.byKey[key].principal }

// Last returns the last binding published under a name, even if retired, or "".
func (r *Roster) Last(name string) attest.ID { return r.byName[name] }

// Bindings returns the bindings of tools that stand, by name.
func (r *Roster) Bindings(roots *keys.Roots, j Standing) []*signed.Binding {
	return slices.DeleteFunc(r.Policy(roots, j), func(b *signed.Binding) bool { return b.Body.IsRule() })
}

// Rules returns the rules for workloads that stand, by name.
func (r *Roster) Rules(roots *keys.Roots, j Standing) []*signed.Binding {
	return slices.DeleteFunc(r.Policy(roots, j), func(b *signed.Binding) bool { return !b.Body.IsRule() })
}

// Policy returns both, by name.
func (r *Roster) Policy(roots *keys.Roots, j Standing) []*signed.Binding {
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
	c := *r
	c.Statements, c.Restores, c.roots = attest.NewSet(slices.Collect(r.Statements.All())...), slices.Clip(r.Restores), slices.Clip(r.roots)
	c.byKey, c.keyOrder, c.byName = maps.Clone(r.byKey), slices.Clip(r.keyOrder), maps.Clone(r.byName)
	for key, h := range c.byKey {
		h.terms = slices.Clip(h.terms)
		c.byKey[key] = h
	}
	return &c
}

// LastBindings returns the last binding of each name, even if retired.
func (r *Roster) LastBindings() []attest.ID { return slices.Sorted(maps.Values(r.byName)) }

// Unended returns the id of each certificate that has not ended by a time.
func (r *Roster) Unended(now format.Time) (ids []attest.ID) {
	for _, key := range r.keyOrder {
		for term := range r.Terms(key) {
			if now < term.NotAfter {
				ids = append(ids, term.ID())
			}
		}
	}
	return ids
}
