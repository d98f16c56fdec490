package authority

import (
	"cmp"
	"context"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/journal"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
	"github.com/countersign/countersign/keys"
)

// Submit implements [api.Authority]. What the log already holds is passed over,
// so it is safe to submit again after a lost reply.
func (s Session) Submit(ctx context.Context, set *attest.Set) error {
	return s.evenIfFrozen(ctx, func(t *tx) error {
		var known int
		for _, step := range []struct {
			kind   format.Kind
			accept func(*attest.Envelope) error
		}{
			{format.KindRoot, t.publishRoot},
			{format.KindCertificate, t.publishCertificate},
			{format.KindBinding, t.publishBinding},
			{format.KindChange, t.change},
			{format.KindDecision, t.decide},
		} {
			for _, e := range signed.OfKind(set, step.kind) {
				known++
				if t.Logged(e.ID()) {
					continue
				}
				if t.roots == nil && e.ID() != t.authority.config.Root {
					return attest.RootMismatch.Errorf("the ledger is empty, and must begin with the pinned root")
				}
				if err := step.accept(e); err != nil {
					return err
				}
			}
		}
		if known == 0 {
			return attest.BadInput.Errorf("there is no root, certificate, binding, change or decision to submit")
		}
		return nil
	})
}

func (t *tx) publishRoot(e *attest.Envelope) error {
	all := t.RootSet()
	all.Add(e)
	roots, err := keys.OpenRoots(e.ID(), all)
	if err != nil {
		return err
	}
	root := format.PredicateOf(e).(*format.Root)
	if t.roots != nil && root.Previous != t.roots.Newest() || roots.Newest() != e.ID() {
		return attest.Conflict.Errorf("root %s does not follow the current one: draft the rotation again", e.ID().Short())
	}
	for _, k := range root.Keys {
		if role := t.RoleOf(k.ID()); role != "" {
			return attest.KeyReused.Errorf("the key %s already has the role %s, and one key serves one role", k.ID().Short(), role)
		}
	}
	if err := t.index.Extends(root.Journal, "the new root"); err != nil {
		return err
	}
	return t.journalize(e, format.Entry{Op: format.OpRoot})
}

// underNewestRoot checks that a root which has been replaced signs nothing more.
func (t *tx) underNewestRoot(e *attest.Envelope) error {
	if format.HeaderOf(e).Root != t.roots.Newest() {
		return attest.RootMismatch.Errorf("%s %s was drafted before the root was rotated: draft it again", format.KindOf(e), e.ID().Short())
	}
	return nil
}

func (t *tx) publishCertificate(e *attest.Envelope) error {
	c, err := signed.OpenCertificate(t.roots, attest.NewSet(e), e.ID())
	if err != nil {
		return err
	}
	if err := cmp.Or(t.underNewestRoot(e), t.unused(c.Certificate)); err != nil {
		return err
	}
	if err := t.journalize(e, format.Entry{Op: format.OpCertificate}); err != nil {
		return err
	}
	// A key or a principal that was revoked stays so.
	return cmp.Or(t.index.Stands(e, journal.Now), rules.Step(t, rules.Certified{Certificate: c}))
}

// unused checks that a key has had no other role and no other name.
func (t *tx) unused(c *format.Certificate) error {
	id := c.Key.ID()
	for _, e := range t.roots.Versions() {
		if slices.ContainsFunc(format.PredicateOf(e).(*format.Root).Keys, func(k format.Key) bool { return k.ID() == id }) {
			return attest.KeyReused.Errorf("the key for %s is a key of the root, and one key serves one role", c.Principal)
		}
	}
	for _, earlier := range t.Certificates(t.roots, id) {
		if earlier.Role != c.Role || earlier.Principal != c.Principal {
			return attest.KeyReused.Errorf("the key for %s is already that of %s (%s): each needs a key of their own", c.Principal, earlier.Principal, earlier.Role)
		}
	}
	return nil
}

func (t *tx) publishBinding(e *attest.Envelope) error {
	b, err := open[format.Binding](t, e.ID(), e)
	if err != nil {
		return err
	}
	if err := t.underNewestRoot(e); err != nil {
		return err
	}
	if b.Body.Replaces != t.Last(b.Body.Name) {
		return attest.Conflict.Errorf("binding %s has been published since this was drafted: publish the policy again", b.Body.Name)
	}
	return t.journalize(e, format.Entry{Op: format.OpBinding, Target: b.Body.Replaces})
}

func (t *tx) change(e *attest.Envelope) error {
	change, err := open[format.Change](t, e.ID(), e)
	if err != nil {
		return err
	}
	if err := t.stands(e, change.By); err != nil {
		return err
	}
	if change.By == nil {
		if err := t.underNewestRoot(e); err != nil {
			return err
		}
	}
	switch c := change.Body; c.Op {
	case format.OpRevoke:
		return t.revoke(change)
	case format.OpRetire:
		if err := rules.MayJournal(change, nil); err != nil {
			return err
		}
		return t.journalize(e, format.Entry{Op: c.Op, Target: c.Target})
	case format.OpRestore:
		return t.restore(change)
	}
	return t.changeWork(change)
}

// restore starts a new epoch, in which no earlier action or decision counts:
// the ledger cannot know which of them it has forgotten spending.
func (t *tx) restore(change *signed.Change) error {
	if err := rules.MayJournal(change, nil); err != nil {
		return err
	}
	// The nonce keeps a restore from being used again on a second copy of the backup.
	if frozen := t.Get(frozenKey); frozen != "" && frozen != change.Body.Nonce || change.Body.Target != t.Tip().Hash {
		return attest.Conflict.Errorf("the restore was drafted for another copy or state of the ledger: draft it again")
	}
	t.Set(frozenKey, "")
	t.ClosePending()
	return t.journalize(change.Envelope, format.Entry{Op: format.OpRestore})
}

func (t *tx) changeWork(change *signed.Change) error {
	event := rules.Changed{Change: change}
	if change.Body.Op != format.OpRelease {
		bindings := t.inForce()
		i := slices.IndexFunc(bindings, func(b *signed.Binding) bool { return b.ID() == change.Body.Target })
		if i < 0 {
			return attest.BindingRetired.Errorf("the change names a binding that is not in force: make it again")
		}
		event.Binding = bindings[i].Body
	}
	if err := cmp.Or(t.thawed(), rules.Step(t, event)); err != nil {
		return err
	}
	t.log(change.Envelope)
	return nil
}
