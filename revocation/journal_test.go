package revocation_test

import (
	"encoding/json"
	"fmt"
	"log"
	"math"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/fixture"
	"github.com/countersign/countersign/revocation"
)

const packet, export = "plain.intoto.jsonl", "revoked-later.journal.jsonl"

func Example() {
	set := fixture.Case(packet, export) // attest.Parse of a packet and a later journal
	journal, err := revocation.Open(fixture.Pin, set)
	if err != nil {
		log.Fatal(err)
	}
	for e := range set.All() {
		if err := journal.Stands(e, math.MaxInt64); err != nil {
			fmt.Println("now:", err)
			fmt.Println("at log entry 12:", journal.Stands(e, 12))
		}
	}
	// Output:
	// now: the key of bob was revoked as compromised on 2027-01-04T09:01:20Z
	// at log entry 12: <nil>
}

func TestExtendNeedsOnlyWhatIsNewAndNeverGoesBack(t *testing.T) {
	old, err := revocation.Open(fixture.Pin, fixture.Case(packet))
	if err != nil {
		t.Fatal(err)
	}
	full, news := fixture.Case(export), new(attest.Set)
	for e := range full.All() {
		news.Add(e)
	}
	if _, err := old.Extend(news); attest.ReasonOf(err) != attest.JournalIncomplete {
		t.Errorf("without the new entry: %v", err)
	}
	format.LinesOf(news).Add(format.LinesOf(full).Encode()[10])
	extended, err := old.Extend(news)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := extended.Extend(fixture.Case(packet)); attest.ReasonOf(err) != attest.JournalRolledBack {
		t.Errorf("going back: %v", err)
	}
	if _, err := extended.Extend(fixture.Case("revoked-since-the-claim.journal.jsonl")); attest.ReasonOf(err) != attest.JournalForked {
		t.Errorf("going sideways: %v", err)
	}
}

// A longer head that comes without its entries may be a fork, so it must not
// displace what is known.
func TestMemoryCannotBeWashedWithACutJournal(t *testing.T) {
	fork, cut := fixture.Case("revoked-for-all-time.journal.jsonl"), new(attest.Set)
	for e := range fork.All() {
		cut.Add(e)
	}
	var memory, reread revocation.Memory
	memory.Remember(fixture.Pin, fixture.Case(export))
	memory.Remember(fixture.Pin, cut)
	data, err := json.Marshal(&memory)
	if err != nil || json.Unmarshal(data, &reread) != nil {
		t.Fatal(err, string(data))
	}
	j, err := revocation.Open(fixture.Pin, fork)
	if err != nil {
		t.Fatal(err)
	}
	if err := reread.Check(j); attest.ReasonOf(err) != attest.JournalForked {
		t.Errorf("the fork: %v", err)
	}
}
