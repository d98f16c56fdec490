package journal_test

import (
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

func TestAKeySignsUnderItsLastCertificateThatHolds(t *testing.T) {
	s := begin(t)
	key, long, short := signer("gateway").KeyID(), s.certificate("gateway", 3), s.certificate("gateway", 1)
	s.publish(long)
	s.publish(short)
	want := func(after time.Duration, e *attest.Envelope) {
		t.Helper()
		c, err := s.roster.Current(s.roots, s, key, start.Add(after))
		s.wantReason(err, "")
		if c.ID() != e.ID() {
			t.Errorf("after %v it is the certificate that ends on %s", after, c.NotAfter)
		}
	}
	want(0, short)
	want(2*time.Hour, long)
	s.add(format.Entry{Op: format.OpRevoke, Target: short.ID()})
	want(0, long)
	s.add(format.Entry{Op: format.OpRevoke, Target: key})
	_, err := s.roster.Current(s.roots, s, key, start)
	s.wantReason(err, attest.Revoked)
}

func TestHoldersAreAuthenticCurrentAndOfTheRole(t *testing.T) {
	s := begin(t)
	forged := *format.PredicateOf(s.certificate("forged", 3)).(*format.Certificate)
	s.publish(s.sign("forged", &forged))
	s.publish(s.certificate("expired", 1))
	s.publish(s.certificate("revoked", 3))
	s.publish(s.certificate("current", 3))
	s.add(format.Entry{Op: format.OpRevoke, Target: format.PrincipalID("revoked")})
	now := start.Add(2 * time.Hour)
	if got := s.roster.Holders(s.roots, s, format.RoleGateway, now); len(got) != 1 || got[0].Principal != "current" {
		t.Errorf("the gateways are %v", got)
	}
	if got := s.roster.Holders(s.roots, s, format.RoleActor, now); len(got) != 0 {
		t.Errorf("the actors are %v", got)
	}
}

func TestBindingsAreTheLastOfEachNameThatStand(t *testing.T) {
	s := begin(t)
	old, retired, a := s.binding("b", "1", ""), s.binding("c", "1", ""), s.binding("a", "1", "")
	b := s.binding("b", "2", old.ID())
	for _, e := range []*attest.Envelope{old, retired, b, a} {
		s.publish(e)
	}
	s.add(format.Entry{Op: format.OpRetire, Target: retired.ID()})
	if got := s.roster.Bindings(s.roots, s); len(got) != 2 || got[0].ID() != a.ID() || got[1].ID() != b.ID() {
		t.Errorf("the bindings are %v", got)
	}
	if s.roster.Last("c") != retired.ID() {
		t.Error("a retired binding is no longer the last of its name")
	}
}

func TestOnlyARootIsAPin(t *testing.T) {
	s := begin(t)
	c := s.certificate("gateway", 1)
	s.publish(c)
	s.wantReason(s.roster.CheckPin(s.root), "")
	s.wantReason(s.roster.CheckPin(c.ID()), attest.RootMismatch)
	s.wantReason(s.roster.CheckPin(id("other")), attest.RootMismatch)
}

func TestARostersCloneGrowsApart(t *testing.T) {
	s := begin(t)
	for hours := range 3 {
		s.publish(s.certificate("gateway", 1+hours))
	}
	clone, ours, theirs := s.roster.Clone(), s.certificate("gateway", 4), s.certificate("gateway", 5)
	s.roster.Add(ours)
	clone.Add(theirs)
	all := s.roster.Certificates(s.roots, signer("gateway").KeyID())
	if len(all) != 4 || all[3].ID() != ours.ID() || s.roster.Find(theirs.ID()) != nil || clone.Find(ours.ID()) != nil {
		t.Error("a certificate of one shows in the other")
	}
}
