//go:build unix

package teamtest

import (
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const day = 24 * time.Hour

// files returns the content of each file at the top of the home.
func (s *shop) files() map[string]string {
	all := map[string]string{}
	for _, e := range testenv.Must(os.ReadDir(s.Dir)) {
		if !e.IsDir() {
			all[e.Name()] = s.Read("home/" + e.Name())
		}
	}
	return all
}

func TestACommandThatReadsChangesNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	id := s.approved()
	s.Must("run", id)
	s.forget()
	before := s.files()
	for _, step := range []time.Duration{6 * day, 14 * day, 365 * day} { // due, lapsed, and long lapsed
		s.Advance(step)
		for _, command := range []string{
			"pending", "show " + id, "export " + id + " -o -", "journal export -o -", "key list", "work show", "doctor",
			"policy diff", "inbox list", "ledger backup -o -", "revoke alice --dry-run",
		} {
			r := s.Run(strings.Fields(command)...)
			if !maps.Equal(before, s.files()) {
				t.Fatalf("%s changed the home: %s", command, r.Stderr)
			}
		}
	}
}

func TestAnIdleHomeRenewsAndAJumpDoesNot(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Advance(40 * day)
	s.works()

	s.Advance(365 * day)
	if r := s.Run("policy", "publish", s.Write("next.yaml", s.policy(2))); r.Exit != 1 || !strings.Contains(r.Stderr, "key renew") {
		t.Errorf("%+v", r)
	}
	s.Fails(1, attest.CertificateExpired, "key", "certify", "alice")
	s.Fails(1, attest.CertificateExpired, "root", "rotate")
	if refusal := s.again(9); refusal.Reason != attest.CertificateExpired {
		t.Errorf("%+v", refusal)
	}
	s.Advance(-365 * day)
	s.works()

	// A process that has been running knows that the home was not idle.
	running := s.Open()
	check(running.Renew(t.Context()))
	s.Advance(10 * day)
	if err := running.Renew(t.Context()); attest.ReasonOf(err) != attest.CertificateExpired {
		t.Errorf("after a jump, renewal gives %v", err)
	}
	s.Must("key", "renew")
	check(running.Renew(t.Context()))
}

func TestTheRootSetsTheClockBack(t *testing.T) {
	t.Parallel()
	for name, jump := range map[string]time.Duration{"within the certificates": 3 * day, "past them": 365 * day} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, "--approver", "bob")
			s.Fails(2, attest.BadInput, "ledger", "set-clock", "--yes")
			s.works()
			expired := s.approved()
			s.Advance(jump)
			s.Must("key", "renew")
			s.works()
			s.Must("revoke", "bob", "--reason", "retired")
			s.Advance(-jump)
			if refusal := s.again(9); !strings.Contains(refusal.Message, "ledger set-clock") {
				t.Fatalf("%+v", refusal)
			}

			s.Fails(2, attest.BadInput, "ledger", "set-clock") // it asks first
			s.Must("ledger", "set-clock", "--yes")
			s.Fails(1, attest.VoidedByRestore, "run", expired)
			s.Fails(1, attest.Revoked, "approve", s.approved(), "--as", "bob", "--yes")
			if refusal := s.again(3); refusal.Reason != attest.EffectKeyTaken {
				t.Errorf("a refund from the wrong time, proposed again: %+v", refusal)
			}
			s.works()
			s.Advance(8 * day) // and renewal is not misled by the certificates of that time
			s.works()
			s.wrote(4)
			if report := s.audits(); !strings.Contains(report, "set the log's time back") {
				t.Error(report)
			}
			// The misdated refund belongs to the period in which the clock was set.
			between := s.Now().Add(-7 * day).Format(time.RFC3339)
			for flag, want := range map[string]string{"--to": "3 confirmed", "--from": "1 confirmed"} {
				if report := s.audits(flag, between); !strings.Contains(report, want) {
					t.Errorf("%s: %s", flag, report)
				}
			}
		})
	}
}
