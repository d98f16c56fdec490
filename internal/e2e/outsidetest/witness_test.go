package outsidetest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/testkit/witnesstest"
)

// A watched shop has three real witnesses, and a policy that wants two.
type watched struct {
	shop
	witnesses []*witnesstest.Witness
	policy    []string
}

func newWatched(t *testing.T) watched {
	s, text := watched{shop: newShop(t)}, ""
	for _, name := range []string{"w1", "w2", "w3"} {
		w := witnesstest.Start(t, "example.com/"+name)
		s.witnesses, text = append(s.witnesses, w), text+fmt.Sprintf("witness %s %s\n", name, w.Key)
	}
	s.policy = []string{"--witness-policy", s.Write("policy", text+"group most 2 w1 w2 w3\nquorum most\n")}
	s.asks(s.witnesses...)
	s.register()
	return s
}

func (s shop) asks(witnesses ...*witnesstest.Witness) {
	servicetest.Configure(s.t, s.Home, func(c *home.Config) {
		c.Witnesses = nil
		for _, w := range witnesses {
			c.Witnesses = append(c.Witnesses, w.Config)
		}
	})
}

func (s shop) logKey() (origin, key string) {
	var printed map[string]string
	s.JSON(&printed, "journal", "key")
	return printed["origin"], printed["key"]
}

func (s watched) register() {
	origin, key := s.logKey()
	for _, w := range s.witnesses {
		w.Know(origin, key)
	}
}

func (s watched) with(args ...string) []string {
	return slices.Concat(args, []string{"--root", s.Root}, s.policy)
}

func TestPacketsFeedsAndExportsCarryCosignatures(t *testing.T) {
	s := newWatched(t)
	plain, attestation := s.pay("1"), s.Path("app.jsonl")
	s.Must("attest", s.Write("app", "built"), "--type", "slsa", "--predicate", s.Write("p.json", "{}"), "-o", attestation)
	s.Fails(5, attest.WitnessMissing, s.with("verify", plain)...)
	s.Fails(5, attest.WitnessMissing, s.with("attest", "verify", attestation)...)
	id := s.approved("2")
	s.Must(append([]string{"run", id, "--wait", "-o", s.Path("2")}, s.policy...)...)
	s.Says(0, s.with("verify", s.Path("2")), "witnessed by w1, w2, w3", "no later than")

	s.Must(s.with("refresh", plain, attestation, "--from", s.publish())...)
	s.Must(s.with("verify", plain)...)
	s.Must(s.with("attest", "verify", attestation)...)
	_, key := s.logKey()
	if _, err := note.Open([]byte(s.Read("feed/checkpoint")), note.VerifierList(testenv.Must(note.NewVerifier(key)))); err != nil {
		t.Errorf("the feed's checkpoint is no signed note: %v", err)
	}

	s.pay("3")
	s.Must("export", "--dir", s.Path("export"))
	s.Says(0, s.with("audit", s.Path("export")), "witnessed by")
	s.Must("extract", s.Path("export"), id, "-o", s.Path("extracted"))
	s.Must(s.with("verify", s.Path("extracted"))...)
	s.Must("key", "renew")
	s.Must("journal", "export", "-o", s.Path("journal"), plain)
	s.Must(s.with("verify", plain, "--journal", s.Path("journal"))...)

	s.asks(s.witnesses[0])
	s.pay("4")
	s.Must("export", "--dir", s.Path("thin"))
	s.Fails(5, attest.WitnessMissing, s.with("audit", s.Path("thin"))...)
	s.refuses(5, attest.WitnessMissing, plain, s.publish(), s.policy...)
}

func TestOnlyOneOfTwoHistoriesGetsAQuorum(t *testing.T) {
	for name, diverge := range map[string]func(shop){
		"a fork":              func(s shop) { s.pay("only-here") },
		"a hidden revocation": func(s shop) { s.Must("revoke", "alice", "--reason", "compromised", "--all", "--yes") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newWatched(t)
			packet := s.pay("1", s.policy...)
			twin := s.twin()
			// One history goes to two witnesses, and the other to all three.
			s.asks(s.witnesses[:2]...)
			diverge(s.shop)
			s.Must(s.with("refresh", s.Write("told", s.Read("1")), "--from", s.publish())...)
			for i := range 2 { // the second time, it is longer than the other
				twin.Says(5, append([]string{"run", twin.approved(fmt.Sprint("twin", i)), "-o", twin.Path("p")}, s.policy...), "confirmed", "1 of the policy's 3")
				twin.Fails(5, attest.WitnessMissing, s.with("verify", twin.Path("p"))...)
				twin.Says(0, []string{"journal", "publish", twin.Path("feed")}, "w1 did not cosign", "w2 did not cosign", "with 1 cosignature")
				s.refuses(5, attest.WitnessMissing, packet, twin.Path("feed"), s.policy...)
			}
			twin.Says(0, []string{"doctor"}, "the log has forked")
		})
	}
}

// hidingTheLastEntry returns a file under a head that the genuine key signs
// over the same log and journal, with a tree that lacks the journal's last entry.
func hidingTheLastEntry(s shop, path string) *attest.Set {
	set, h := testenv.Must(attest.Parse(testenv.ReadFile(s.t, path))), s.Open()
	whole := testenv.Must(attest.Parse([]byte(s.Must("journal", "export"))))
	head := *testenv.Must(signed.Peek[format.Head](set))
	entries := journal.Trace(format.LinesOf(whole), head.Journal, 0)
	tree := journal.NewTree(entries[:len(entries)-1]...)
	head.State = tree.Hash()
	forged := attest.NewSet(slices.DeleteFunc(slices.Collect(set.All()), func(e *attest.Envelope) bool { return format.KindOf(e) == format.KindHead })...)
	forged.Add(testenv.Must(signed.Sign(&head, h.Named("journal"))))
	format.LinesOf(forged).Proofs, format.LinesOf(forged).Cosigned = format.LinesOf(set).Proofs, format.LinesOf(set).Cosigned
	tree.Prove(forged, func(n int64) []byte { return entries[n].Line })
	return forged
}

func TestOneWitnessedLogHasOneJournal(t *testing.T) {
	s := newWatched(t)
	packet := s.pay("1")
	s.Must("revoke", "alice", "--reason", "compromised", "--all", "--yes")
	s.Must(s.with("refresh", packet, "--from", s.publish())...)
	s.Fails(1, attest.Revoked, s.with("verify", packet)...)
	forged := s.Write("forged", string(hidingTheLastEntry(s.shop, packet).Bytes()))
	s.Says(0, []string{"verify", forged, "--root", s.Root}, "no witness was checked")
	s.Fails(5, attest.WitnessMissing, s.with("verify", forged)...)
}

func TestARotationKeepsTheOriginAndARestoreBeginsANewOne(t *testing.T) {
	s := newWatched(t)
	origin, key := s.logKey()
	kept := s.pay("1", s.policy...)
	s.Must("root", "rotate")
	if again, sameKey := s.logKey(); again != origin || sameKey != key {
		t.Errorf("the rotation made the log %s", sameKey)
	}
	s.Must(s.with("verify", s.pay("2", s.policy...))...)

	restored := watched{s.twin(), s.witnesses, s.policy}
	s.pay("lost", s.policy...)
	restored.Must("ledger", "resume", "--yes")
	restored.Says(0, []string{"doctor"}, "countersign journal key")
	if next, _ := restored.logKey(); !strings.HasPrefix(next, origin+"/") {
		t.Errorf("after a restore the origin is %s", next)
	}
	restored.Says(0, []string{"journal", "publish", restored.Path("feed")}, "does not know this log")
	restored.register()
	restored.Must(s.with("verify", restored.pay("3", s.policy...))...)
	restored.Must(s.with("refresh", kept, "--from", restored.publish())...)
	restored.Must(s.with("verify", kept)...)
}

func TestAServedAuthorityKeepsAFeedAndWaitsForNoWitness(t *testing.T) {
	s := newWatched(t)
	asked, answer := make(chan struct{}), make(chan struct{})
	arrive, answerNow := sync.OnceFunc(func() { close(asked) }), sync.OnceFunc(func() { close(answer) })
	hanging := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrive()
		<-answer
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer hanging.Close()
	defer answerNow()
	s.witnesses[2].URL = hanging.URL
	s.asks(s.witnesses...)
	authority := servicetest.Serve(t, s.Home, "authority", "--feed", s.Path("feed"))

	<-asked
	packet := s.pay("1") // while that witness has yet to answer
	answerNow()
	testenv.Eventually(t, "there is a feed", func() bool { _, err := os.Stat(s.Path("feed/head.jsonl")); return err == nil })
	s.Must(s.with("refresh", packet, "--from", s.Path("feed"), "--wait", "--timeout", "1m")...)
	s.Says(0, s.with("verify", packet), "witnessed by w1, w2:")
	s.Says(0, []string{"doctor"}, "example.com/w3 did not cosign", "example.com/w1 cosigned")

	response := testenv.Must(http.Get(authority.URL + "/metrics")) //nolint:bodyclose // it is closed below
	defer response.Body.Close()
	metrics := string(testenv.Must(io.ReadAll(response.Body)))
	for _, want := range []string{`countersign_witness_up{witness="1"} 1`, `countersign_witness_up{witness="3"} 0`, "countersign_feed_expires_seconds"} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
