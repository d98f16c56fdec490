package replay

import (
	"cmp"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/journal"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
)

func unjournaled(s *Step) error {
	return attest.JournalForked.Errorf("the log holds %s %s, and the journal leaves it out", s.Leaf.Kind, s.Leaf.ID.Short())
}

// Journaled reports whether a leaf must have an entry of the journal, as far
// as its kind can tell.
func Journaled(kind format.Kind) bool {
	return kind == format.KindRoot || kind == format.KindCertificate || kind == format.KindBinding
}

// journalize judges an entry of the journal. Right or wrong, the entry takes
// effect, as it does for whoever verifies a packet.
func (r *Replay) journalize(s *Step, entry *format.Entry) error {
	err := s.Err
	if err == nil {
		err = r.warrants(s, entry)
	}
	line, _ := format.Marshal(entry) // it was decoded from the same
	if err := r.journal.Append(format.Sum(line), entry); err != nil {
		return err
	}
	switch {
	case s.Err != nil:
	case s.Binding != nil:
		r.bindings[s.Binding.Body.Name] = s.Binding
		r.names[s.Leaf.ID] = "binding " + s.Binding.Body.Name
	case s.Leaf.Kind == format.KindCertificate:
		for _, id := range journal.Targets(s.certificate.Envelope()) {
			r.names[id] = "the key of " + s.certificate.Principal
		}
		if s.certificate.Role == format.RoleActor {
			r.actors[s.certificate.Principal] = s.certificate
		}
		return cmp.Or(err, rules.Step(r.state, rules.Certified{Certificate: s.certificate}))
	}
	if s.Binding != nil || slices.ContainsFunc(r.inForce, func(b *signed.Binding) bool { return b.ID() == entry.Target }) {
		r.listBindings()
	}
	return err
}

func (r *Replay) listBindings() {
	r.inForce = nil
	for _, name := range slices.Sorted(maps.Keys(r.bindings)) {
		if b := r.bindings[name]; r.journal.Stands(b.Envelope, journal.Now) == nil {
			r.inForce = append(r.inForce, b)
		}
	}
}

// warrants checks that an entry says what its statement does, no more and no less.
func (r *Replay) warrants(s *Step, entry *format.Entry) (err error) {
	want := format.Entry{ID: s.Leaf.ID, Index: s.Index, Time: s.Time, Op: string(s.Leaf.Kind), Previous: entry.Previous, Type: entry.Type}
	switch s.Leaf.Kind {
	case format.KindCertificate:
		err = r.underRoot(s.certificate.Envelope())
	case format.KindBinding:
		err = cmp.Or(r.underRoot(s.Binding.Envelope), r.succeeds(s.Binding.Body))
		want.Target = s.Binding.Body.Replaces
	case format.KindChange:
		err = cmp.Or(r.signedInTime(s), rules.MayJournal(s.Change, r.author(s)), r.describe(s, &want))
	}
	if err == nil && want != *entry {
		return attest.JournalForked.Errorf("the journal's entry differs from %s %s, which it stands for", s.Leaf.Kind, s.Leaf.ID.Short())
	}
	return err
}

func (r *Replay) author(s *Step) *format.Certificate {
	if s.certificate == nil {
		return nil
	}
	return s.certificate.Certificate
}

// describe fills in the entry that a change calls for.
func (r *Replay) describe(s *Step, want *format.Entry) error {
	c := s.Change.Body
	switch want.Op = c.Op; c.Op {
	case format.OpRevoke:
		want.Target, want.Reason, want.Cutoff = c.Target, c.Reason, s.Index
		if c.All || c.Since != 0 {
			first, _ := slices.BinarySearch(r.times[:s.Index], c.Since)
			want.Cutoff = int64(first)
		}
	case format.OpRetire:
		want.Target = c.Target
	case format.OpRestore:
		if c.Target != want.Previous {
			return attest.JournalForked.Errorf("the restore was signed for another journal than this")
		}
	}
	return nil
}

func (r *Replay) succeeds(b *format.Binding) error {
	var last attest.ID
	if previous := r.bindings[b.Name]; previous != nil {
		last = previous.ID()
	}
	if b.Replaces != last {
		return attest.Conflict.Errorf("binding %s does not replace the last of its name", b.Name)
	}
	return nil
}

func (r *Replay) underRoot(e *attest.Envelope) error {
	if roots := r.journal.Roots(); len(roots) == 0 || format.HeaderOf(e).Root != roots[len(roots)-1].ID {
		return attest.RootMismatch.Errorf("%s %s was signed by a version of the root that was not current", format.KindOf(e), e.ID().Short())
	}
	return nil
}

func (r *Replay) signedInTime(s *Step) error {
	err := r.stands(s, s.Change.Envelope, s.Change.By)
	if err == nil && s.Change.By == nil {
		return r.underRoot(s.Change.Envelope)
	}
	return err
}

func (r *Replay) changeWork(s *Step) error {
	event := rules.Changed{Change: s.Change}
	switch c := s.Change.Body; c.Op {
	case format.OpRevoke, format.OpRetire, format.OpRestore:
		return unjournaled(s)
	case format.OpRelease:
	default:
		i := slices.IndexFunc(r.inForce, func(b *signed.Binding) bool { return b.ID() == c.Target })
		if i < 0 {
			return attest.BindingRetired.Errorf("the change to the work %q names a binding that was not in force", c.Work)
		}
		event.Binding = r.inForce[i].Body
	}
	if err := r.signedInTime(s); err != nil {
		return err
	}
	return rules.Step(r.state, event)
}
