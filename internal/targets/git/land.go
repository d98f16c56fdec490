package git

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// trailer begins the last line of each commit that the gateway makes.
const trailer = "Countersign-Nonce: "

// mostRebased keeps the list of a rebase's commits well within one observed field.
const mostRebased = 250

// land writes the commits that take the branch from BaseCommit to Tree, and
// returns them oldest first.
func (p *Push) land(ctx context.Context, by *committer) ([]string, error) {
	if p.from.Style.method() == MergeCommit {
		date, err := p.mergeDate(ctx, by)
		if err != nil {
			return nil, err
		}
		id, err := p.commit(ctx, by.at(date), p.Tree, []string{p.BaseCommit, p.HeadCommit}, original{author: gatewayName + " " + stamp(date), message: p.from.Title})
		return []string{id}, err
	}
	tree, err := p.git(ctx, "rev-parse", p.BaseCommit+"^{tree}")
	if err != nil {
		return nil, p.broken(err)
	}
	if tree == p.Tree {
		return nil, AlreadyMerged.Errorf("%s already has all that %s changes: there is nothing to do", p.Base, p.Head)
	}
	originals, err := p.originals(ctx)
	if err != nil {
		return nil, err
	}
	if p.from.Style.method() == Rebase {
		return p.rebase(ctx, by, tree, originals)
	}
	id, err := p.commit(ctx, by, p.Tree, []string{p.BaseCommit}, squash(originals, p.from.Reference))
	return []string{id}, err
}

// mergeDate is just after the later parent's if the action fixes the commit, so
// that planning and running make the same bytes.
func (p *Push) mergeDate(ctx context.Context, by *committer) (int64, error) {
	if !p.from.Style.fixesCommit() {
		return by.date, nil
	}
	dates, err := p.git(ctx, "rev-list", "--no-walk", "--no-commit-header", "--format=%ct", p.BaseCommit, p.HeadCommit)
	if err != nil {
		return 0, p.broken(err)
	}
	var latest int64
	for date := range strings.FieldsSeq(dates) {
		if seconds, err := strconv.ParseUint(date, 10, 33); err == nil {
			latest = max(latest, int64(seconds))
		}
	}
	return latest + 1, nil
}

// An original is a commit of the head, in UTF-8.
type original struct {
	id      string
	parents []string
	author  string // with the date
	message string
}

// originals returns the commits that the base lacks, oldest first.
func (p *Push) originals(ctx context.Context) (all []original, _ error) {
	out, err := p.git(ctx, "log", "-z", "--topo-order", "--reverse", "--date=raw", "--format=%H %P%n%an <%ae> %ad%n%B", p.HeadCommit, "^"+p.BaseCommit, "--")
	if err != nil {
		return nil, p.broken(err)
	}
	for entry := range strings.SplitSeq(strings.TrimSuffix(out, "\x00"), "\x00") {
		line, rest, _ := strings.Cut(entry, "\n")
		author, message, _ := strings.Cut(rest, "\n")
		ids := strings.Fields(line)
		if len(ids) == 0 || !objectID.MatchString(ids[0]) {
			return nil, p.broken(fmt.Errorf("cannot read the commits of %s", p.Head))
		}
		all = append(all, original{ids[0], ids[1:], author, strings.TrimSpace(message)})
	}
	return all, nil
}

// squash words one commit for several. The first gives it its author and its
// subject, the others follow as a list, and their authors are credited.
func squash(all []original, reference string) original {
	if own := slices.DeleteFunc(slices.Clone(all), func(o original) bool { return len(o.parents) > 1 }); len(own) > 0 {
		all = own // to have merged the base in is no news
	}
	subject, body, _ := strings.Cut(all[0].message, "\n")
	if reference != "" {
		subject += " (" + reference + ")"
	}
	paragraphs, credits := []string{subject, strings.TrimSpace(body)}, []string{}
	for _, o := range all[1:] {
		paragraphs = append(paragraphs, "* "+o.message)
		credit := "Co-authored-by: " + person(o.author)
		if person(o.author) != person(all[0].author) && !slices.Contains(credits, credit) {
			credits = append(credits, credit)
		}
	}
	paragraphs = slices.DeleteFunc(append(paragraphs, strings.Join(credits, "\n")), func(s string) bool { return s == "" })
	return original{author: all[0].author, message: strings.Join(paragraphs, "\n\n")}
}

// person returns an author without the date.
func person(author string) string { return author[:strings.LastIndex(author, ">")+1] }

// rebase copies each commit onto the base, whose tree it is given. It leaves
// out those that change nothing there.
func (p *Push) rebase(ctx context.Context, by *committer, tree string, originals []original) (copies []string, _ error) {
	if len(originals) > mostRebased {
		return nil, format.OverLimit("a rebase (merge it in parts)", mostRebased, "commits")
	}
	tip := p.BaseCommit
	for _, o := range originals {
		if len(o.parents) != 1 {
			return nil, NotLinear.Errorf("the policy rebases, and %s holds the merge commit %.12s: rebase it onto %s, and propose again", p.Head, o.id, p.Base)
		}
		// Git 2.38 takes no merge base, so it gets our tree as a sibling of the commit.
		ours, err := p.commit(ctx, unsigned(), tree, o.parents, o)
		if err != nil {
			return nil, err
		}
		next, err := p.mergeTrees(ctx, ours, o.id)
		if err != nil {
			return nil, err
		}
		if next == tree {
			continue
		}
		if tip, err = p.commit(ctx, by, next, []string{tip}, o); err != nil {
			return nil, err
		}
		tree, copies = next, append(copies, tip)
	}
	if tree != p.Tree {
		return nil, NotLinear.Errorf("rebasing %s gives other files than merging it, which is what approvers see: rebase it onto %s, and propose again", p.Head, p.Base)
	}
	return copies, nil
}

// commit writes a commit with an original's author and message.
func (p *Push) commit(ctx context.Context, by *committer, tree string, parents []string, like original) (string, error) {
	headers := fmt.Sprintf("tree %s\nparent %s\nauthor %s\ncommitter %s %s\n", tree, strings.Join(parents, "\nparent "), like.author, by.name, stamp(by.date))
	message := "\n" + withTrailer(like.message, trailer+p.from.Nonce)
	signature, err := by.sign(headers+message, len(tree) == 64)
	if err != nil {
		return "", attest.BadInput.Errorf("cannot sign with the signing_key of %s: %v", p.repo, err)
	}
	cmd := p.command(ctx, "hash-object", "-t", "commit", "-w", "--stdin")
	cmd.Stdin = strings.NewReader(headers + signature + message)
	id, err := p.output(cmd)
	if err != nil {
		return "", p.broken(err)
	}
	return id, nil
}

// withTrailer joins a line to a message's trailers, since git reads only the last paragraph as such.
func withTrailer(message, line string) string {
	if i := strings.LastIndex(message, "\n\n"); i >= 0 && trailers.MatchString(message[i+2:]+"\n") {
		return message + "\n" + line + "\n"
	}
	return message + "\n\n" + line + "\n"
}

var trailers = regexp.MustCompile(`^([A-Za-z-]+: .*\n)+$`)

func stamp(date int64) string { return fmt.Sprintf("%d +0000", date) }
