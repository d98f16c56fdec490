// Package acceptance tests the embedded home through its commands, against
// real git repositories.
package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// A team needs both alice and bob for a merge.
type team struct {
	*clitest.Home
	t    *testing.T
	repo *clitest.Repo
}

func newTeam(t *testing.T, more ...string) *team {
	t.Parallel()
	repo := clitest.NewRepo(t)
	args := append([]string{"--approver", "alice", "--approver", "bob", "--threshold", "2", "--repo", repo.Dir}, more...)
	return &team{clitest.Init(t, args...), t, repo}
}

func (m *team) propose(branch string) string { return m.Must(m.repo.Merge(branch)...) }

func (m *team) approve(id, who string, more ...string) string {
	m.t.Helper()
	return m.Must(append([]string{"approve", id, "--as", who, "--yes"}, more...)...)
}

func (m *team) approved(branch string) string {
	m.t.Helper()
	id := m.propose(branch)
	m.approve(id, "alice")
	m.approve(id, "bob")
	return id
}

// merged merges a new branch, and returns the path of its packet.
func (m *team) merged(branch string) string {
	m.t.Helper()
	m.repo.Branch(branch, branch+".txt", branch)
	m.Must("run", m.approved(branch), "-o", m.Path(branch+".jsonl"))
	return m.Path(branch + ".jsonl")
}

// stopped checks that run refuses, and leaves the repository alone.
func (m *team) stopped(id string, exit int, reason attest.Reason) string {
	m.t.Helper()
	before := m.repo.Git("for-each-ref")
	message := m.Fails(exit, reason, "run", id)
	if after := m.repo.Git("for-each-ref"); after != before {
		m.t.Errorf("the repository changed from\n%s\nto\n%s", before, after)
	}
	return message
}

func (m *team) verifies(packet string, more ...string) {
	m.t.Helper()
	m.Must(append([]string{"verify", packet, "--root", m.Root}, more...)...)
}

func (m *team) rejects(exit int, reason attest.Reason, packet string, more ...string) {
	m.t.Helper()
	m.Fails(exit, reason, append([]string{"verify", packet, "--root", m.Root}, more...)...)
}

// journal exports a fresh journal with proofs for the packets.
func (m *team) journal(name string, packets ...string) string {
	m.t.Helper()
	m.Must(append([]string{"journal", "export", "-o", m.Path(name)}, packets...)...)
	return m.Path(name)
}

// hook installs a script that the repository runs when it is pushed to.
func (m *team) hook(name, script string) {
	m.t.Helper()
	dir := filepath.Join(m.repo.Dir, ".git", "hooks")
	must(m.t, os.MkdirAll(dir, 0o750))
	must(m.t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
}

func (m *team) editPolicy(replacements ...string) {
	m.t.Helper()
	m.Write("home/policy.yaml", strings.NewReplacer(replacements...).Replace(m.Read("home/policy.yaml")))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func readSet(t *testing.T, path string) *attest.Set {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	set, err := attest.Parse(data)
	must(t, err)
	return set
}

// only returns the one statement of a kind in a set, as a copy that may be changed.
func only[T any](t *testing.T, set *attest.Set) *T {
	t.Helper()
	for e := range set.All() {
		if p, ok := any(format.PredicateOf(e)).(*T); ok {
			return new(*p)
		}
	}
	t.Fatalf("no %T in the set", new(T))
	return nil
}
