package service_test

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"testing"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

var counters = regexp.MustCompile(`(?m)^countersign_(?:ledger_(turns)_total|requests_total\{.*route="(\w+)".*\}) (\d+)$`)

// counts returns the turns of the ledger's lock, and the requests by route, in all three services.
func counts(t *testing.T, team *servicetest.Team) map[string]int {
	all := map[string]int{}
	for _, s := range []*servicetest.Service{team.Authority, team.Gateway, team.Probe} {
		for _, m := range counters.FindAllStringSubmatch(get(t, s.URL+"/metrics"), -1) {
			all[m[1]+m[2]] += testenv.Must(strconv.Atoi(m[3]))
		}
	}
	return all
}

func TestAnActionTakesSixRequestsAndThreeTurns(t *testing.T) {
	t.Parallel()
	team, _ := refunds(t)
	team.Admin.Must("approve", "--standing", "--as", "alice", "--yes")
	h, ctx := team.Agent.Open(), t.Context()
	key := testenv.Must(h.Identity(ctx, home.Who{Role: format.RoleActor}))
	actor, gateway := testenv.Must(h.Client(ctx, key)), testenv.Must(h.Gateway(ctx, key, "gateway"))
	var status *api.Status
	want := map[string]int{"propose": 1, "run": 1, "grant": 1, "claim": 1, "observe": 1, "seal": 1, "turns": 3}
	var took map[string]int
	// The first action learns the journal, and any may coincide with a service's own rounds.
	for order := 0; order < 20 && !maps.Equal(took, want); order++ {
		before := counts(t, team)
		arguments := fmt.Appendf(nil, `{"order":"ord_%d","amount":"1","currency":"EUR","note":""}`, order)
		status = testenv.Must(actor.Propose(ctx, key, gateway, client.Request{Tool: "payments.refund", Arguments: arguments}))
		check(t, testenv.Must(gateway.Run(ctx, status.Action)).Err())
		took = counts(t, team)
		for name, n := range before {
			if took[name] -= n; took[name] == 0 {
				delete(took, name)
			}
		}
	}
	if !maps.Equal(took, want) {
		t.Errorf("an action took %v", took)
	}

	// What a client has kept never outlasts a change.
	team.Admin.Must("revoke", "agent", "--reason", "compromised")
	_, err := gateway.Run(ctx, status.Action)
	wantReason(t, "a run by a revoked actor", err, "revoked")
}
