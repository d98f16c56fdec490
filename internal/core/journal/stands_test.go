package journal_test

import (
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/format"
)

type reasons = map[int64]attest.Reason

func TestACertificateStandsOnlyAfterItsFirstPublication(t *testing.T) {
	s := begin(t)
	c := s.certificate("gateway", 1)
	s.stands(c, reasons{journal.Now: attest.NotPublished})
	at := s.publish(c)
	s.publish(c)
	s.stands(c, reasons{at: attest.NotPublished, at + 1: "", journal.Now: ""})
}

func TestAReplacedRootPublishesNothingMore(t *testing.T) {
	s := begin(t)
	early, late := s.certificate("early", 1), s.certificate("late", 1)
	s.publish(early)
	s.add(format.Entry{Op: format.OpRoot})
	s.publish(late)
	s.stands(early, reasons{journal.Now: ""})
	s.stands(late, reasons{journal.Now: attest.NotPublished})
}

func TestABindingEndsWhenItIsReplacedOrRetired(t *testing.T) {
	s := begin(t)
	first := s.binding("notes", "1", "")
	second := s.binding("notes", "2", first.ID())
	s.publish(first)
	replaced := s.publish(second)
	retired := s.add(format.Entry{Op: format.OpRetire, Target: second.ID()})
	s.add(format.Entry{Op: format.OpRetire, Target: first.ID()}) // which must not put its end off
	s.stands(first, reasons{replaced - 1: "", replaced + 1: attest.BindingRetired})
	s.stands(second, reasons{replaced + 1: "", retired - 1: "", retired + 1: attest.BindingRetired})
}

func TestACertificateFallsWithItsKeyOrItsName(t *testing.T) {
	for _, by := range []string{"id", "key", "name"} {
		t.Run(by, func(t *testing.T) {
			s := begin(t)
			c, other := s.certificate("gateway", 1), s.certificate("other", 1)
			s.publish(c)
			s.publish(other)
			targets := map[string]attest.ID{"id": c.ID(), "key": signer("gateway").KeyID(), "name": format.PrincipalID("gateway")}
			s.add(format.Entry{Op: format.OpRevoke, Target: targets[by], Cutoff: 25})
			s.stands(c, reasons{24: "", 25: attest.Revoked, journal.Now: attest.Revoked})
			s.stands(other, reasons{journal.Now: ""})
		})
	}
}

func TestTheRevocationThatReachesFurthestBackCounts(t *testing.T) {
	for _, cutoffs := range [][]int64{{15, 20}, {20, 15}} {
		s := begin(t)
		c := s.certificate("gateway", 1)
		s.publish(c)
		for _, cutoff := range cutoffs {
			s.add(format.Entry{Op: format.OpRevoke, Target: c.ID(), Cutoff: cutoff})
		}
		s.stands(c, reasons{14: "", 15: attest.Revoked})
	}
}

func TestARestoreVoidsWhatWasSignedForAnotherEpoch(t *testing.T) {
	for _, in := range []func(epoch attest.ID) format.Predicate{
		func(epoch attest.ID) format.Predicate {
			return &format.Action{Epoch: epoch, Tool: "note", Work: format.Default, Arguments: id("arguments"), Nonce: format.Nonce(), Time: start, Signer: id("actor")}
		},
		func(epoch attest.ID) format.Predicate {
			return &format.Decision{
				Epoch: epoch, Action: id("action"), Binding: id("binding"), Work: format.Default, Verdict: format.Admit,
				NotBefore: start, NotAfter: start + 60, Nonce: format.Nonce(), Signer: id("approver"),
			}
		},
		func(epoch attest.ID) format.Predicate {
			return &format.Change{Epoch: epoch, Op: format.OpStop, Target: id("binding"), Work: format.Default, Nonce: format.Nonce(), Signer: id("approver")}
		},
	} {
		s := begin(t)
		c := s.certificate("gateway", 1)
		s.publish(c)
		first := s.add(format.Entry{Op: format.OpRestore, ID: id("first")})
		second := s.add(format.Entry{Op: format.OpRestore, ID: id("second")})
		s.stands(s.sign("anyone", in("")), reasons{first: "", first + 1: attest.VoidedByRestore})
		s.stands(s.sign("anyone", in(id("first"))), reasons{first: attest.VoidedByRestore, first + 1: "", second + 1: attest.VoidedByRestore})
		s.stands(c, reasons{journal.Now: ""})
	}
}

func TestWhatIsNoStatementDoesNotStand(t *testing.T) {
	if begin(t).Stands(attest.New([]byte("{}")), journal.Now) == nil {
		t.Error("it stands")
	}
}
