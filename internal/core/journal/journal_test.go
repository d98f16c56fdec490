package journal_test

import (
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/format"
)

func TestAnEntryMustFollowTheLast(t *testing.T) {
	s := begin(t)
	first := s.TipAt(journal.Now)
	s.add(format.Entry{Op: format.OpRetire})
	tip := s.TipAt(journal.Now)
	for name, e := range map[string]format.Entry{
		"no link":          {Index: 20},
		"a link to an old": {Index: 20, Previous: first.Hash},
		"the same index":   {Index: 10, Previous: tip.Hash},
		"an earlier index": {Index: 5, Previous: tip.Hash},
	} {
		e.Op, e.Target = format.OpRevoke, id("target")
		if err := s.Append(id(name), &e); attest.ReasonOf(err) != attest.JournalForked {
			t.Errorf("%s: %v", name, err)
		}
	}
	if s.TipAt(journal.Now) != tip || s.Revocation(id("target")) != nil {
		t.Error("a refused entry took effect")
	}
}

func TestAJournalBeginsWithARoot(t *testing.T) {
	var x journal.Index
	if err := x.Append(id("first"), &format.Entry{Op: format.OpCertificate}); attest.ReasonOf(err) != attest.JournalForked {
		t.Error(err)
	}
}

func TestTipAtLeavesOutTheEntryAtItsIndex(t *testing.T) {
	s := begin(t)
	s.add(format.Entry{Op: format.OpRetire})
	first, second := format.Tip{Hash: format.Sum(s.lines[0]), Length: 1}, format.Tip{Hash: format.Sum(s.lines[1]), Length: 2}
	for index, want := range map[int64]format.Tip{0: {}, 1: first, 10: first, 11: second, journal.Now: second} {
		if got := s.TipAt(index); got != want {
			t.Errorf("at %d: got %v, want %v", index, got, want)
		}
	}
}

func TestExtendsTellsAForkFromAnOlderJournal(t *testing.T) {
	s := begin(t)
	first := s.TipAt(journal.Now)
	s.add(format.Entry{Op: format.OpRetire})
	tip := s.TipAt(journal.Now)
	s.wantReason(s.Extends(format.Tip{}, "a test"), "")
	s.wantReason(s.Extends(first, "a test"), "")
	s.wantReason(s.Extends(tip, "a test"), "")
	s.wantReason(s.Extends(format.Tip{Hash: tip.Hash, Length: 1}, "a test"), attest.JournalForked)
	s.wantReason(s.Extends(format.Tip{Hash: id("other"), Length: 2}, "a test"), attest.JournalForked)
	s.wantReason(s.Extends(format.Tip{Hash: id("later"), Length: 3}, "a test"), attest.JournalRolledBack)
}

func TestACloneGrowsApart(t *testing.T) {
	s := begin(t)
	// Three entries leave spare room in a slice, which the two must not share.
	s.add(format.Entry{Op: format.OpRetire})
	s.add(format.Entry{Op: format.OpRetire})
	clone, shared := s.Clone(), s.TipAt(journal.Now)
	s.add(format.Entry{Op: format.OpRevoke, Target: id("ours")})
	tip := s.TipAt(journal.Now)
	s.wantReason(clone.Append(id("entry"), &format.Entry{Op: format.OpRevoke, Target: id("theirs"), Index: 30, Previous: shared.Hash}), "")
	if s.TipAt(journal.Now) != tip || s.Revocation(id("theirs")) != nil || clone.Revocation(id("ours")) != nil {
		t.Error("an entry of one shows in the other")
	}
}

func TestTraceStopsAtAGap(t *testing.T) {
	s := begin(t)
	for range 3 {
		s.add(format.Entry{Op: format.OpRetire})
	}
	for _, c := range []struct {
		missing     int
		known, from int64
	}{{-1, 0, 0}, {-1, 3, 3}, {-1, 4, 4}, {1, 0, 2}, {3, 0, 4}} {
		lines := format.LinesOf(new(attest.Set))
		for i, line := range s.lines {
			if i != c.missing {
				lines.Add(line)
			}
		}
		traced := journal.Trace(lines, s.TipAt(journal.Now), c.known)
		if int64(len(traced)) != 4-c.from {
			t.Fatalf("%+v: got %d entries", c, len(traced))
		}
		for i, e := range traced {
			if n := c.from + int64(i); e.Index != 10*n || string(e.Line) != string(s.lines[n]) {
				t.Errorf("%+v: entry %d is %s", c, n, e.Line)
			}
		}
	}
}
