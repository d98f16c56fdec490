package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/target"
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
	text := target.Printable(patch)
	header, hunks, _ := strings.Cut(patch, "\n@@ ")
	if len(hunks) > 1024 && strings.Contains(hunks, "\x00") && len(text) > 2*len(patch) {
		return target.Printable(header) + "\nBinary content is not shown.\n"
	}
	return text
}
