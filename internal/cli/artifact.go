package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/english"
)

// artifactFlags adds the flags that say which files a call publishes.
func artifactFlags(c *cobra.Command, o *proposeOptions) {
	f := c.Flags()
	f.Var(shell.Paths(&o.artifacts), "artifact", "a `file` to publish, or a folder of them, whose digests are what gets approved; give it again for more")
	f.StringVar(&o.restOf, "rest-of", "", "keep only the files that the action with this `id` did not publish")
	shell.DigestFlag(c, &o.digest, "the digest to approve, of something that has no file, such as an image")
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
	const most = 20
	for i, s := range subjects {
		if i == most {
			return append(rows, []string{"and", english.Count(len(subjects)-most, "more subject") + ", which --json lists"})
		}
		rows = append(rows, []string{"subject", strings.TrimSpace(strings.Join(format.DigestValues([]format.Resource{s}), " ") + " " + s.Name)})
	}
	return rows
}
