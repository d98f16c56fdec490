package cli

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
)

// artifactArguments returns the arguments that bind an action to a file: its
// digest, which is approved, and its path, which only tells the gateway where to look.
func (a *app) artifactArguments(who *home.Who, tool, path string) (pairs []string, _ error) {
	if path == "" {
		return nil, nil
	}
	s, err := a.session(who)
	if err != nil {
		return nil, err
	}
	view, err := s.Directory.Sync(a.ctx)
	if err != nil {
		return nil, err
	}
	fields := map[string]string{"sha256": format.ArtifactField}
	for _, b := range view.InForce() {
		if _, declared := b.Body.Tools[tool].Fields[format.ArtifactSHA512Field]; declared {
			fields["sha512"] = format.ArtifactSHA512Field
		}
	}
	digests, err := a.Artifacts().Digests(a.ctx, path, slices.Collect(maps.Keys(fields))...)
	if err != nil {
		return nil, err
	}
	for algorithm, field := range fields {
		pairs = append(pairs, field+"="+algorithm+":"+digests[algorithm])
	}
	path, err = filepath.Abs(path)
	return append(pairs, "artifact_file="+path), err
}

// sameFile reports whether two paths lead to one file, or would once it is written.
func sameFile(a, b string) bool {
	if a == "-" || b == "-" {
		return false
	}
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || errX == nil && errY == nil && os.SameFile(x, y)
}

// digestFlag adds --digest, in place of --artifact.
func digestFlag(c *cobra.Command, to *string) {
	c.Flags().Var(shell.Parsed(to, "ALG:HEX", func(text string) (string, error) {
		algorithm, digits, _ := strings.Cut(text, ":")
		if value, ok := format.DigestValue(algorithm, digits); ok {
			return value, nil
		}
		return "", attest.BadInput.Errorf("want sha256, sha384, sha512, gitCommit, gitTree or dirHash, a colon, and the whole digest in hex")
	}), "digest", "the artifact's digest, if its file is not at hand")
	c.MarkFlagsMutuallyExclusive("artifact", "digest")
}

func subjectRows(subjects []format.Resource) (rows [][]string) {
	for _, s := range subjects {
		rows = append(rows, []string{"subject", strings.TrimSpace(strings.Join(format.DigestValues([]format.Resource{s}), " ") + " " + s.Name)})
	}
	return rows
}
