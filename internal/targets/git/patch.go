package git

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/visible"
)

// A patch is the change to one file, in the notation of [visible.Portable].
type patch struct {
	commit         string // that makes it, if git was given several
	header         string
	from, to, mode string // its blobs and its new mode, where the header has them

	whole    strings.Builder // its hunks, as far as the limit
	readable strings.Builder // the text in its changed lines, as far as the limit

	size, nul, noise int // bytes in its hunks: all, NUL, and others that are not text
}

// patches runs git diff-tree, and hands over each file as it is read.
func (w *workspace) patches(ctx context.Context, input string, args []string, each func(*patch) error) error {
	return w.diffTree(ctx, input, args, func(r io.Reader) error { return readPatches(r, format.MaxArguments, each) })
}

func (w *workspace) diffTree(ctx context.Context, input string, args []string, read func(io.Reader) error) error {
	// Without --text, an attribute or one NUL byte in a script would hide all of it.
	cmd := w.command(ctx, slices.Concat([]string{"diff-tree", "-r", "--patch", "--text", "--full-index", "--find-renames", "-l1000",
		"--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}, args)...)
	in, out := io.Pipe()
	defer in.Close()
	cmd.Stdin, cmd.Stdout = strings.NewReader(input), out
	go func() {
		_, err := w.output(cmd)
		if err != nil {
			err = w.broken(err)
		}
		out.CloseWithError(err)
	}()
	return read(in)
}

// readPatches stops collecting a file once it holds more than limit.
func readPatches(r io.Reader, limit int, each func(*patch) error) error {
	var p *patch
	var commit string
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		id := strings.TrimSuffix(line, "\n")
		isFile, isCommit := strings.HasPrefix(line, "diff --git "), len(id) <= 64 && objectID.MatchString(id)
		if p != nil && (isFile || isCommit || line == "") {
			if err := each(p); err != nil {
				return err
			}
			p = nil
		}
		switch {
		case line == "":
			return nil
		case isCommit:
			commit = id
		case p == nil:
			p = &patch{commit: commit, header: visible.Portable(line)}
		case p.size == 0 && !strings.HasPrefix(line, "@@ "):
			p.addHeader(line)
		default:
			p.addLine(line, limit)
		}
	}
}

func (p *patch) addHeader(line string) {
	p.header += visible.Portable(line)
	switch words := strings.Fields(line); {
	case len(words) > 1 && words[0] == "index":
		p.from, p.to, _ = strings.Cut(words[1], "..")
		if len(words) > 2 {
			p.mode = words[2]
		}
	case strings.HasPrefix(line, "new "):
		p.mode = words[len(words)-1]
	}
}

// Random bytes seldom make this many characters of text in a row.
const shortestText = 8

func (p *patch) addLine(line string, limit int) {
	p.size, p.nul = p.size+len(line), p.nul+strings.Count(line, "\x00")
	if p.whole.Len() <= limit {
		p.whole.WriteString(visible.Portable(line))
	}
	mark, content := line[:1], strings.TrimSuffix(line[1:], "\n")
	keep := func(text string) {
		if (mark == "+" || mark == "-") && p.readable.Len() <= limit {
			p.readable.WriteString(mark + visible.Portable(text) + "\n")
		}
	}
	// A NUL does not end a run of text: a shell skips it, and UTF-16 is full of them.
	start, length := 0, 0
	for i, r := range content {
		switch {
		case r == 0:
		case r != utf8.RuneError && (r == '\t' || r == '\r' || !unicode.IsControl(r)):
			length++
		default:
			if length >= shortestText {
				keep(content[start:i])
			}
			_, size := utf8.DecodeRuneInString(content[i:])
			start, length, p.noise = i+size, 0, p.noise+size
		}
	}
	if length >= shortestText || start == 0 && length > 0 {
		keep(content[start:])
	}
}

// binary reports whether nobody could read the hunks, however they were spelled.
func (p *patch) binary() bool { return p.nul > 0 && p.noise > 1024 && 4*(p.nul+p.noise) > p.size }

// name is the line that names the file, before and after.
func (p *patch) name() string {
	line, _, _ := strings.Cut(p.header, "\n")
	return line
}

// outcome is the same for two patches that leave the same thing under one name.
func (p *patch) outcome() string {
	if p.to == "" {
		return p.header
	}
	return p.name() + "\n" + p.to + " " + p.mode
}
