package brief

import (
	"fmt"
	"strings"

	"github.com/countersign/countersign/internal/english"
)

// A File is one file's part of a diff. The lines of all files are the whole diff.
type File struct {
	Name           string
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
	Meta    = "meta"   // a mode, a rename, content that is not shown
	Hunk    = "hunk"
	Added   = "added"
	Removed = "removed"
	Context = "context"
)

// parseDiff reads what git writes. A line that it does not know is [Meta].
func parseDiff(patch string) (files []File) {
	var before, after int
	var inHunk bool
	for text := range strings.Lines(patch) {
		l := Line{Kind: Meta, Text: strings.TrimSuffix(text, "\n")}
		names, starts := strings.CutPrefix(l.Text, "diff --git ")
		if starts || files == nil {
			files, inHunk = append(files, File{}), false
		}
		f := &files[len(files)-1]
		switch {
		case starts:
			l.Kind, f.Name = Header, fileName(names)
		case strings.HasPrefix(text, "@@ -"):
			_, second, _ := strings.Cut(text, " +")
			l.Kind, inHunk, before, after = Hunk, true, leadingNumber(text[len("@@ -"):]), leadingNumber(second)
		case !inHunk:
			if isRoutine(l.Text) {
				l.Kind = Header
			}
		case text[0] == '+':
			l.Kind, l.New = Added, after
			after, f.Added = after+1, f.Added+1
		case text[0] == '-':
			l.Kind, l.Old = Removed, before
			before, f.Removed = before+1, f.Removed+1
		case text[0] == ' ':
			l.Kind, l.Old, l.New = Context, before, after
			before, after = before+1, after+1
		}
		f.Lines = append(f.Lines, l)
	}
	return files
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
