package brief

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/visible"
)

// A File is one file's part of a diff, or a commit's own text. Its name and its
// lines have been through [visible.Show].
type File struct {
	Name           string
	Commit         bool
	Added, Removed int
	Lines          []Line
}

// A Line is a line of a diff, with its leading mark.
type Line struct {
	Kind     string
	Text     string
	Old, New int // its numbers, or 0
}

// The kinds of line.
const (
	Header  = "header" // says no more than the file's name
	Meta    = "meta"   // a mode, a rename, an author, content that is not shown
	Message = "message"
	Hunk    = "hunk"
	Added   = "added"
	Removed = "removed"
	Context = "context"
)

// describeMerge lays out a merge's diff, and warns of all that it does not show.
func (b *Brief) describeMerge(diff string) {
	if targets.ResultOnly(diff) {
		b.mark(notShown, "The authors and messages of its commits, which version 0.1.0 left out. Have it proposed again to see them.")
		b.Diff = parseDiff(visible.Portable(diff))
		return
	}
	history, result, _ := strings.Cut(diff, "\n"+targets.ResultLine)
	_, result, _ = strings.Cut(result, "\n") // the tree is an argument of its own
	b.History, b.Diff = parseDiff(history), parseDiff(result)
	var missing []string
	for _, f := range slices.Concat(b.Diff, b.History) {
		if what := f.missing(); what != "" && !slices.Contains(missing, what) {
			missing = append(missing, what)
		}
	}
	if len(missing) > 0 {
		b.mark(notShown, strings.Join(missing, "; ")+".")
	}
}

const notShown = "Not shown"

// missing says what of a file's content is not in its lines, or is "".
func (f File) missing() string {
	inLFS := false
	for _, l := range f.Lines {
		if size, ok := strings.CutPrefix(l.Text, targets.BinaryLine); ok {
			return fmt.Sprintf("%s is binary (%s)", f.Name, size)
		}
		if strings.HasPrefix(l.Text, "+Subproject commit ") {
			return f.Name + " is a submodule, whose content is in another repository (size unknown)"
		}
		if size, ok := strings.CutPrefix(l.Text[min(1, len(l.Text)):], "size "); ok && inLFS && l.Kind != Removed {
			return fmt.Sprintf("%s is kept in Git LFS (%d bytes, by its pointer)", f.Name, leadingNumber(size))
		}
		inLFS = inLFS || strings.HasPrefix(l.Text, "+oid sha256:")
	}
	return ""
}

// parseDiff reads patches and commits. A line that it does not know is [Meta].
func parseDiff(patch string) (files []File) {
	var before, after int
	var inBody, numbered bool
	for text := range strings.Lines(patch) {
		text = strings.TrimSuffix(text, "\n")
		l := Line{Kind: Meta}
		names, isFile := strings.CutPrefix(text, "diff --git ")
		id, isCommit := strings.CutPrefix(text, targets.CommitLine)
		if isFile || isCommit || files == nil {
			files, inBody = append(files, File{Commit: isCommit}), false
		}
		f, mark := &files[len(files)-1], ""
		switch {
		case isFile:
			l.Kind, f.Name = Header, visible.Show(fileName(names))
		case isCommit:
			l.Kind, f.Name = Header, visible.Show(fmt.Sprintf("commit %.12s", id))
		case f.Commit && strings.HasPrefix(text, targets.Indent):
			mark = targets.Indent
			inBody = inBody || text == targets.Indent
			if inBody {
				l.Kind = Message
			} else if objectLine.MatchString(text) {
				l.Kind = Header
			}
		case text == targets.TextLine:
			l.Kind, inBody, numbered = Hunk, true, false
		case strings.HasPrefix(text, "@@ -"):
			_, second, _ := strings.Cut(text, " +")
			l.Kind, inBody, numbered, before, after = Hunk, true, true, leadingNumber(text[len("@@ -"):]), leadingNumber(second)
		case !inBody:
			if isRoutine(text) {
				l.Kind = Header
			}
			text += modeInWords(text)
		case strings.HasPrefix(text, "+"):
			l.Kind, l.New, mark = Added, after, "+"
			after, f.Added = after+1, f.Added+1
		case strings.HasPrefix(text, "-"):
			l.Kind, l.Old, mark = Removed, before, "-"
			before, f.Removed = before+1, f.Removed+1
		case strings.HasPrefix(text, " "):
			l.Kind, l.Old, l.New, mark = Context, before, after, " "
			before, after = before+1, after+1
		}
		if !numbered {
			l.Old, l.New = 0, 0
		}
		l.Text = mark + visible.Show(text[len(mark):])
		f.Lines = append(f.Lines, l)
	}
	return files
}

var (
	objectLine = regexp.MustCompile(`^ +(tree|parent) [0-9a-f]{40,64}$`)
	modeLine   = regexp.MustCompile(`^(?:index \S+|(?:old|new|new file|deleted file) mode) (\d{6})$`)
	modes      = map[string]string{"100755": " (executable)", "120000": " (symbolic link)", "160000": " (submodule)"}
)

func modeInWords(header string) string {
	if m := modeLine.FindStringSubmatch(header); m != nil {
		return modes[m[1]]
	}
	return ""
}

// isRoutine is false for the index line of a link, a submodule or a program,
// since nothing else would say that the file is one.
func isRoutine(header string) bool {
	index, isIndex := strings.CutPrefix(header, "index ")
	_, mode, _ := strings.Cut(index, " ")
	return isIndex && (mode == "" || mode == "100644") || strings.HasPrefix(header, "--- ") || strings.HasPrefix(header, "+++ ")
}

// fileName returns NAME for "a/NAME b/NAME", and anything else as it is.
func fileName(names string) string {
	if name := strings.TrimPrefix(names[:len(names)/2], "a/"); names == "a/"+name+" b/"+name {
		return name
	}
	return names
}

func leadingNumber(text string) (n int) {
	_, _ = fmt.Sscanf(text, "%d", &n) // without one, lines count from 0
	return n
}

// Stat sums up a diff.
func (b *Brief) Stat() string {
	var added, removed int
	for _, f := range b.Diff {
		added, removed = added+f.Added, removed+f.Removed
	}
	return fmt.Sprintf("%s, %s added, %d removed", english.Count(len(b.Diff), "file"), english.Count(added, "line"), removed)
}

// HistoryStat sums up the commits.
func (b *Brief) HistoryStat() string {
	commits := 0
	for _, f := range b.History {
		if f.Commit {
			commits++
		}
	}
	text := english.Count(commits, "commit")
	if others := len(b.History) - commits; others > 0 {
		text += ", with " + english.Count(others, "change") + " that the result does not hold"
	}
	return text
}
