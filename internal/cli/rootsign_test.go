package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestRootSignHidesNothingAmongRenewals(t *testing.T) {
	t.Parallel()
	h, offline := clitest.New(t), clitest.New(t)
	key, first := offline.Path("root.key"), h.Path("home/ceremony.jsonl")
	offline.Must("key", "new", "root", "--file", key)
	h.Says(3, []string{"init", "--approver", "alice", "--root-key", offline.Path("root.pub")})
	offline.Must("root", "sign", first, "--key", key, "--yes")
	h.Must("root", "submit", first)
	quarter := h.Path("quarter")
	h.Says(3, []string{"key", "renew", "--until", h.Now().AddDate(0, 10, 0).Format(time.DateOnly), "-o", quarter})
	honest := h.Read("quarter")
	var alice format.Certificate
	for e := range testenv.Must(attest.Parse([]byte(honest))).All() {
		if c, ok := format.PredicateOf(e).(*format.Certificate); ok && c.Principal == "alice" && c.NotBefore > alice.NotBefore {
			alice = *c
		}
	}
	shown := func(files ...string) string {
		return offline.Answer("n\n", append([]string{"root", "sign", "--key", key}, files...)...).Stderr
	}
	if said := shown(quarter); strings.Count(said, "\n") > 12 || !strings.Contains(said, "Renewals of 8 keys") || !strings.Contains(said, "nothing else") {
		t.Errorf("a quarter reads:\n%s", said)
	}

	stranger := keytest.New(format.SchemeEd25519, "stranger")
	for name, edit := range map[string]func(*format.Certificate){
		"another key":     func(c *format.Certificate) { c.Key = stranger.Key },
		"another name":    func(c *format.Certificate) { c.Principal = "mallory" },
		"a group":         func(c *format.Certificate) { c.Groups = []string{"security"} },
		"another custody": func(c *format.Certificate) { c.Ext = format.CustodyProtected.Ext() },
		"a gap":           func(c *format.Certificate) { c.NotBefore, c.NotAfter = c.NotBefore+1e8, c.NotAfter+1e8 },
	} {
		c := alice
		edit(&c)
		set := testenv.Must(attest.Parse([]byte(honest)))
		// Signed by someone else, it must not pass for its own predecessor.
		smuggled := testenv.Must(testenv.Must(signed.Draft(&c)).Sign(stranger))
		set.Add(smuggled)
		said := shown(h.Write("smuggled", string(set.Bytes())))
		if _, rest, _ := strings.Cut(said, "NOT renewals"); !strings.Contains(rest, smuggled.ID().Short()) {
			t.Errorf("%s is hidden:\n%s", name, said)
		}
	}

	offline.Says(2, []string{"root", "sign", "--key", key, "--yes", quarter, h.Path("absent")})
	if h.Read("quarter") != honest {
		t.Error("a file was signed although another could not be read, or the answer was no")
	}
}
