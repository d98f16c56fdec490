package simulation

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
)

// These are histories in which a seed once found a fault, cut down to the moves
// that matter, since any change to the product or the moves gives a seed another history.

// quiet returns a world in which only the test's own moves happen.
func quiet(t *testing.T) *world {
	w := newWorld(t, found(t), scratch(t), 0)
	w.calm = true
	t.Cleanup(func() { _ = w.store.Close() })
	return w
}

// refund tries to refund one order, under a new id each time.
func (w *world) refund(c conduct) {
	a := &action{number: len(w.actions) + 1, order: "ord_1", probed: true, approvers: approvers[:threshold]}
	if w.shop.scripted = &c; w.propose(a) {
		w.actions = append(w.actions, a)
		w.run(a)
	}
}

func TestResumingTakesBackAKeyWhoseRenameWasLost(t *testing.T) {
	w := quiet(t)
	w.without["roll back"] = false
	w.takeCopies()
	for toolOf(w.published.binding.Body, true) == "refund" {
		w.rename()
	}
	w.refund(conducts[0])
	w.rollBack()
	w.resume()
	if w.refund(conducts[0]); len(w.writes) != 1 || !w.writes[0].landed {
		t.Errorf("%s\n\n%d writes", strings.Join(w.events, "\n"), len(w.writes))
	}
}

func TestTheRefusalOfAGatewayThatRemembersFreezesTheLedgerAtOnce(t *testing.T) {
	w := quiet(t)
	w.without["roll back"] = false
	w.takeCopies()
	w.stations = w.stations[:1]
	w.refund(conducts[0])
	w.rollBack()
	w.refund(conducts[0])
	// A second request to show what was lost would leave time for another gateway's claim.
	events := strings.Join(w.events, "\n")
	if w.refund(conducts[0]); strings.Contains(events, "show:") || !strings.Contains(strings.Join(w.events, "\n"), "ledger_frozen") || len(w.writes) != 1 {
		t.Errorf("%s\n\n%d writes", strings.Join(w.events, "\n"), len(w.writes))
	}
}

func TestAnOldDeclineDoesNotFailItsRetry(t *testing.T) {
	w := quiet(t)
	w.refund(conduct{act: (*world).decline, answer: gateway.Acknowledged})
	w.refund(conduct{act: (*world).postpone, answer: gateway.Acknowledged})
	w.refund(conduct{act: (*world).land, answer: gateway.Acknowledged})
	w.settle()
	if err := w.judge(); err != nil || len(w.writes) != 2 || w.book.outcome(w.writes[1]) != format.Confirmed {
		t.Errorf("%s\n\n%d writes: %v", strings.Join(w.events, "\n"), len(w.writes), err)
	}
}
