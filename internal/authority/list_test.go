package authority

import (
	"strconv"
	"testing"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/format"
)

func TestAPageThatFindsNothingStillEnds(t *testing.T) {
	var read int
	rows := func(yield func(ledger.Action) bool) {
		for read < 10*scanActions && yield(ledger.Action{ID: format.Sum([]byte(strconv.Itoa(read))), Actor: "agent", Since: 1}) {
			read++
		}
	}
	page, err := new(tx).page(rows, search{Filter: &api.Filter{Actor: "another"}}, 0)
	if err != nil || len(page.Actions) > 0 || read != scanActions {
		t.Fatalf("after %d rows: %v, %v", read, page, err)
	}
	if after, err := parsePlace(page.Next); err != nil || after.ID != format.Sum([]byte(strconv.Itoa(read-1))) {
		t.Errorf("it goes on at %q: %v", page.Next, err)
	}
}
