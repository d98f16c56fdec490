package mcp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/testkit/clitest"
)

// A merger asks for one merge again and again.
type merger struct {
	*desk
	*clitest.Repo
	model  *model
	action string
}

func newMerger(t *testing.T, queue bool) *merger {
	m := &merger{Repo: clitest.NewRepo(t)}
	m.desk = &desk{Home: clitest.Protected(t, "--approver", "alice", "--repo", m.Dir), t: t}
	if queue {
		m.Publish(strings.NewReplacer("target: git.merge", "target: {kind: git.merge, queue: true}", " version: 1", " version: 2").Replace(m.Read("home/policy.yaml")))
	}
	m.model = m.serve(stateless)
	return m
}

func (m *merger) ask() outcome {
	return m.model.call("git.merge", fmt.Sprintf(`{"repo":%q,"base":"main","head":"feature"}`, m.Dir))
}

func (m *merger) push(file, content string) {
	m.Git("switch", "feature")
	m.Commit(file, content)
	m.Git("switch", "main")
}

func (m *merger) wantNew(after string) {
	m.t.Helper()
	got := m.ask().want(m.t, "waiting", attest.ApprovalMissing, "")
	if got.Action == m.action {
		m.t.Fatalf("after %s, it is still the same action", after)
	}
	m.action = got.Action
}

func (m *merger) wantSame(state string, reason attest.Reason) {
	m.t.Helper()
	if got := m.ask().want(m.t, state, reason, ""); got.Action != m.action {
		m.t.Fatalf("it became another action: %+v", got)
	}
}

func TestACallOutlivesItsDeadAction(t *testing.T) {
	t.Parallel()
	m := newMerger(t, false)
	m.wantNew("nothing")
	m.wantSame("waiting", attest.ApprovalMissing)
	m.push("fix", "1")
	m.wantNew("a push while it waited")
	m.approve(m.action)
	m.push("fix", "2")
	m.wantNew("a push once it was approved")
	m.approve(m.action)
	m.Commit("other", "1")
	m.wantNew("the base moved")

	m.Must("refuse", m.action, "--as", "alice", "--yes", "--reason", "not this")
	m.Commit("other", "2")
	m.wantSame("refused", attest.ActionRefused)
	m.push("fix", "3")
	m.wantNew("a push that answers a refusal")

	m.approve(m.action)
	m.wantSame("confirmed", "")
	merged := m.Main()
	if m.wantSame("confirmed", ""); m.Main() != merged {
		t.Error("it was merged twice")
	}
	m.push("fix", "4")
	m.wantNew("a push once it was merged")

	// Someone else runs it, and the caller has yet to hear of that.
	m.approve(m.action)
	m.Must("run", m.action)
	m.push("fix", "5")
	m.wantSame("confirmed", "")
}

func TestAQueuedCallKeepsItsActionUntilItConflicts(t *testing.T) {
	t.Parallel()
	m := newMerger(t, true)
	m.wantNew("nothing")
	m.Commit("other", "1")
	m.wantSame("waiting", attest.ApprovalMissing)
	m.approve(m.action)
	m.Commit("feature.txt", "a rival\n")
	m.ask().want(t, "", git.MergeConflict, "resolve that")
	m.push("feature.txt", "a rival\n")
	m.push("fix", "1")
	m.wantNew("the conflict was resolved")
	m.approve(m.action)
	m.Commit("other", "2")
	m.wantSame("confirmed", "")
}
