package journal_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func (s *story) traced() (entries []journal.Traced) {
	for _, line := range s.lines {
		entries = append(entries, journal.Traced{Entry: testenv.Must(format.DecodeEntry(line)), Line: line})
	}
	return entries
}

func (s *story) head(tree journal.Tree) *format.Head {
	tip := s.TipAt(journal.Now)
	return &format.Head{Checkpoint: format.Checkpoint{Size: 10 * tip.Length}, Journal: tip, State: tree.Hash(), Trail: s.Trail()}
}

func (s *story) prove(tree journal.Tree, statements ...*attest.Envelope) *format.Unsigned {
	set := attest.NewSet(statements...)
	tree.Prove(set, func(n int64) []byte { return s.lines[n] })
	return format.LinesOf(set)
}

// randomStory returns a journal, and statements that it may or may not bear on.
func randomStory(t *testing.T, r *rand.Rand, length int) (s *story, statements []*attest.Envelope) {
	s = begin(t)
	for i := range 6 {
		statements = append(statements, s.certificate(fmt.Sprint("key-", i%4), i+1), s.binding("b", fmt.Sprint(i), ""))
	}
	pick := func() *attest.Envelope { return statements[r.IntN(len(statements))] }
	for range length {
		switch e := pick(); r.IntN(12) {
		case 0, 1, 2:
			if kind := format.KindOf(e); kind != format.KindAction {
				s.publish(e)
			}
		case 3:
			statements = append(statements, s.binding("b", format.Nonce(), e.ID()))
			s.publish(statements[len(statements)-1])
		case 4:
			targets := journal.Targets(e)
			s.add(format.Entry{Op: format.OpRevoke, Target: targets[r.IntN(len(targets))], Cutoff: r.Int64N(10*int64(len(s.lines)) + 1)})
		case 5:
			s.add(format.Entry{Op: []string{format.OpRetire, format.OpRestore, format.OpRoot}[r.IntN(3)], Target: e.ID()})
		case 6:
			statements = append(statements, s.sign("agent", &format.Action{Tool: "t", Work: "w", Nonce: format.Nonce(), Arguments: s.root, Signer: s.root, Time: start, Epoch: s.Epoch(journal.Now)}))
		case 7: // a neighbour in the same bucket
			s.add(format.Entry{Op: format.OpRevoke, Target: e.ID()[:60] + "00000000000"})
		default:
			s.add(format.Entry{Op: []string{format.OpRevoke, format.OpCertificate}[r.IntN(2)], Target: id(format.Nonce())})
		}
	}
	return s, statements
}

func TestAPartAnswersAsTheWholeJournalDoes(t *testing.T) {
	met := map[attest.Reason]int{}
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		s, statements := randomStory(t, r, 1+r.IntN(150))
		tree, entries := journal.NewTree(), s.traced()
		for n := 0; n < len(entries); { // in batches of any size
			batch := entries[n:min(len(entries), n+1+r.IntN(40))]
			tree.Add(int64(n), batch...)
			n += len(batch)
		}
		if tree.Hash() != journal.NewTree(entries...).Hash() {
			t.Fatalf("seed %d: the hash depends on how the entries were added", seed)
		}
		proved := slices.DeleteFunc(slices.Clone(statements), func(*attest.Envelope) bool { return r.IntN(2) == 0 })
		part := testenv.Must(journal.OpenPart(s.head(tree), s.prove(tree, proved...)))
		for _, e := range statements {
			for range 8 {
				index := r.Int64N(10*int64(len(entries)) + 10)
				got, want := attest.ReasonOf(part.Stands(e, index)), attest.ReasonOf(s.Stands(e, index))
				met[got]++
				if got != want && (got != attest.ProofMissing || slices.Contains(proved, e)) {
					t.Fatalf("seed %d: at %d the part says %q of a %s, and the journal %q", seed, index, got, format.KindOf(e), want)
				}
			}
		}
	}
	for _, reason := range []attest.Reason{"", attest.ProofMissing, attest.Revoked, attest.NotPublished, attest.BindingRetired, attest.VoidedByRestore} {
		if met[reason] == 0 {
			t.Errorf("no history gave %q", reason)
		}
	}
}

func TestAnExcerptHoldsNobodyElsesEntry(t *testing.T) {
	s := begin(t)
	own := s.certificate("own", 1)
	s.publish(own)
	for i := range 5000 {
		s.add(format.Entry{Op: format.OpRevoke, Target: format.PrincipalID(fmt.Sprint("stranger-", i))})
	}
	tree := journal.NewTree(s.traced()...)
	part := testenv.Must(journal.OpenPart(s.head(tree), s.prove(tree, own)))
	if len(part.Entries) != 2 || part.Stands(own, journal.Now) != nil {
		t.Errorf("it holds %d entries, and says %v", len(part.Entries), part.Stands(own, journal.Now))
	}
}

// Whatever is done to an excerpt's shape, it never hides a revocation.
func FuzzExcerpt(f *testing.F) {
	f.Add("nnhe", 0, 1)
	f.Add("h", 3, 60)
	f.Fuzz(func(t *testing.T, letters string, from, n int) {
		s := begin(t)
		own := s.certificate("own", 1)
		s.publish(own)
		s.add(format.Entry{Op: format.OpRevoke, Target: own.ID()})
		tree := journal.NewTree(s.traced()...)
		lines := s.prove(tree, own)
		shape := &lines.Excerpts[0].Shape
		from = min(max(from, 0), len(*shape))
		*shape = (*shape)[:from] + letters + (*shape)[from+min(max(n, 0), len(*shape)-from):]
		if part, err := journal.OpenPart(s.head(tree), lines); err == nil && part.Stands(own, journal.Now) == nil {
			t.Errorf("the certificate stands under %s", *shape)
		}
	})
}
