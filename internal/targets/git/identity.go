package git

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/format"
)

// changeOf names what a line of commits does, whichever base they are on. The
// plan, the gateway and the probe all use it, and the probe needs nothing for it
// but the branch.
func (w *workspace) changeOf(ctx context.Context, commits []string) (string, error) {
	var parts []string
	for _, id := range commits {
		part, err := w.identify(ctx, id)
		if err != nil {
			return "", err
		}
		parts = append(parts, part)
	}
	return string(format.SumStrings(parts)), nil
}

// identify digests a commit's author, its message, its parents after the first,
// and its patch against the first.
func (w *workspace) identify(ctx context.Context, id string) (string, error) {
	text, err := w.git(ctx, "cat-file", "commit", id)
	if err != nil {
		return "", w.broken(err)
	}
	headers, message, _ := strings.Cut(text, "\n\n")
	var parents, parts []string
	for line := range strings.SplitSeq(headers, "\n") {
		switch name, value, _ := strings.Cut(line, " "); name {
		case "parent":
			parents = append(parents, value)
		case "author":
			parts = append(parts, "author "+person(value))
		case "tree", "committer", "gpgsig", "gpgsig-sha256", "": // the last is a signature's further line
		default:
			parts = append(parts, line)
		}
	}
	if len(parents) == 0 {
		return "", nil // it is on no base, and so is no merge
	}
	patch := sha256.New()
	err = w.diffTree(ctx, "", []string{parents[0], id}, func(r io.Reader) error { return copyPlaceless(patch, r) })
	if err != nil {
		return "", err
	}
	parts = append(parts, strings.Join(parents[1:], " "), fmt.Sprintf("%x", sha256.Sum256([]byte(message))), fmt.Sprintf("%x", patch.Sum(nil)))
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\n")))), nil
}

// copyPlaceless copies a patch without what depends on the rest of each file:
// line numbers, blob ids and similarity. Every line of content begins with a
// mark, and is kept byte for byte, as are context, headings, names and modes.
func copyPlaceless(w io.Writer, r io.Reader) error {
	for lines := bufio.NewReader(r); ; {
		line, readErr := lines.ReadString('\n')
		switch {
		case strings.HasPrefix(line, "similarity index "):
			line = ""
		case strings.HasPrefix(line, "index "):
			_, mode, _ := strings.Cut(line[len("index "):], " ")
			line = "index " + strings.TrimSpace(mode) + "\n"
		case strings.HasPrefix(line, "@@ "):
			_, heading, _ := strings.Cut(line[len("@@ "):], "@@")
			line = "@@" + heading
		}
		if _, err := io.WriteString(w, line); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}

// findChange looks in a branch for commits that bear an action's nonce and make
// its change. It returns the fields that a probe observes, or none.
func (w *workspace) findChange(ctx context.Context, tip string, fields map[string]string) (map[string]string, error) {
	// The base that was read is missing only if the branch has been rewritten.
	out, err := w.git(ctx, "rev-list", "--ignore-missing", "--parents", "--topo-order", "--reverse", "--fixed-strings", "--grep="+trailer+fields["nonce"], tip, "^"+fields["base_commit"], "--")
	if err != nil {
		return nil, w.broken(err)
	}
	// A run is a line of such commits, each on the one before.
	type run struct {
		onto           string
		commits, parts []string
	}
	endingIn := map[string]run{}
	for line := range strings.Lines(out) {
		ids := strings.Fields(line)
		if len(ids) < 2 {
			continue
		}
		part, err := w.identify(ctx, ids[0])
		if err != nil {
			return nil, err
		}
		before := endingIn[ids[1]]
		r := run{cmp.Or(before.onto, ids[1]), append(slices.Clip(before.commits), ids[0]), append(slices.Clip(before.parts), part)}
		if change := string(format.SumStrings(r.parts)); change == fields["change"] {
			return map[string]string{"change": change, format.MergedOnto: r.onto, format.MergedAs: strings.Join(r.commits, " ")}, nil
		}
		endingIn[ids[0]] = r
	}
	return map[string]string{}, nil
}
