package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/testkit/clitest"
)

func TestBreakGlassIsOnEveryView(t *testing.T) {
	repo := clitest.NewRepo(t)
	repo.Branch("fix", "fix.txt", "👩‍💻 done ❤️\r\n")
	h := clitest.Init(t, "--approver", "alice", "--approver", "bob", "--approver", "carol", "--repo", repo.Dir)
	h.Publish(fmt.Sprintf(`schema_version: 1
tools:
  - {id: git.merge, target: git.merge}
gatedPermissions:
  - {id: ordinary, version: 1, capabilities: [git.merge], subject: {repo: [%q]}, gate: {mode: accountable-human, threshold: 3}}
  - {id: emergency, version: 1, breakGlass: true, capabilities: [git.merge], subject: {repo: [%[1]q]}, gate: {mode: accountable-human, threshold: 2}}
`, repo.Dir))
	id := strings.TrimSpace(h.Run(repo.Merge("fix")...).Stdout)
	warns := func(want bool, args ...string) {
		t.Helper()
		r := h.Run(args...)
		if out := r.Stdout + r.Stderr; r.Exit != 0 || strings.Contains(strings.ToLower(out), "break-glass") != want {
			t.Errorf("%q should warn: %v. It exits with %d:\n%s", args, want, r.Exit, out)
		}
	}
	if out := h.Must("show", id); strings.Contains(out, "Warning") || !strings.Contains(out, "+👩‍💻 done ❤️↵\n") {
		t.Errorf("emoji and CRLF are shown as:\n%s", out)
	}
	warns(false, "pending")
	warns(true, "approve", id, "--as", "alice", "--binding", "emergency", "--yes")
	warns(true, "pending")
	warns(true, "show", id)
	warns(true, "show", id, "--binding", "ordinary")
	warns(true, "approve", id, "--as", "carol", "--yes")
	warns(true, "approve", id, "--as", "bob", "--binding", "emergency", "--yes")
	warns(true, "show", id, "--binding", "ordinary")
	warns(true, "run", id)
	warns(true, "show", id)
}
