package authority_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// propose has an actor ask for a refund whose order and note have these lengths.
func (o *office) propose(actor string, order, note int) (*api.Status, error) {
	c := testenv.Must(o.opened.Client(o.t.Context(), o.signer(actor)))
	arguments := fmt.Appendf(nil, `{"order":"ord_%s","amount":"1","currency":"EUR","note":%q}`, strings.Repeat("1", order-4), strings.Repeat("n", note))
	return c.Propose(o.t.Context(), o.signer(actor), nil, client.Request{Tool: "payments.refund", Arguments: arguments})
}

func (o *office) overLimit(err error, words string) {
	o.t.Helper()
	if attest.ReasonOf(err) != attest.TooLarge || !strings.Contains(err.Error(), words) {
		o.t.Fatalf("got %v, want a limit on %s", err, words)
	}
}

func TestFieldsHaveALimitAndAQuota(t *testing.T) {
	o := newOffice(t)
	o.overLimit(second(o.propose("agent", format.MaxField+1, 0)), `the field "order"`)
	var last *api.Status
	for range format.MaxPendingFields/format.MaxField - 1 {
		last = testenv.Must(o.propose("agent", format.MaxField, 0))
	}
	o.overLimit(second(o.propose("agent", format.MaxField, 0)), "the fields of the pending actions of agent")
	testenv.Must(o.propose("rival", format.MaxField, 0))
	o.Must("refuse", string(last.Action), "--as", "alice", "--reason", "no", "--yes")
	testenv.Must(o.propose("agent", format.MaxField, 0))
}

func TestArgumentsHaveAQuota(t *testing.T) {
	o := newOffice(t)
	const note = format.MaxArguments - 100
	for range format.MaxPendingArguments / format.MaxArguments {
		testenv.Must(o.propose("rival", 6, note))
	}
	o.overLimit(second(o.propose("rival", 6, 1000)), "the arguments of the pending actions of rival")
	testenv.Must(o.propose("agent", 6, 1000))
}

func TestPendingComesInPages(t *testing.T) {
	o := newOffice(t)
	const proposed = 270
	for range proposed {
		testenv.Must(o.propose("rival", 6, 0))
	}
	session := testenv.Must(o.opened.Embedded(t.Context())).As(o.signer("alice").KeyID())
	if page := testenv.Must(session.PendingPage(t.Context(), new(api.Page))); len(page) >= proposed || api.Next(page) == "" {
		t.Errorf("the first page has %d actions, and goes on at %q", len(page), api.Next(page))
	}
	if _, err := session.PendingPage(t.Context(), &api.Page{After: "x"}); attest.ReasonOf(err) != attest.BadInput {
		t.Errorf("a page after nonsense: %v", err)
	}
	for name, want := range map[string]int{"alice": proposed + 1, "rival": proposed, "agent": 1} {
		var listed []struct {
			Action string `json:"action"`
		}
		o.JSON(&listed, "pending", "--as", name)
		distinct := map[string]bool{}
		for _, l := range listed {
			distinct[l.Action] = true
		}
		if len(listed) != want || len(distinct) != want {
			t.Errorf("%s is shown %d actions, %d of them distinct, want %d", name, len(listed), len(distinct), want)
		}
	}
}
