package outsidetest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/feed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestAPacketIsSmallAndTellsOfNobodyElse(t *testing.T) {
	s := newShop(t)
	s.Crowd("stranger", format.RoleActor, 150)
	if !testenv.Race {
		s.Must("key", "renew", "--until", s.Now().AddDate(0, 3, 0).Format(time.DateOnly))
	}
	s.Must("revoke", "stranger-7", "--reason", "compromised", "--yes")
	id := s.approved("1")
	s.Must("run", id, "-o", s.Path("run"))
	s.Must("export", "--dir", s.Path("export"))
	s.Must("extract", s.Path("export"), id, "-o", s.Path("extracted"))
	s.Write("refreshed", s.Read("run"))
	s.Must("refresh", s.Path("refreshed"), "--from", s.publish(), "--root", s.Root)

	var keys []struct {
		Principal   string `json:"principal"`
		Key         string `json:"key"`
		Certificate string `json:"certificate"`
	}
	if s.JSON(&keys, "key", "list"); len(keys) < 150 {
		t.Fatalf("there are %d keys", len(keys))
	}
	for _, name := range []string{"run", "extracted", "refreshed"} {
		s.Says(0, []string{"verify", s.Path(name), "--root", s.Root}, "no witness was checked")
		text := s.Read(name)
		if len(text) > 64_000 {
			t.Errorf("the packet from %s has %d bytes", name, len(text))
		}
		for e := range testenv.Must(attest.Parse([]byte(text))).All() {
			text += string(format.Bytes(e))
		}
		for _, k := range keys {
			for _, secret := range []string{k.Principal, k.Key, k.Certificate, string(format.PrincipalID(k.Principal))} {
				if strings.HasPrefix(k.Principal, "stranger") && strings.Contains(text, secret) {
					t.Fatalf("the packet from %s tells of %s", name, k.Principal)
				}
			}
		}
	}
}

func TestAStrangerRefreshesAYearOldPacketFromAFileServer(t *testing.T) {
	s := newShop(t)
	packet, attestation := s.pay("1"), s.Path("app.jsonl")
	s.Write("1", "\ufeff"+strings.ReplaceAll(s.Read("1"), "\n", "\r\n")+`{"somebody": "else's"}`)
	s.Must("attest", s.Write("app", "built"), "--type", "slsa", "--predicate", s.Write("p.json", "{}"), "-o", attestation)
	s.Age(78)
	server := httptest.NewServer(http.FileServer(http.Dir(s.publish())))
	defer server.Close()

	stranger := clitest.New(t) // who has no home
	stranger.Advance(time.Until(s.Now()))
	checks := [][]string{{"verify", packet, "--root", s.Root}, {"attest", "verify", attestation, "--root", s.Root}}
	refresh := []string{"refresh", packet, attestation, "--from", server.URL, "--root", s.Root}
	for _, check := range checks {
		stranger.Says(5, check, "countersign refresh")
	}
	stranger.Must(refresh...)
	for _, check := range checks {
		stranger.Must(check...)
	}
	if !strings.Contains(s.Read("1"), `{"somebody":"else's"}`) {
		t.Error("another program's line was lost")
	}

	s.Must("revoke", "agent", "--reason", "compromised", "--all", "--yes")
	s.publish()
	stranger.Says(0, refresh, "does not verify", "revoked")
	for _, check := range checks {
		stranger.Fails(1, attest.Revoked, check...)
	}
}

func TestRefreshRefusesAFeedThatIsOlderOrForks(t *testing.T) {
	s := newShop(t)
	first := s.pay("1")
	twin, older := s.twin(), s.publish()
	second := s.pay("2")
	s.refuses(5, attest.LogRolledBack, second, older)
	s.refuses(5, attest.LogRolledBack, second, older, "--wait", "--timeout", "1s")

	twin.pay("3")
	twin.pay("4")
	s.refuses(1, attest.LogRewritten, second, twin.publish())
	s.Must("refresh", first, "--from", twin.Path("feed"), "--root", s.Root) // both histories have it

	other := clitest.Init(t)
	other.Must("journal", "publish", other.Path("feed"))
	s.refuses(1, attest.RootMismatch, second, other.Path("feed"))
	s.refuses(2, attest.NotFound, second, s.Path("nowhere"))
	s.refuses(2, attest.BadInput, s.Write("junk", "{}"), older)
	other.Fails(2, attest.BadInput, "journal", "publish", older)

	// Nor does a publisher overwrite one history with another.
	s.pay("5")
	s.Fails(1, attest.LogRewritten, "journal", "publish", twin.Path("feed"))
}

func TestRefreshChecksEveryFileThatItFetches(t *testing.T) {
	s := newShop(t)
	packet := s.pay("1")
	s.Must("revoke", "alice", "--reason", "compromised", "--all", "--yes")
	published := s.publish()
	for name, content := range files(t, published) {
		if name == ".lock" {
			continue
		}
		flipped := []byte(content)
		flipped[len(flipped)-5] ^= 1
		for _, damaged := range []string{"", content[:len(content)-40], string(flipped)} {
			dir := filepath.Join(t.TempDir(), "feed")
			copyTree(t, published, dir)
			if err := os.WriteFile(filepath.Join(dir, name), []byte(damaged), 0o600); err != nil {
				t.Fatal(err)
			}
			before := s.Read("1")
			if r := s.Run("refresh", packet, "--from", dir, "--root", s.Root); r.Exit == 0 || s.Read("1") != before {
				t.Fatalf("with %s damaged: %+v", name, r)
			}
		}
	}
}

// An insider signs a head whose tree leaves out a revocation that the journal has.
func TestRefreshRefusesAHeadThatMisstatesItsJournal(t *testing.T) {
	s := newShop(t)
	packet := s.pay("1")
	s.Must("revoke", "alice", "--reason", "compromised", "--all", "--yes")
	published := s.publish()
	s.Write("feed/"+feed.HeadFile, string(hidingTheLastEntry(s, filepath.Join(published, feed.HeadFile)).Bytes()))
	s.refuses(1, attest.JournalForked, packet, published)
}

func TestPublishingWritesOnlyWhatIsNewAndNoContent(t *testing.T) {
	s := newShop(t)
	packet := s.pay("CANARY")
	s.Crowd("early", format.RoleActor, 300)
	dir := s.publish()
	before, long := files(t, dir), time.Now().Add(-time.Hour)
	for name := range before {
		if err := os.Chtimes(filepath.Join(dir, name), long, long); err != nil {
			t.Fatal(err)
		}
	}
	s.Crowd("late", format.RoleActor, 300)
	s.publish()
	after := files(t, dir)
	for name, content := range after {
		if strings.Contains(content, "CANARY") || strings.Contains(content, "early-") {
			t.Errorf("%s holds a field or a name", name)
		}
		if _, old := before[name]; old && name != feed.HeadFile && testenv.Must(os.Stat(filepath.Join(dir, name))).ModTime().After(long.Add(time.Minute)) {
			t.Errorf("%s was written again", name)
		}
	}
	if len(after["tile/0/001"]) != 256*32 || len(after["tile/1/000.p/2"]) != 2*32 || strings.Count(after["journal/001"], "\n") != 256 {
		t.Errorf("the tiles are not laid out as C2SP says")
	}
	// A reader who fetched the head before all this still finds what it needs.
	s.Write("feed/"+feed.HeadFile, before[feed.HeadFile])
	s.Must("refresh", packet, "--from", dir, "--root", s.Root)
	s.Must("verify", packet, "--root", s.Root)
}

func TestAStateFollowsAFeedWhereAPacketCannotReach(t *testing.T) {
	s := newShop(t)
	state := []string{"--root", s.Root, "--state", s.Path("state")}
	verify := func(packet string) []string { return append([]string{"verify", packet}, state...) }
	twin := s.twin()
	s.Must("revoke", "doctrine", "--reason", "retired", "--yes")
	s.Must(verify(s.pay("1"))...)
	twin.Crowd("few", format.RoleActor, 3)
	s.Fails(1, attest.JournalForked, verify(twin.pay("2"))...)
	s.refuses(1, attest.JournalForked, twin.Path("2"), twin.publish(), "--state", s.Path("state"))

	s.Crowd("many", format.RoleActor, 200)
	packet := s.pay("3")
	s.Fails(5, attest.JournalIncomplete, verify(packet)...)
	s.Must(append([]string{"refresh", packet, "--from", s.publish()}, state...)...)
	s.Must(verify(packet)...)
}

func TestResumingTakesBackWhatAFeedShowsAndAPacketCannot(t *testing.T) {
	s := newShop(t)
	kept, restored := s.pay("1"), s.twin()
	s.Must("revoke", "doctrine", "--reason", "compromised", "--yes")
	lost, published := s.pay("2"), s.publish()
	restored.Fails(5, attest.JournalIncomplete, "ledger", "resume", "--yes", "--from", lost)
	restored.Says(0, []string{"ledger", "resume", "--yes", "--from", lost, "--from", published}, "the revocation of doctrine")

	restored.pay("3")
	restored.Must("journal", "publish", published)
	s.Must("refresh", kept, "--from", published, "--root", s.Root)
	s.Must("verify", kept, "--root", s.Root)
	s.refuses(1, attest.LogRewritten, lost, published)
	s.Fails(1, attest.LedgerRolledBack, "journal", "publish", published)
}
