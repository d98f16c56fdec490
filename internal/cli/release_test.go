package cli_test

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
)

func release(id, name string) []string {
	return []string{"release", id, "--as", name, "--reason", name + " rang the bank"}
}

func keyIsTaken(s *clitest.Shop) {
	s.Fails(1, attest.EffectKeyTaken, "propose", "pay", "--arg", "order=1")
}

func TestAReleaseTakesTheGateAndClosesTheClaim(t *testing.T) {
	s := clitest.NewShop(t)
	id := s.Unresolved()
	s.Says(4, []string{"recover"}, "nothing of the effect is there", "countersign release")
	s.Says(3, release(id, "alice"), "1 of the 2 approvals")
	s.Says(0, []string{"show", id}, "unresolved: ", "signed by alice", "1 of the 2 approvals")
	keyIsTaken(s)

	s.Says(0, release(id, "bob"), "Released by alice and bob")
	said := s.Says(0, []string{"recover"}, `released by alice, saying "alice rang the bank", and bob`)
	said += s.Says(0, []string{"show", id}, "released: it was closed by alice and bob", "bob rang the bank", "may be proposed again")
	if strings.Contains(said, "countersign release") {
		t.Errorf("a release is still advised:\n%s", said)
	}
	s.Says(1, release(id, "bob"), "released already")
	retry := s.Unresolved()
	s.Says(0, []string{"show", id}, "since been tried by action "+attest.ID(retry).Short())
}

func TestTheProbeLooksBeforeARelease(t *testing.T) {
	for _, args := range [][]string{{"--as", "alice"}, {"--root"}} {
		s := clitest.NewShop(t)
		id := s.Unresolved()
		s.Show("paid")
		s.Fails(1, attest.EffectConfirmed, append([]string{"release", id}, args...)...)
		keyIsTaken(s)
	}
}

func TestOnlyTheRootReleasesWithoutALook(t *testing.T) {
	s := clitest.NewShop(t)
	id := s.Unresolved()
	s.Show(clitest.Down)
	s.Says(3, release(id, "alice"))
	s.Says(3, release(id, "bob"), "the probe did not answer", "yet to look")
	keyIsTaken(s)
	s.Says(0, []string{"release", id, "--root", "--reason", "the probe is gone"}, "Released by the root")
	s.Says(0, []string{"show", id}, "closed by the root", "the probe is gone")
}

func TestALaterLookCompletesARelease(t *testing.T) {
	for _, command := range []string{"recover", "release"} {
		s := clitest.NewShop(t)
		id := s.Unresolved()
		s.Show(clitest.Down)
		s.Says(3, release(id, "alice"))
		s.Says(3, release(id, "bob"))
		s.Show(clitest.Absent)
		s.Says(0, map[string][]string{"recover": {"recover"}, "release": release(id, "bob")}[command], "eleased by alice")
	}
}

func TestAWriteThatLandsAfterItsReleaseIsTold(t *testing.T) {
	s := clitest.NewShop(t)
	id := s.Unresolved()
	s.Must("release", id, "--root")
	s.Show("paid")
	s.Says(0, []string{"recover"}, "confirmed", "has landed after all")
	s.Says(0, []string{"show", id}, "confirmed: ", "signed by the root", "has landed after all")
	keyIsTaken(s)
}
