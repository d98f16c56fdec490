package gpptest

import (
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestWorkAndStandingDecisionsFromJoinedHomes(t *testing.T) {
	services := servicetest.Start(t, newTeam(t, staged).Home)
	actor := &team{Home: services.Agent, t: t}
	carol, dave := services.Join("carol", "approver"), services.Join("dave", "approver")

	carol.Must("work", "open", "team/w#1")
	id := actor.stuck(attest.ApprovalMissing, "team/w#1")
	carol.Must("approve", "--yes", id)
	dave.Must("approve", "--yes", id)
	mentions(t, actor.do("work advance team/w#1"), "stage build")

	decision := carol.Must("approve", "--standing", "--yes", "--work", "team/w#1")
	a := actor.agent("agent").in("team/w#1")
	a.call("note", "topic=a").admitted()
	mentions(t, dave.Must("work", "show", "team/w#1"), "carol admits every tool by agent", "used 1")
	carol.Must("revoke", decision, "--reason", "withdrawn", "--as", "carol")
	a.call("note", "topic=a").waits(attest.Revoked)
}
