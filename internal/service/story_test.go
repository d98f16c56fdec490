package service_test

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/clitest"
	"github.com/countersign/countersign/internal/servicetest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestWholeStoryOverThreeServices(t *testing.T) {
	t.Parallel()
	repo := clitest.NewRepo(t)
	team := servicetest.Start(t, clitest.Init(t, "--repo", repo.Dir))
	agent, alice := team.Agent, team.Join("alice", "approver")
	before := repo.Main()

	id := agent.Must(repo.Merge("feature")...)
	agent.Fails(3, attest.ApprovalMissing, "run", id)
	contains(t, alice.Must("pending"), id[7:19])
	alice.Must("approve", id[7:15], "--yes")
	if repo.Main() != before {
		t.Fatal("main moved before the run")
	}
	packet := agent.Path("packet.intoto.jsonl")
	contains(t, agent.Must("run", id, "-o", packet), "ACKNOWLEDGED  confirmed")
	contains(t, repo.Git("ls-tree", "main"), "feature.txt")
	agent.Fails(1, attest.ActionSpent, "run", id)
	contains(t, clitest.New(t).Must("--json", "verify", packet, "--root", agent.Root), `"verdict":"valid"`, `"process"`)

	agent.Must("recover")
	contains(t, agent.Must("key", "list"), "alice")
	team.Admin.Must("revoke", "alice", "--reason", "retired")
	alice.Fails(1, attest.Revoked, "pending")
	agent.Must("journal", "export", "-o", agent.Path("journal.jsonl"), packet)
	agent.Must("verify", packet, "--root", agent.Root, "--journal", agent.Path("journal.jsonl"))
	for _, s := range []*servicetest.Service{team.Gateway, team.Probe, team.Authority} {
		if exit := s.Stop(); exit != 0 {
			t.Errorf("serve %s exited with %d", s.Args[0], exit)
		}
	}
}
