package git

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/text/visible"
)

// A change is all that a merge brings to the base branch.
type change struct {
	commits []*commit // oldest first
	tree    string
	result  []file
	size    int
}

type commit struct {
	id      string
	parents []string
	text    string
	files   []file // that it leaves otherwise than the merge does
}

// A file is a patch as it is shown.
type file struct {
	name, text string
	binary     bool
}

// String returns the argument that approvers see.
func (c *change) String() string {
	var b strings.Builder
	for _, k := range c.commits {
		b.WriteString(targets.CommitLine + k.id + "\n" + k.text + joinFiles(k.files))
	}
	return b.String() + targets.ResultLine + c.tree + "\n" + joinFiles(c.result)
}

func joinFiles(files []file) string {
	var b strings.Builder
	for _, f := range files {
		b.WriteString(f.text)
	}
	return b.String()
}

// count refuses a change that is too long to show, since none is ever cut short.
func (c *change) count(text string) error {
	if c.size += len(text); c.size > format.MaxArguments {
		return format.OverLimit("the diff, which approvers must see whole (merge it in parts, or squash it)", format.MaxArguments, "bytes")
	}
	return nil
}

// describe reads what the base gains if head is merged into it, giving tree.
func (w *workspace) describe(ctx context.Context, base, head, tree string) (*change, error) {
	c := &change{tree: tree}
	inResult := map[string]bool{}
	err := w.patches(ctx, "", []string{base, tree}, func(p *patch) error {
		inResult[p.outcome()] = true
		return w.show(ctx, c, &c.result, p)
	})
	if err != nil {
		return nil, err
	}
	if err := w.readCommits(ctx, c, base, head); err != nil {
		return nil, err
	}
	var pairs strings.Builder
	commits, own := map[string]*commit{}, map[string]map[string]bool{}
	for _, k := range c.commits {
		commits[k.id] = k
		fmt.Fprintln(&pairs, strings.Join(append([]string{k.id}, k.parents[:min(1, len(k.parents))]...), " "))
		if len(k.parents) > 1 {
			if own[k.id], err = w.introduced(ctx, k.id); err != nil {
				return nil, err
			}
		}
	}
	return c, w.patches(ctx, pairs.String(), []string{"--stdin", "--root"}, func(p *patch) error {
		k := commits[p.commit]
		if k == nil {
			return w.broken(fmt.Errorf("diff-tree gave a patch of %q, which was not asked for", p.commit))
		}
		// What a merge commit takes from another parent is shown with that parent, or is in the base.
		inherited := len(k.parents) > 1 && p.to != "" && !own[k.id][p.to]
		if inherited || inResult[p.outcome()] {
			return nil
		}
		return w.show(ctx, c, &k.files, p)
	})
}

// show adds a patch to a list. Of a binary file it keeps the size, and any text.
func (w *workspace) show(ctx context.Context, c *change, files *[]file, p *patch) error {
	f := file{name: p.name(), text: p.header + p.whole.String(), binary: p.binary()}
	if f.binary {
		blob := p.to
		if strings.Trim(blob, "0") == "" {
			blob = p.from
		}
		size, err := w.git(ctx, "cat-file", "-s", blob)
		if err != nil {
			return w.broken(err)
		}
		f.text = p.header + targets.BinaryLine + size + " bytes\n"
		if p.readable.Len() > 0 {
			f.text += targets.TextLine + "\n" + p.readable.String()
		}
	}
	*files = append(*files, f)
	return c.count(f.text)
}

// readCommits takes each commit as git stores it, since any header can carry content.
func (w *workspace) readCommits(ctx context.Context, c *change, base, head string) error {
	list, err := w.git(ctx, "rev-list", "--topo-order", "--reverse", "--parents", head, "^"+base, "--")
	if err != nil {
		return w.broken(err)
	}
	var ids strings.Builder
	for line := range strings.Lines(list) {
		words := strings.Fields(line)
		c.commits = append(c.commits, &commit{id: words[0], parents: words[1:]})
		fmt.Fprintln(&ids, words[0])
	}
	cmd := w.command(ctx, "cat-file", "--batch=%(objectsize)")
	cmd.Stdin = strings.NewReader(ids.String())
	objects, err := w.output(cmd)
	if err != nil {
		return w.broken(err)
	}
	for _, k := range c.commits {
		length, rest, _ := strings.Cut(objects, "\n")
		size, err := strconv.Atoi(length)
		if err != nil || size > len(rest) {
			return w.broken(fmt.Errorf("cannot read the commit %s", k.id))
		}
		objects = strings.TrimPrefix(rest[size:], "\n")
		k.text = visible.Indent(visible.Portable(rest[:size]), targets.Indent)
		if !strings.HasSuffix(rest[:size], "\n") {
			k.text += "\\ No newline at end of message\n"
		}
		if err := c.count(k.text); err != nil {
			return err
		}
	}
	return nil
}

// introduced returns the blobs that a merge commit has where none of its parents does.
func (w *workspace) introduced(ctx context.Context, id string) (map[string]bool, error) {
	out, err := w.git(ctx, "diff-tree", "-r", "-c", "--raw", "--no-abbrev", "--no-commit-id", "--ignore-submodules=none", id)
	if err != nil {
		return nil, w.broken(err)
	}
	blobs := map[string]bool{}
	for line := range strings.Lines(out) {
		entry, _, _ := strings.Cut(line, "\t")
		if words := strings.Fields(entry); len(words) > 2 {
			blobs[words[len(words)-2]] = true
		}
	}
	return blobs, nil
}

// shownBy reports whether a diff of the result alone is the true one, and
// hides no content of any file. That version's escapes could be taken for
// text, so the only one allowed is the carriage return that ends a line.
func (c *change) shownBy(diff string) bool {
	shown := map[string]map[string]bool{}
	for _, f := range c.result {
		if f.binary {
			return false
		}
		shown[f.name] = map[string]bool{}
		for line := range strings.Lines(f.text) {
			shown[f.name][line] = true
		}
	}
	for _, k := range c.commits {
		for _, f := range k.files {
			if f.binary || shown[f.name] == nil {
				return false
			}
			_, hunks, _ := strings.Cut(f.text, "\n@@ ")
			for line := range strings.Lines(hunks) {
				if line[0] == '+' && !shown[f.name][line] {
					return false
				}
			}
		}
	}
	text := joinFiles(c.result)
	if strings.Contains(text, "\\r\n") {
		return false
	}
	text = strings.ReplaceAll(text, "<U+000D>\n", "\\r\n")
	return !visible.Hides(text) && diff == strings.ReplaceAll(text, "<U+003C>", "<")
}
