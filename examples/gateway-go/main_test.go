package main

import (
	"maps"
	"slices"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestItRefundsOnceWithNoGatewayService(t *testing.T) {
	team, payments := servicetest.Refunds(t)
	team.Probe.Start()
	t.Setenv("PAYMENTS_TOKEN", targettest.WriteToken)
	id := team.Agent.Must(servicetest.Refund("ord_1")...)
	args := []string{team.Authority.URL, team.Admin.Root, team.Gateway.Home.Path("home/keys/gateway.key"), payments.URL + "/v1/refunds", id}
	for _, want := range []attest.Reason{attest.ApprovalMissing, "", attest.ActionSpent} {
		if err := start(args); attest.ReasonOf(err) != want {
			t.Fatalf("got %v, want %q", err, want)
		}
		if want == attest.ApprovalMissing {
			team.Admin.Must("approve", id, "--as", "alice", "--yes")
		}
	}
	if writes := slices.Collect(maps.Values(payments.Writes())); !slices.Equal(writes, []int{1}) {
		t.Errorf("writes: %v", writes)
	}
	packet := team.Agent.Path("packet.intoto.jsonl")
	team.Agent.Must("export", id, "-o", packet)
	team.Agent.Must("verify", packet, "--root", team.Admin.Root)
}
