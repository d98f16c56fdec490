// Package zipped reads a zip that somebody else made, in place. Nothing is
// unpacked to disk, and docs/export-format.md states what is refused.
package zipped

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// ErrNotZip is for a file with no list of members at its end.
var ErrNotZip = errors.New("it is not a zip, or was cut short")

// Open returns the files of a zip. It first reads them all through, so that
// damage on the way is never taken for evidence that was altered.
func Open(ctx context.Context, r io.ReaderAt, size int64) (fs.FS, error) {
	metered := &meter{r, format.MaxZipDirectory}
	z, err := zip.NewReader(metered, size)
	switch {
	case errors.Is(err, zip.ErrFormat), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, ErrNotZip
	case err != nil && !errors.Is(err, zip.ErrInsecurePath): // names are judged below, whatever GODEBUG says
		return nil, err
	}
	metered.left = unmetered
	if err := checkSizes(z.File, size); err != nil {
		return nil, err
	}
	if z.File, err = rename(z.File); err != nil {
		return nil, err
	}
	for _, f := range z.File {
		if err := readThrough(ctx, f); err != nil {
			return nil, err
		}
	}
	return z, nil
}

// A meter bounds the list of members, which package zip takes into memory whole.
type meter struct {
	r    io.ReaderAt
	left int64
}

const unmetered = math.MaxInt64

func (m *meter) ReadAt(p []byte, offset int64) (int, error) {
	if m.left != unmetered {
		if m.left -= int64(len(p)); m.left < 0 {
			return 0, tooLarge("its list of files takes over %d MiB", format.MaxZipDirectory>>20)
		}
	}
	return m.r.ReadAt(p, offset)
}

func tooLarge(what string, args ...any) error {
	return attest.TooLarge.Errorf(what+", which is the limit for a zip: an export that large must come as a folder", args...)
}

// checkSizes goes by what each member declares. Package zip yields no byte beyond that.
func checkSizes(files []*zip.File, size int64) error {
	packed := uint64(size) //nolint:gosec // package zip has refused a negative size
	limit := min(max(min(packed, format.MaxZipUnpacked)*format.MaxZipRatio, format.ZipAllowance), format.MaxZipUnpacked)
	unpacked := limit
	for _, f := range files {
		if f.UncompressedSize64 > unpacked {
			return tooLarge("it unpacks to over %d MiB", limit>>20)
		}
		if f.CompressedSize64 > packed {
			return attest.BadInput.Errorf("its files overlap, or are larger than the zip: ask for it again")
		}
		unpacked, packed = unpacked-f.UncompressedSize64, packed-f.CompressedSize64
	}
	return nil
}

// rename gives each member its name as a path, and refuses those that another
// program would unpack elsewhere, or over one another.
func rename(files []*zip.File) (kept []*zip.File, _ error) {
	seen := names{}
	for _, f := range files {
		if len(f.Name) > format.MaxZipName {
			return nil, tooLarge("a name in it has over %d bytes", format.MaxZipName)
		}
		name, folder := strings.CutSuffix(slashed(f.Name), "/")
		folder = folder || f.Mode().IsDir()
		if name == "." && folder {
			continue
		}
		name = strings.TrimPrefix(name, "./")
		if !fs.ValidPath(name) || name == "." || strings.Index(name, ":") == 1 || strings.Contains(name, "\x00") {
			return nil, attest.BadInput.Errorf("the name %.200q in it is not a plain path inside the zip: do not unpack it, and ask for another", f.Name)
		}
		if f.Mode().Type()&^fs.ModeDir != 0 {
			return nil, attest.BadInput.Errorf("%.200q in it is a link or a device: do not unpack it, and ask for another", name)
		}
		if err := seen.add(name, folder); err != nil {
			return nil, err
		}
		if f.Name = name; folder {
			f.Name += "/"
		}
		kept = append(kept, f)
	}
	return kept, nil
}

// slashed undoes what Windows does to a name: backslashes, and a code page. The
// format prescribes page 437, and a wrong guess only misspells a folder or a stray.
func slashed(name string) string {
	if !utf8.ValidString(name) {
		name, _ = charmap.CodePage437.NewDecoder().String(name) // every byte has a character
	}
	return strings.ReplaceAll(name, `\`, "/")
}

// names holds each path in lower case, since Windows and macOS do not tell cases apart.
type names map[string]use

type use struct {
	name           string
	folder, listed bool // a folder need not be listed
}

func (n names) add(name string, folder bool) error {
	for u := (use{name, folder, true}); u.name != "."; u = (use{path.Dir(u.name), true, false}) {
		key := strings.ToLower(u.name)
		old, known := n[key]
		if known && (old.name != u.name || old.folder != u.folder || old.listed && u.listed) {
			return attest.BadInput.Errorf("it holds %.200q twice, so programs would differ on which to read: ask for another", u.name)
		}
		u.listed = u.listed || old.listed
		if n[key] = u; known {
			break
		}
	}
	if len(n) > format.MaxZipNames {
		return tooLarge("it holds over %d files and folders", format.MaxZipNames)
	}
	return nil
}

func readThrough(ctx context.Context, f *zip.File) error {
	const encrypted = 1
	if f.Flags&encrypted != 0 {
		return attest.BadInput.Errorf("it has a password: unpack it, and name the folder")
	}
	r, err := f.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return attest.BadInput.Errorf("%.200q in it is packed by method %d, and only Deflate is read: unpack it, and name the folder", f.Name, f.Method)
	}
	if err == nil {
		defer r.Close()
	}
	for err == nil && ctx.Err() == nil {
		_, err = io.CopyN(io.Discard, r, 1<<20)
	}
	if err != nil && !errors.Is(err, io.EOF) || r == nil {
		return attest.BadInput.Errorf("%.200q in it is damaged (%v): ask for the zip again", f.Name, err)
	}
	return ctx.Err()
}
