package cli

import (
	"context"
	"os/exec"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// commitOf returns the commit that a revision names in the repository at dir.
func commitOf(ctx context.Context, dir, revision string) (format.Resource, error) {
	git := exec.CommandContext(ctx, "git", "-C", dir, "rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	var said strings.Builder
	git.Stderr = &said
	out, err := git.Output()
	commit, ok := format.DigestValue("gitCommit", strings.TrimSpace(string(out)))
	if err != nil || !ok {
		return format.Resource{}, attest.BadInput.Errorf("git finds no commit %.80q in %s: %s (%v)", revision, dir, strings.TrimSpace(said.String()), err)
	}
	return format.Resource{Name: revision, Digest: map[string]string{"gitCommit": commit}}, nil
}
