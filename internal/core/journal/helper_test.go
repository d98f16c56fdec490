package journal_test

import (
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/keys"
)

var start = format.At(time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC))

func signer(name string) keytest.Signer { return keytest.New(format.SchemeEd25519, name) }

func id(name string) attest.ID { return format.Sum([]byte(name)) }

// A story is a journal that a test writes. Its entries are at the log indexes
// 0, 10, 20 and so on, which leaves room to ask about the points between them.
type story struct {
	journal.Index
	t      *testing.T
	root   attest.ID
	roots  *keys.Roots
	roster *journal.Roster
	lines  [][]byte
}

// begin publishes a root at index 0.
func begin(t *testing.T) *story {
	s := &story{t: t, roster: journal.NewRoster()}
	life := format.Seconds(24 * time.Hour)
	root := s.sign("root", &format.Root{
		Keys: []format.Key{signer("root").Key}, Origin: "countersign/test", Threshold: 1, Version: 1,
		MaxLife: map[format.Role]int64{format.RoleActor: life, format.RoleGateway: life},
	})
	s.root = root.ID()
	s.publish(root)
	var err error
	s.roots, err = keys.OpenRoots(s.root, s.roster.RootSet())
	s.wantReason(err, "")
	return s
}

func (s *story) wantReason(err error, want attest.Reason) {
	s.t.Helper()
	if attest.ReasonOf(err) != want {
		s.t.Fatalf("got %v, want the reason %q", err, want)
	}
}

func (s *story) sign(name string, p format.Predicate) *attest.Envelope {
	s.t.Helper()
	e, err := signed.Sign(p, signer(name))
	s.wantReason(err, "")
	return e
}

// add appends an entry, and returns its log index.
func (s *story) add(e format.Entry) int64 {
	s.t.Helper()
	tip := s.TipAt(journal.Now)
	e.Index, e.Previous, e.Time, e.Type = 10*tip.Length, tip.Hash, start, format.KindEntry.Type()
	if e.ID == "" {
		e.ID = id(format.Nonce())
	}
	line, err := format.Marshal(e)
	s.wantReason(err, "")
	s.wantReason(s.Append(format.Sum(line), &e), "")
	s.lines = append(s.lines, line)
	return e.Index
}

func (s *story) publish(e *attest.Envelope) int64 {
	s.t.Helper()
	entry := format.Entry{Op: string(format.KindOf(e)), ID: e.ID()}
	if b, ok := format.PredicateOf(e).(*format.Binding); ok {
		entry.Target = b.Replaces
	}
	s.roster.Add(e)
	return s.add(entry)
}

// certificate certifies a gateway's key for some hours from the start.
func (s *story) certificate(name string, hours int) *attest.Envelope {
	return s.sign("root", &format.Certificate{
		Key: signer(name).Key, Principal: name, Role: format.RoleGateway, Root: s.root, NotBefore: start, NotAfter: start.Add(time.Duration(hours) * time.Hour),
	})
}

func (s *story) binding(name, version string, replaces attest.ID) *attest.Envelope {
	return s.sign("root", &format.Binding{
		Name: name, Version: version, Replaces: replaces, Owner: format.Default, Enforcement: format.Enforced, Policy: s.root, Root: s.root,
		Attach: format.Attach{First: format.Default, Shape: format.DefaultShape, Stage: format.Default},
		Gate:   format.Gate{Mode: format.ModeHuman, Threshold: 1},
		Tools:  map[string]format.Tool{"note": {Class: format.ClassWriteInternal, Profiles: []string{format.Default}}},
	})
}

// stands checks what the journal says of a statement at each of some indexes.
func (s *story) stands(e *attest.Envelope, want map[int64]attest.Reason) {
	s.t.Helper()
	for index, reason := range want {
		if err := s.Stands(e, index); attest.ReasonOf(err) != reason {
			s.t.Errorf("at %d: got %v, want the reason %q", index, err, reason)
		}
	}
}
