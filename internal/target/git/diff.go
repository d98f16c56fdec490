package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/countersign/countersign/internal/format"
)

// diff returns the whole change from one tree to another, as printable text.
func (w *workspace) diff(ctx context.Context, from, to string) (string, error) {
	// Without --text, one NUL byte in a script would hide all of it.
	cmd := w.command(ctx, "diff-tree", "-r", "--patch", "--text", "--full-index", "--find-renames", "-l1000",
		"--no-ext-diff", "--no-textconv", "--ignore-submodules=none", from, to)
	patch, out := io.Pipe()
	defer patch.Close()
	cmd.Stdout = out
	go func() {
		_, err := w.output(cmd)
		if err != nil {
			err = w.broken(err)
		}
		out.CloseWithError(err)
	}()
	return render(patch, format.MaxArguments)
}

// render reads a patch a file at a time, and holds no more of one than limit.
func render(patch io.Reader, limit int) (string, error) {
	var text strings.Builder
	var file []byte
	r := bufio.NewReader(patch)
	for lineStart := true; ; {
		chunk, err := r.ReadSlice('\n')
		end := errors.Is(err, io.EOF)
		if err != nil && !end && !errors.Is(err, bufio.ErrBufferFull) {
			return "", err
		}
		if lineStart && bytes.HasPrefix(chunk, []byte("diff --git ")) {
			text.WriteString(renderFile(string(file)))
			file = file[:0]
		}
		if len(file) <= limit {
			file = append(file, chunk...)
		}
		if end {
			text.WriteString(renderFile(string(file)))
		}
		if text.Len() > limit {
			return "", format.OverLimit("the diff, which approvers must see whole (merge it in parts)", limit, "bytes")
		}
		if end {
			return text.String(), nil
		}
		lineStart = err == nil
	}
}

// renderFile leaves out content that nobody could read, and says so. The
// header still names the file and both its versions.
func renderFile(patch string) string {
	text := escape(patch)
	header, hunks, _ := strings.Cut(patch, "\n@@ ")
	if len(hunks) > 1024 && strings.Contains(hunks, "\x00") && len(text) > 2*len(patch) {
		return escape(header) + "\nBinary content is not shown.\n"
	}
	return text
}

// escape spells out whatever is not UTF-8, or would move a cursor or
// reorder a line. Tabs and line feeds stay. Actor and gateway must get the same
// bytes, so unlike package visible it uses no table that grows with Unicode.
func escape(text string) string {
	var b strings.Builder
	for text != "" {
		r, n := utf8.DecodeRuneInString(text)
		switch {
		case r == '\r':
			b.WriteString(`\r`)
		case r == '\n', r == '\t':
			b.WriteRune(r)
		case n == 1 && (r == utf8.RuneError || unicode.IsControl(r)):
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case unicode.IsControl(r), r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteString(text[:n])
		}
		text = text[n:]
	}
	return b.String()
}
