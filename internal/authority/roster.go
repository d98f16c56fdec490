package authority

import (
	"context"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
)

// Roster implements [api.Authority].
func (s Session) Roster(ctx context.Context) (*api.Roster, error) {
	return read(ctx, s.forAssessors().evenIfFrozen(), func(t *tx) (*api.Roster, error) {
		r := t.newRoster()
		r.Partial = !t.readsAll()
		if t.readsAll() {
			r.Shown, r.Used = t.shown(), api.Used{Tools: t.used(rules.UsedTools), Bindings: t.used(rules.UsedBindings)}
		}
		for _, entry := range t.entriesAfter(0) {
			if e := t.Find(entry.ID); e != nil && format.KindOf(e) != format.KindChange && t.reads(e) {
				t.enrol(r, e)
			}
		}
		return r, nil
	})
}

// Excerpt implements [api.Authority].
func (s Session) Excerpt(ctx context.Context, c *api.Concern) (*api.Roster, error) {
	return read(ctx, s.forAssessors().evenIfFrozen(), func(t *tx) (*api.Roster, error) {
		r := t.newRoster()
		r.Partial = true
		for e := range t.RootSet().All() {
			t.enrol(r, e)
		}
		for _, key := range t.pick(c) {
			for _, id := range t.Index.PublishedAfter(0, t.latestCertificates(key)) {
				t.enrol(r, t.Find(id))
			}
		}
		return r, nil
	})
}

func (t *tx) newRoster() *api.Roster {
	return &api.Roster{
		Statements: new(attest.Set), Fallen: map[attest.ID]*attest.Error{},
		Tip: t.Trust.Tip(), Epoch: t.Index.Epoch(journal.Now), Frozen: t.Get(rules.FrozenKey),
		Time: t.Now(), Size: t.Size(), Last: t.LastTime(),
	}
}

// enrol adds a statement to a roster, with why it no longer stands if it does not.
func (t *tx) enrol(r *api.Roster, e *attest.Envelope) {
	r.Statements.Add(e)
	if err := t.Index.Stands(e, journal.Now); err != nil {
		r.Fallen[e.ID()] = api.AsError(err)
	}
}

func (t *tx) used(table string) (names []string) {
	for _, key := range t.Names(table) {
		names = append(names, strings.TrimPrefix(key, table))
	}
	return names
}

// pick returns the keys of a concern, oldest first.
func (t *tx) pick(c *api.Concern) []attest.ID {
	fitting := slices.DeleteFunc(slices.Clone(t.Keys()), func(key attest.ID) bool {
		return c.Role != "" && t.RoleOf(key) != c.Role || c.Principal != "" && t.NameOf(key) != c.Principal
	})
	overAndUnnamed := func(key attest.ID) bool { return t.endedJob(key) && !slices.Contains(c.Keys, key) }
	if c.All {
		return slices.DeleteFunc(fitting, overAndUnnamed)
	}
	first := slices.IndexFunc(fitting, func(key attest.ID) bool {
		if !t.Covers(key, t.Now()) {
			return false
		}
		_, err := t.Current(t.Roots, t.Index, key, t.Now())
		return err == nil
	})
	if first < 0 {
		return slices.DeleteFunc(fitting, overAndUnnamed)
	}
	named := map[attest.ID]bool{fitting[first]: true}
	for _, key := range c.Keys {
		named[key] = true
	}
	return slices.DeleteFunc(fitting, func(key attest.ID) bool { return !named[key] && !t.due(key, c.Due) })
}

// endedJob reports whether a key is that of a job that is over. There are ever more of those.
func (t *tx) endedJob(key attest.ID) bool {
	for term := range t.Terms(key) {
		if t.Now() < term.NotAfter {
			return false
		}
		c, ok := t.published(term.ID()).(*format.Certificate)
		return ok && c.IsJob()
	}
	return false
}

// due reports whether a key is one that [api.Concern.Due] picks.
func (t *tx) due(key attest.ID, lives map[format.Role]int64) bool {
	least, renewed := lives[t.RoleOf(key)]
	if !renewed {
		return false
	}
	held, ok := t.heldTerm(key)
	if !ok || int64(held.NotAfter-held.NotBefore) < least || !journal.Ending(held.NotBefore, held.NotAfter, t.Now()) {
		return false
	}
	return t.Index.Revocation(key) == nil && t.Index.Revocation(format.PrincipalID(t.NameOf(key))) == nil
}

// heldTerm returns the term that ends last, of a key's certificates that were
// not revoked one by one. Of equals it is the last issued.
func (t *tx) heldTerm(key attest.ID) (held journal.Term, ok bool) {
	for term := range t.Terms(key) {
		if term.NotAfter > held.NotAfter && t.Index.Revocation(term.ID()) == nil {
			held, ok = term, true
		}
	}
	return held, ok
}

// latestCertificates returns those of a key's certificates that an excerpt holds.
func (t *tx) latestCertificates(key attest.ID) (ids []attest.ID) {
	for term := range t.Terms(key) {
		if len(ids) == 0 || t.Now() < term.NotAfter {
			ids = append(ids, term.ID())
		}
	}
	if held, ok := t.heldTerm(key); ok {
		ids = append(ids, held.ID())
	}
	return ids
}
