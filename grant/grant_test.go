package grant_test

import (
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/grant"
	"github.com/countersign/countersign/internal/testkit/fixture"
	"github.com/countersign/countersign/revocation"
)

var now = time.Date(2027, 1, 4, 9, 1, 0, 0, time.UTC)

func ExampleCheck() {
	set := fixture.Case("plain.intoto.jsonl") // attest.Parse of a grant, what it rests on, and a journal
	journal, err := revocation.Open(fixture.Pin, set)
	if err != nil {
		log.Fatal(err)
	}
	g, err := grant.Check(journal, set, "gateway", now)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(g.Actor(), "may", g.Tool(), g.Fields()["amount"], "until", g.NotAfter())
	// Output: agent may refund 12.50 until 2027-01-04 09:05:30 +0000 UTC
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		files   []string
		gateway string
		at      time.Time
		want    attest.Reason
	}{
		{[]string{"plain.intoto.jsonl"}, "other", now, attest.GrantAudience},
		{[]string{"plain.intoto.jsonl"}, "gateway", now.Add(5 * time.Minute), attest.GrantWindow},
		{[]string{"plain.intoto.jsonl"}, "gateway", now.Add(-time.Minute), attest.HeadStale},
		{[]string{"plain.intoto.jsonl", "revoked-later.journal.jsonl"}, "gateway", now, attest.Revoked},
		{[]string{"one-of-two.intoto.jsonl"}, "gateway", now, attest.ApprovalMissing},
		{[]string{"grant-dropped.intoto.jsonl"}, "gateway", now, attest.BadInput},
		{[]string{"plain.intoto.jsonl"}, "gateway", now, attest.ArgumentsMismatch},
	} {
		set := fixture.Case(c.files...)
		journal, err := revocation.Open(fixture.Pin, set)
		if err != nil {
			t.Fatal(err)
		}
		g, err := grant.Check(journal, set, c.gateway, c.at)
		if err == nil {
			err = g.CheckArguments([]byte("{}"), make([]byte, 32))
		}
		if attest.ReasonOf(err) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
