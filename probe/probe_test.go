package probe_test

import (
	"fmt"
	"log"
	"maps"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/fixture"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/keys"
	"github.com/countersign/countersign/probe"
	"github.com/countersign/countersign/revocation"
)

var now = time.Date(2027, 1, 4, 9, 1, 0, 0, time.UTC)

// asked returns a journal, a request, and a principal's certificate.
func asked(principal string) (*revocation.Journal, *attest.Set, *keys.Certificate) {
	set := fixture.Case("plain.intoto.jsonl")
	journal, err := revocation.Open(fixture.Pin, set)
	if err != nil {
		log.Fatal(err)
	}
	for e := range set.All() {
		if c, err := journal.Roots().Certificate(set, e.ID()); err == nil && c.Principal() == principal {
			return journal, set, c
		}
	}
	panic("no certificate for " + principal)
}

func ExampleOpen() {
	journal, set, certificate := asked("probe")
	request, err := probe.Open(journal, set, certificate, now)
	if err != nil {
		log.Fatal(err)
	}
	query := request.Query()
	fmt.Println("look for the", query.Tool, "of", query.Fields["order"])
	// Output: look for the refund of eu/1042
}

func TestOnlyAnUnexpiredRequestForThisProbeOpens(t *testing.T) {
	journal, set, gateway := asked("gateway")
	if _, err := probe.Open(journal, set, gateway, now); attest.ReasonOf(err) != attest.ProbeNotSeparate {
		t.Errorf("for another principal: %v", err)
	}
	journal, set, certificate := asked("probe")
	if _, err := probe.Open(journal, set, certificate, now.Add(5*time.Minute)); attest.ReasonOf(err) != attest.ProbeWindow {
		t.Errorf("expired: %v", err)
	}
}

func TestOnlyExpectedFieldsArePublished(t *testing.T) {
	journal, set, certificate := asked("probe")
	request, err := probe.Open(journal, set, certificate, now)
	if err != nil {
		t.Fatal(err)
	}
	reading := &probe.Reading{Fields: map[string]string{"status": "paid", "card": "4111"}, Raw: []byte("the reply")}
	e, salt, err := request.Observe(reading, keytest.New(format.SchemeEd25519, "probe"), format.Process, now)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := journal.Roots().Signer(set, e); err != nil {
		t.Fatal(err)
	}
	o := format.PredicateOf(e).(*format.Observation)
	if !maps.Equal(o.Fields, map[string]string{"status": "paid"}) || !(format.Opening{Data: reading.Raw, Salt: salt}).Opens(o.Reply) {
		t.Errorf("the observation is %+v", o)
	}
}
